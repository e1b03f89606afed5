package sandbox

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"errors"
	"math/big"
	"net"
	"os"
	"path/filepath"
	"time"

	"k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"
)

// writePKI writes a CA and a serving certificate. One throwaway key serves for both, and for service accounts.
func (s *Sandbox) writePKI() error {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return err
	}
	ca, err := cert.NewSelfSignedCACert(cert.Config{CommonName: "sandbox", NotBefore: time.Now().Add(-time.Hour)}, key)
	if err != nil {
		return err
	}
	der, err := x509.CreateCertificate(rand.Reader, &x509.Certificate{
		SerialNumber: big.NewInt(2), NotBefore: ca.NotBefore, NotAfter: ca.NotAfter, IPAddresses: []net.IP{s.address},
		KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	}, ca, key.Public(), key)
	if err != nil {
		return err
	}
	keyPEM, keyErr := keyutil.MarshalPrivateKeyToPEM(key)
	caPEM, caErr := cert.EncodeCertificates(ca)
	servingPEM, servingErr := cert.EncodeCertificates(&x509.Certificate{Raw: der})
	s.ca = ca
	s.caPEM = caPEM
	return errors.Join(keyErr, caErr, servingErr, s.write("key.pem", keyPEM), s.write("ca.pem", caPEM), s.write("serving.pem", servingPEM))
}

func (s *Sandbox) path(name string) string {
	return filepath.Join(s.Dir, name)
}

func (s *Sandbox) write(name string, data []byte) error {
	return os.WriteFile(s.path(name), data, 0o600)
}
