package bootstrap

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	tokenapi "k8s.io/cluster-bootstrap/token/api"
	tokenutil "k8s.io/cluster-bootstrap/token/util"
	"k8s.io/klog/v2"

	"cherry-autoscaler/api/v1alpha1"
	"cherry-autoscaler/internal/offering"
	"cherry-autoscaler/internal/pool"
)

const (
	// TokenLabel marks the tokens that the autoscaler made. The chart's admission policy relies on it.
	TokenLabel = v1alpha1.Group + "/pool"
	// nodeGroup is the group that kubeadm's RBAC lets request a node certificate.
	nodeGroup = "system:bootstrappers:kubeadm:default-node-token"
)

// Joiner prepares servers for one cluster.
type Joiner struct {
	Cluster string
	Kube    kubernetes.Interface
}

// Quiet silences client-go for calls whose bodies hold secrets, which it would log at high verbosity.
func Quiet(ctx context.Context) context.Context {
	return klog.NewContext(ctx, logr.Discard())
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
	fields.APIServerEndpoint = info.Endpoint
	fields.CACertHash = info.CACertHash
	fields.KubernetesVersion = info.Version
	fields.NodeIP = string(cmp.Or(p.Bootstrap.NodeIP, info.NodeIP, v1alpha1.PublicIP))
	fields.BootstrapTokenID = token.ID
	fields.BootstrapTokenSecret = token.Secret
	if p.Bootstrap.BuiltIn() != nil {
		return builtInUserData(p, fields, info)
	}
	text, err := execute(strings.TrimLeft(p.Bootstrap.UserData, " \n"), fields)
	return strings.TrimLeft(text, " \n"), withEscapeHint(err)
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
