//go:build boot

package boot

import (
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

const (
	// hostPublic and hostPrivate are the test's own addresses on the simulator's two networks.
	hostPublic   = "198.18.0.254"
	hostPrivate  = "10.179.0.254"
	proxyAddress = hostPrivate + ":3128"
)

// makeNetwork gives the guest's two interfaces their other ends. It refuses a namespace that has a way out.
func makeNetwork() error {
	interfaces, err := net.Interfaces()
	if err != nil {
		return err
	}
	for _, found := range interfaces {
		if found.Flags&net.FlagUp != 0 {
			return errors.New("this test needs a new network namespace: run `make test-boot`")
		}
	}
	cmd := exec.Command("ip", "-batch", "-") //nolint:noctx // It returns at once, and no test is running yet.
	cmd.Stdin = strings.NewReader(`link set lo up
tuntap add public mode tap
address add ` + hostPublic + `/24 dev public
link set public up
tuntap add private mode tap
address add ` + hostPrivate + `/24 dev private
link set private up
`)
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("set up the network: %w: %s", err, out)
	}
	return nil
}

// standIns plays the package repositories, the image registry, a mirror of all three, and a proxy.
type standIns struct {
	mu sync.Mutex
	// keyFailures is how many more requests for the Kubernetes repository's key are refused.
	keyFailures int
	// served counts requests by host name.
	served map[string]int
	// tunnels holds the local addresses of the proxy's connections, and direct counts the requests that used none.
	tunnels map[string]bool
	direct  int
}

func startStandIns(t *testing.T) *standIns {
	s := &standIns{served: map[string]int{}, tunnels: map[string]bool{}}
	certificate, err := tls.LoadX509KeyPair(built+"tls/server.crt", built+"tls/server.key")
	require.NoError(t, err)
	serve(t, tls.NewListener(listen(t, hostPublic+":443"), &tls.Config{Certificates: []tls.Certificate{certificate}}), s.serveFile)
	serve(t, listen(t, proxyAddress), s.tunnel)
	return s
}

func listen(t *testing.T, address string) net.Listener {
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", address)
	require.NoError(t, err)
	return listener
}

func serve(t *testing.T, listener net.Listener, handler http.HandlerFunc) {
	server := &http.Server{Handler: handler}
	go func() { _ = server.Serve(listener) }() // It ends with Close.
	t.Cleanup(func() { require.NoError(t, server.Close()) })
}

func (s *standIns) with(use func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	use()
}

func (s *standIns) serveFile(w http.ResponseWriter, r *http.Request) {
	refuse := false
	s.with(func() {
		s.served[r.Host]++
		if !s.tunnels[r.RemoteAddr] {
			s.direct++
		}
		if s.keyFailures > 0 && path.Base(r.URL.Path) == "Release.key" {
			s.keyFailures--
			refuse = true
		}
	})
	switch {
	case refuse:
		http.NotFound(w, r)
	case strings.Contains(r.URL.Path, "/manifests/"):
		w.Header().Set("Content-Type", "application/vnd.oci.image.manifest.v1+json")
		http.ServeFile(w, r, built+"registry/manifest")
	case strings.Contains(r.URL.Path, "/blobs/"):
		http.ServeFile(w, r, built+"registry/"+path.Base(r.URL.Path))
	case r.Host == "mirror.test":
		http.FileServerFS(os.DirFS(built+"repositories")).ServeHTTP(w, r)
	default:
		http.FileServerFS(os.DirFS(built+"repositories/"+r.Host)).ServeHTTP(w, r)
	}
}

// tunnel answers a CONNECT for any host with the stand-ins.
func (s *standIns) tunnel(w http.ResponseWriter, r *http.Request) {
	upstream, err := new(net.Dialer).DialContext(r.Context(), "tcp", hostPublic+":443")
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadGateway)
		return
	}
	defer upstream.Close()
	s.with(func() { s.tunnels[upstream.LocalAddr().String()] = true })
	client, _, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return
	}
	defer client.Close()
	// A failed write or copy only means that one side has hung up.
	_, _ = io.WriteString(client, "HTTP/1.1 200 OK\r\n\r\n")
	go func() { _, _ = io.Copy(upstream, client) }()
	_, _ = io.Copy(client, upstream)
}

// reaches reports whether a connection gets through to a guest's port, whether or not something listens there.
func reaches(t *testing.T, address, port string) bool {
	dialer := net.Dialer{Timeout: 10 * time.Second}
	connection, err := dialer.DialContext(t.Context(), "tcp", net.JoinHostPort(address, port))
	if err != nil {
		return errors.Is(err, syscall.ECONNREFUSED)
	}
	require.NoError(t, connection.Close())
	return true
}
