package bootstrap

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/version"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/util/cert"
	tokenapi "k8s.io/cluster-bootstrap/token/api"
	tokenutil "k8s.io/cluster-bootstrap/token/util"
	"k8s.io/klog/v2"
	"k8s.io/kubernetes/cmd/kubeadm/app/util/pubkeypin"

	"cherry-autoscaler/api/v1alpha1"
	"cherry-autoscaler/internal/offering"
	"cherry-autoscaler/internal/pool"
)

const (
	// TokenLabel marks the tokens that the autoscaler made. The chart's admission policy relies on it.
	TokenLabel = v1alpha1.Group + "/pool"
	// nodeGroup is the group that kubeadm's RBAC lets request a node certificate.
	nodeGroup = "system:bootstrappers:kubeadm:default-node-token"
	// rootCA is in every namespace, also where there is no cluster-info.
	rootCA = "kube-root-ca.crt"
)

// ClusterInfo is what a server must know of the cluster.
type ClusterInfo struct {
	Endpoint, CACertHash, Version string
}

// Joiner prepares servers for one cluster.
type Joiner struct {
	Cluster string
	Kube    kubernetes.Interface
}

// Quiet silences client-go for calls whose bodies hold secrets, which it would log at high verbosity.
func Quiet(ctx context.Context) context.Context {
	return klog.NewContext(ctx, logr.Discard())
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
		server, err := j.Kube.Discovery().ServerVersion()
		if err != nil {
			return info, fmt.Errorf("read the cluster's version: %w", err)
		}
		parsed, err := version.ParseGeneric(server.GitVersion)
		if err != nil {
			return info, fmt.Errorf("read the cluster's version: %w", err)
		}
		info.Version = parsed.String()
	}
	if !ReadsClusterInfo(p) {
		return info, nil
	}

	endpoint, ca, err := j.published(ctx)
	if err != nil {
		return info, err
	}
	if needsEndpoint(p) {
		if endpoint == "" || pool.CheckEndpoint(endpoint) != nil {
			return info, errors.New("kube-public/cluster-info names no usable API server: set bootstrap.apiServerEndpoint, or api-server-endpoint in cloud-config")
		}
		info.Endpoint = hostPort(endpoint)
	}
	certs, err := cert.ParseCertsPEM(ca)
	if err != nil {
		return info, fmt.Errorf("read the cluster's CA: %w", err)
	}
	info.CACertHash = pubkeypin.Hash(certs[0])
	return info, nil
}

func (j Joiner) published(ctx context.Context) (endpoint string, ca []byte, err error) {
	public := j.Kube.CoreV1().ConfigMaps(metav1.NamespacePublic)
	found, err := public.Get(ctx, tokenapi.ConfigMapClusterInfo, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		if found, err = public.Get(ctx, rootCA, metav1.GetOptions{}); err == nil {
			return "", []byte(found.Data["ca.crt"]), nil
		}
	}
	if err != nil {
		return "", nil, fmt.Errorf("read kube-public/cluster-info: %w", err)
	}
	config, err := clientcmd.Load([]byte(found.Data[tokenapi.KubeConfigKey]))
	if err != nil {
		return "", nil, fmt.Errorf("read kube-public/cluster-info: %w", err)
	}
	for _, cluster := range config.Clusters {
		endpoint, ca = cluster.Server, cluster.CertificateAuthorityData
	}
	return endpoint, ca, nil
}

// NewToken draws a token for a server, or returns the pool's own if it mints none.
func NewToken(p *pool.Pool) (pool.Token, error) {
	if !MintsTokens(p) {
		return p.Token, nil
	}
	token, err := tokenutil.GenerateBootstrapToken()
	id, secret, _ := strings.Cut(token, ".")
	return pool.Token{ID: id, Secret: secret}, err
}

// UserData renders one server's user data.
func (j Joiner) UserData(p *pool.Pool, o offering.Offering, hostname string, info ClusterInfo, token pool.Token) (string, error) {
	fields := nodeFields(j.Cluster, p, o, hostname)
	fields.APIServerEndpoint, fields.CACertHash, fields.KubernetesVersion = info.Endpoint, info.CACertHash, info.Version
	fields.BootstrapTokenID, fields.BootstrapTokenSecret = token.ID, token.Secret
	return render(p, fields)
}

// Grant makes a token valid until a deadline.
func (j Joiner) Grant(ctx context.Context, p *pool.Pool, token pool.Token, hostname string, deadline time.Time) error {
	_, err := j.Kube.CoreV1().Secrets(metav1.NamespaceSystem).Create(Quiet(ctx), &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Name: tokenutil.BootstrapTokenSecretName(token.ID), Labels: map[string]string{TokenLabel: p.Name}},
		Type:       tokenapi.SecretTypeBootstrapToken,
		Data: map[string][]byte{
			tokenapi.BootstrapTokenIDKey:               []byte(token.ID),
			tokenapi.BootstrapTokenSecretKey:           []byte(token.Secret),
			tokenapi.BootstrapTokenDescriptionKey:      []byte("Lets " + hostname + " join"),
			tokenapi.BootstrapTokenExpirationKey:       []byte(deadline.UTC().Format(time.RFC3339)),
			tokenapi.BootstrapTokenExtraGroupsKey:      []byte(nodeGroup),
			tokenapi.BootstrapTokenUsageAuthentication: []byte("true"),
			tokenapi.BootstrapTokenUsageSigningKey:     []byte("true"),
		},
	}, metav1.CreateOptions{})
	if err != nil {
		return fmt.Errorf("create a bootstrap token: %w", err)
	}
	return nil
}

// Revoke ends a token. Revoking one that is gone succeeds.
func (j Joiner) Revoke(ctx context.Context, id string) error {
	err := j.Kube.CoreV1().Secrets(metav1.NamespaceSystem).Delete(Quiet(ctx), tokenutil.BootstrapTokenSecretName(id), metav1.DeleteOptions{})
	if err != nil && !apierrors.IsNotFound(err) {
		return fmt.Errorf("revoke a bootstrap token: %w", err)
	}
	return nil
}

// ReadTemplate fetches user data from a Secret.
func (j Joiner) ReadTemplate(ctx context.Context, namespace string, ref *v1alpha1.SecretRef) (string, error) {
	secret, err := j.Kube.CoreV1().Secrets(namespace).Get(Quiet(ctx), ref.Name, metav1.GetOptions{})
	if err != nil {
		return "", fmt.Errorf("bootstrap.userDataSecretRef: %w", err)
	}
	key := cmp.Or(ref.Key, "userData")
	if len(secret.Data[key]) == 0 {
		return "", fmt.Errorf("bootstrap.userDataSecretRef: Secret %s/%s has nothing under the key %q", namespace, ref.Name, key)
	}
	return pool.Text(secret.Data[key]), nil
}
