package sandbox

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"path/filepath"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
)

const startTimeout = 2 * time.Minute

func (s *Sandbox) startControlPlane(ctx context.Context) error {
	addresses, err := FreeAddresses(ctx, 3)
	if err != nil {
		return err
	}
	etcd := "http://" + addresses[0]
	peer := "http://" + addresses[1]
	admin := rand.Text()
	_, port, _ := net.SplitHostPort(addresses[2])
	s.server = "https://" + net.JoinHostPort(s.address.String(), port)
	if err := errors.Join(s.writePKI(), s.write("tokens.csv", []byte(admin+",admin,admin,system:masters\n"))); err != nil {
		return err
	}
	if err := s.connect(admin); err != nil {
		return err
	}

	key := s.path("key.pem")
	ca := s.path("ca.pem")
	err = errors.Join(
		s.startTool("etcd", "--data-dir="+s.path("etcd"), "--unsafe-no-fsync", "--listen-client-urls="+etcd, "--advertise-client-urls="+etcd,
			"--listen-peer-urls="+peer, "--initial-advertise-peer-urls="+peer, "--initial-cluster=default="+peer),
		s.startTool("kube-apiserver", "--etcd-servers="+etcd, "--bind-address="+s.address.String(), "--secure-port="+port,
			"--advertise-address="+s.address.String(), "--endpoint-reconciler-type=none", "--service-cluster-ip-range=10.96.0.0/16",
			"--tls-cert-file="+s.path("serving.pem"), "--tls-private-key-file="+key, "--client-ca-file="+ca, "--token-auth-file="+s.path("tokens.csv"),
			"--service-account-key-file="+key, "--service-account-signing-key-file="+key, "--service-account-issuer="+s.server,
			"--authorization-mode=Node,RBAC", "--enable-bootstrap-token-auth", "--enable-admission-plugins=NodeRestriction"),
		s.await(ctx, "the API server", func(ctx context.Context) error {
			return s.Kube.Discovery().RESTClient().Get().AbsPath("/readyz").Do(ctx).Error()
		}),
	)
	if err != nil {
		return err
	}
	common := []string{"--kubeconfig=" + s.Kubeconfig, "--secure-port=0", "--leader-elect=false", "--kube-api-qps=200", "--kube-api-burst=400"}
	return errors.Join(
		s.startTool("kube-scheduler", common...),
		s.startTool("kube-controller-manager", append(common, "--controllers=*,bootstrapsigner,tokencleaner", "--node-monitor-period=1s",
			"--root-ca-file="+ca, "--service-account-private-key-file="+key, "--cluster-signing-cert-file="+ca, "--cluster-signing-key-file="+key,
			"--flex-volume-plugin-dir="+s.path("plugins"))...),
		s.allowJoins(ctx),
		s.await(ctx, "the controller manager", func(ctx context.Context) error {
			_, err := s.Kube.CoreV1().ServiceAccounts(metav1.NamespaceDefault).Get(ctx, "default", metav1.GetOptions{})
			return err
		}),
	)
}

// connect sets up the administrator's kubeconfig and client.
func (s *Sandbox) connect(token string) (err error) {
	s.Kubeconfig, err = s.WriteKubeconfig("admin", token)
	if err != nil {
		return err
	}
	s.Config, err = clientcmd.BuildConfigFromFlags("", s.Kubeconfig)
	if err != nil {
		return err
	}
	s.Config.QPS = -1
	s.Kube, err = kubernetes.NewForConfig(s.Config)
	return err
}

func (s *Sandbox) startTool(name string, args ...string) error {
	_, err := s.Spawn(filepath.Join(s.tools, name), nil, args...)
	return err
}

// await polls until ready succeeds, and gives up at once if a process has ended.
func (s *Sandbox) await(ctx context.Context, what string, ready func(context.Context) error) error {
	var last error
	err := wait.PollUntilContextTimeout(ctx, 100*time.Millisecond, startTimeout, true, func(ctx context.Context) (bool, error) {
		for _, p := range s.processes {
			if err := p.Ended(); err != nil {
				return false, err
			}
		}
		last = ready(ctx)
		return last == nil, nil
	})
	if err != nil {
		return fmt.Errorf("wait for %s: %w", what, errors.Join(err, last))
	}
	return nil
}

func (s *Sandbox) cluster() map[string]*clientcmdapi.Cluster {
	return map[string]*clientcmdapi.Cluster{"sandbox": {Server: s.server, CertificateAuthorityData: s.caPEM}}
}

// WriteKubeconfig returns the path of a kubeconfig that uses a token.
func (s *Sandbox) WriteKubeconfig(name, token string) (string, error) {
	path := s.path(name + ".kubeconfig")
	return path, clientcmd.WriteToFile(clientcmdapi.Config{
		Clusters: s.cluster(), AuthInfos: map[string]*clientcmdapi.AuthInfo{name: {Token: token}},
		Contexts: map[string]*clientcmdapi.Context{name: {Cluster: "sandbox", AuthInfo: name}}, CurrentContext: name,
	}, path)
}

// allowJoins sets up what `kubeadm init` would: cluster-info, and the right of token holders to a node certificate.
func (s *Sandbox) allowJoins(ctx context.Context) error {
	info, err := clientcmd.Write(clientcmdapi.Config{Clusters: s.cluster()})
	errs := []error{err}
	_, err = s.Kube.CoreV1().ConfigMaps(metav1.NamespacePublic).Create(ctx, &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Name: "cluster-info"}, Data: map[string]string{"kubeconfig": string(info)},
	}, metav1.CreateOptions{})
	errs = append(errs, err)
	for _, role := range []string{"system:node-bootstrapper", "system:certificates.k8s.io:certificatesigningrequests:nodeclient"} {
		_, err = s.Kube.RbacV1().ClusterRoleBindings().Create(ctx, &rbacv1.ClusterRoleBinding{
			ObjectMeta: metav1.ObjectMeta{Name: "sandbox" + strings.TrimPrefix(role, "system")},
			RoleRef:    rbacv1.RoleRef{Kind: "ClusterRole", Name: role},
			Subjects:   []rbacv1.Subject{{Kind: rbacv1.GroupKind, Name: "system:bootstrappers:kubeadm:default-node-token"}},
		}, metav1.CreateOptions{})
		errs = append(errs, err)
	}
	return errors.Join(errs...)
}
