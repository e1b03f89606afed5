// Package sandbox runs a real Kubernetes control plane beside the simulated Cherry API, all on loopback.
package sandbox

import (
	"context"
	"crypto/x509"
	"crypto/x509/pkix"
	"errors"
	"fmt"
	"net"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	certificatesv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	corelisters "k8s.io/client-go/listers/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/certificate/csr"
	"k8s.io/client-go/util/keyutil"
	"k8s.io/kubernetes/cmd/kubeadm/app/util/pubkeypin"

	"cherry-autoscaler/internal/simulator"
)

const (
	kubeletPeriod = 200 * time.Millisecond
	joinTimeout   = 20 * time.Second
)

// Sandbox is a running cluster with no nodes, and the API that sells it some.
type Sandbox struct {
	// Dir holds data, kubeconfigs and logs, and goes with the sandbox.
	Dir string
	// Kubeconfig, Config and Kube are an administrator's.
	Kubeconfig string
	Config     *rest.Config
	Kube       kubernetes.Interface
	Cloud      *simulator.Cloud

	tools, server string
	address       net.IP
	ca            *x509.Certificate
	caPEM         []byte
	api           *httptest.Server
	pods          corelisters.PodLister
	nodes         corelisters.NodeLister
	stopKubelets  func()

	mu        sync.Mutex
	processes []*Process
	joinErr   error
}

// Start brings up a sandbox from the programs in the tools folder.
func Start(ctx context.Context, tools string) (*Sandbox, error) {
	return StartAt(ctx, tools, net.IPv4(127, 0, 0, 1))
}

// StartAt is Start with the API server at another address, which must be inside a closed network namespace.
func StartAt(ctx context.Context, tools string, address net.IP) (*Sandbox, error) {
	tools, err := filepath.Abs(tools)
	if err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp("", "cherry-sandbox-")
	if err != nil {
		return nil, err
	}
	s := &Sandbox{Dir: dir, Cloud: simulator.NewCloud(), tools: tools, address: address, stopKubelets: func() {}}
	s.api = httptest.NewServer(s.Cloud)
	if err := s.startControlPlane(ctx); err != nil {
		return nil, errors.Join(err, s.Stop())
	}
	s.startKubelets(ctx)
	return s, nil
}

// Stop ends every process and removes the folder.
func (s *Sandbox) Stop() error {
	s.stopKubelets()
	for _, p := range slices.Backward(s.processes) {
		p.Kill()
	}
	s.api.CloseClientConnections()
	s.api.Close()
	return os.RemoveAll(s.Dir)
}

// APIURL is the address of the simulated API.
func (s *Sandbox) APIURL() string {
	return s.api.URL + "/v1/"
}

// Env is the environment that points the autoscaler at the simulated API.
func (s *Sandbox) Env() []string {
	return []string{"CHERRY_API_URL=" + s.APIURL(), "CHERRY_API_KEY=" + simulator.Key, "CHERRY_PROJECT_ID=" + strconv.Itoa(simulator.Project)}
}

// Tool runs kubectl, helm or kubeadm as the administrator, and returns its output.
func (s *Sandbox) Tool(ctx context.Context, stdin, name string, args ...string) (string, error) {
	cmd := exec.CommandContext(ctx, filepath.Join(s.tools, name), args...) //nolint:gosec // Our own programs.
	var stderr strings.Builder
	cmd.Env = []string{"HOME=" + s.Dir, "KUBECONFIG=" + s.Kubeconfig}
	cmd.Stdin = strings.NewReader(stdin)
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		err = fmt.Errorf("%s %s: %w: %s", name, strings.Join(args, " "), err, stderr.String())
	}
	return string(out), err
}

// Pods returns all pods.
func (s *Sandbox) Pods() []*corev1.Pod {
	pods, _ := s.pods.List(labels.Everything()) // A lister cannot fail.
	return pods
}

// JoinError is why the last round of the kubelets failed, or nil.
func (s *Sandbox) JoinError() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.joinErr
}

func (s *Sandbox) startKubelets(ctx context.Context) {
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	factory := informers.NewSharedInformerFactory(s.Kube, 0)
	s.pods = factory.Core().V1().Pods().Lister()
	s.nodes = factory.Core().V1().Nodes().Lister()
	factory.Start(ctx.Done())
	kubelets := &simulator.Kubelets{Cloud: s.Cloud, Kube: s.Kube, Authenticate: s.authenticate, Leases: true}
	var running sync.WaitGroup
	running.Go(func() {
		wait.UntilWithContext(ctx, func(ctx context.Context) {
			inTouch, err := kubelets.Sync(ctx, s.Pods())
			err = errors.Join(err, s.reportBack(ctx, inTouch))
			s.mu.Lock()
			defer s.mu.Unlock()
			s.joinErr = err
		}, kubeletPeriod)
	})
	s.stopKubelets = func() {
		cancel()
		running.Wait()
		factory.Shutdown()
	}
}

// authenticate does a kubelet's TLS bootstrap: the token from the user data buys a certificate for the node.
func (s *Sandbox) authenticate(ctx context.Context, name string, boot simulator.Boot) (kubernetes.Interface, error) {
	ctx, cancel := context.WithTimeout(ctx, joinTimeout)
	defer cancel()
	if boot.CACertHash != "" && (boot.CACertHash != pubkeypin.Hash(s.ca) || "https://"+boot.Endpoint != s.server) {
		return nil, fmt.Errorf("the user data names another cluster: %s with CA %s", boot.Endpoint, boot.CACertHash)
	}
	config := rest.AnonymousClientConfig(s.Config)
	config.BearerToken = boot.Token
	bootstrapper, err := kubernetes.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	keyPEM, err := keyutil.MakeEllipticPrivateKeyPEM()
	if err != nil {
		return nil, err
	}
	key, _ := keyutil.ParsePrivateKeyPEM(keyPEM) // Just made.
	request, err := cert.MakeCSR(key, &pkix.Name{CommonName: "system:node:" + name, Organization: []string{"system:nodes"}}, nil, nil)
	if err != nil {
		return nil, err
	}
	csrName, uid, err := csr.RequestCertificateWithContext(ctx, bootstrapper, request, "", certificatesv1.KubeAPIServerClientKubeletSignerName, nil,
		[]certificatesv1.KeyUsage{certificatesv1.UsageDigitalSignature, certificatesv1.UsageClientAuth}, key)
	if err != nil {
		return nil, err
	}
	config = rest.AnonymousClientConfig(s.Config)
	config.CertData, err = csr.WaitForCertificate(ctx, bootstrapper, csrName, uid)
	if err != nil {
		return nil, err
	}
	config.KeyData = keyPEM
	return kubernetes.NewForConfig(config)
}

// Halt kills one of the control plane's programs.
func (s *Sandbox) Halt(name string) {
	for _, p := range s.processes {
		if filepath.Base(p.cmd.Path) == name {
			p.Kill()
		}
	}
}
