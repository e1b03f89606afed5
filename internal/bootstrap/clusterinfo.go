package bootstrap

import (
	"context"
	"errors"
	"fmt"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/version"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/util/cert"
	tokenapi "k8s.io/cluster-bootstrap/token/api"
	"k8s.io/kubernetes/cmd/kubeadm/app/util/pubkeypin"

	"cherry-autoscaler/api/v1alpha1"
	"cherry-autoscaler/internal/pool"
)

const (
	// rootCA is in every namespace, also where there is no cluster-info.
	rootCA        = "kube-root-ca.crt"
	apiServerPort = "6443"
)

// ClusterInfo is what a server must know of the cluster.
type ClusterInfo struct {
	Endpoint string
	// PublishedEndpoint is the one in cluster-info, to which kubeadm goes on after its first contact. It may be empty.
	PublishedEndpoint string
	// CACertHash pins the CA for kubeadm, and RancherCAHash for k3s and RKE2.
	CACertHash, RancherCAHash string
	// Version is like 1.37.2. Release is the same as the API server gives it, such as v1.37.2+k3s1.
	Version, Release string
	// NodeIP is the kind of address that the cluster's nodes use. It is empty if the pool does not need to know.
	NodeIP v1alpha1.NodeIP
}

// ReadsClusterInfo reports whether a pool's user data needs kube-public/cluster-info.
func ReadsClusterInfo(p *pool.Pool) bool {
	return needsEndpoint(p) || uses(p, "CACertHash")
}

func needsEndpoint(p *pool.Pool) bool {
	return p.Bootstrap.APIServerEndpoint == "" && uses(p, "APIServerEndpoint")
}

// Info asks the cluster for as much as a pool's user data needs.
func (j Joiner) Info(ctx context.Context, p *pool.Pool) (ClusterInfo, error) {
	info := ClusterInfo{Endpoint: p.Bootstrap.APIServerEndpoint}
	if uses(p, "KubernetesVersion") {
		if err := j.readVersion(p, &info); err != nil {
			return info, err
		}
	}
	if ReadsClusterInfo(p) {
		if err := j.readEndpointAndCA(ctx, p, &info); err != nil {
			return info, err
		}
	}
	var err error
	if p.Bootstrap.NodeIP == "" && uses(p, "NodeIP") {
		info.NodeIP, err = j.clusterNodeIP(ctx)
	}
	return info, err
}

func (j Joiner) readVersion(p *pool.Pool, info *ClusterInfo) error {
	server, err := j.Kube.Discovery().ServerVersion()
	if err != nil {
		return fmt.Errorf("read the cluster's version: %w", err)
	}
	parsed, err := version.ParseGeneric(server.GitVersion)
	if err != nil {
		return fmt.Errorf("read the cluster's version: %w", err)
	}
	info.Version = parsed.String()
	info.Release = server.GitVersion
	if flavor, ok := flavorOf(p); ok {
		return flavor.checkRelease(info.Release)
	}
	return nil
}

func (j Joiner) readEndpointAndCA(ctx context.Context, p *pool.Pool, info *ClusterInfo) error {
	endpoint, ca, err := j.published(ctx, p)
	if err != nil {
		return err
	}
	if pool.CheckEndpoint(endpoint) == nil {
		info.PublishedEndpoint = endpoint
	}
	if needsEndpoint(p) {
		if endpoint == "" || pool.CheckEndpoint(endpoint) != nil {
			return errors.New("kube-public/cluster-info names no usable API server: set bootstrap.apiServerEndpoint, or api-server-endpoint in cloud-config")
		}
		info.Endpoint = hostPort(endpoint, apiServerPort)
	}
	certs, err := cert.ParseCertsPEM(ca)
	if err != nil {
		return fmt.Errorf("read the cluster's CA: %w", err)
	}
	info.CACertHash = pubkeypin.Hash(certs[0])
	info.RancherCAHash = rancherCAHash(ca, certs)
	return nil
}

// published reads what the cluster says of itself in kube-public. The endpoint may be empty.
func (j Joiner) published(ctx context.Context, p *pool.Pool) (endpoint string, ca []byte, err error) {
	// k3s and RKE2 pin the very bytes of their CA file, and only the root CA's ConfigMap is sure to have them.
	if _, ok := flavorOf(p); ok {
		ca, err = j.rootCA(ctx)
		return "", ca, err
	}
	found, err := j.Kube.CoreV1().ConfigMaps(metav1.NamespacePublic).Get(ctx, tokenapi.ConfigMapClusterInfo, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		ca, err = j.rootCA(ctx)
		return "", ca, err
	}
	if err != nil {
		return "", nil, fmt.Errorf("read kube-public/cluster-info: %w", err)
	}
	config, err := clientcmd.Load([]byte(found.Data[tokenapi.KubeConfigKey]))
	if err != nil {
		return "", nil, fmt.Errorf("read kube-public/cluster-info: %w", err)
	}
	for _, cluster := range config.Clusters {
		return cluster.Server, cluster.CertificateAuthorityData, nil
	}
	return "", nil, errors.New("kube-public/cluster-info names no cluster")
}

func (j Joiner) rootCA(ctx context.Context) ([]byte, error) {
	found, err := j.Kube.CoreV1().ConfigMaps(metav1.NamespacePublic).Get(ctx, rootCA, metav1.GetOptions{})
	if err != nil {
		return nil, fmt.Errorf("read the CA from kube-public/%s, for want of kube-public/cluster-info: %w", rootCA, err)
	}
	return []byte(found.Data["ca.crt"]), nil
}

// hostPort gives an endpoint as host:port. A URL with no port means 443, and a bare host means defaultPort.
func hostPort(endpoint, defaultPort string) string {
	address, isURL := strings.CutPrefix(strings.TrimSuffix(endpoint, "/"), "https://")
	switch {
	case strings.LastIndex(address, ":") > strings.LastIndex(address, "]"):
		return address
	case isURL:
		return address + ":443"
	}
	return address + ":" + defaultPort
}
