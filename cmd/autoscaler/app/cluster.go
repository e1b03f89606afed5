package app

import (
	"errors"
	"fmt"
	"net/url"
	"sync"

	"k8s.io/apimachinery/pkg/runtime"
	quotav1 "k8s.io/autoscaler/cluster-autoscaler/apis/capacityquota/autoscaling.x-k8s.io/v1beta1"
	"k8s.io/client-go/kubernetes"
	clientscheme "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/transport"
	"sigs.k8s.io/cluster-autoscaler/pkg/config"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"cherry-autoscaler/api/v1alpha1"
	"cherry-autoscaler/internal/cli"
	"cherry-autoscaler/internal/settings"
)

// mirrorBoost lets the first filling of thousands of CherryServers take seconds and not minutes.
const mirrorBoost = 8

// Cluster is the connection to Kubernetes.
type Cluster struct {
	Config *rest.Config
	Kube   kubernetes.Interface
	// Objects reaches our CRDs. Each kind has a rate limit of its own, apart from Kube's.
	Objects client.WithWatch
	// Mirror is true where CherryServers can be written. In a dry run, it is true where they can be read.
	Mirror bool
}

// sharedScheme holds the built-in kinds, ours and the core's quota.
var sharedScheme = sync.OnceValues(func() (*runtime.Scheme, error) {
	scheme := runtime.NewScheme()
	return scheme, errors.Join(clientscheme.AddToScheme(scheme), v1alpha1.AddToScheme(scheme), quotav1.AddToScheme(scheme))
})

// connectLoop prepares the loop's clients. In a dry run none of them can write, nor can those that the core builds.
func (o *Options) connectLoop() (*Cluster, error) {
	if !o.DryRun {
		return connect(o.Core.KubeClientOpts, false, nil)
	}
	cluster, err := connect(o.Core.KubeClientOpts, false, readOnly)
	if err != nil {
		return nil, err
	}
	return cluster, shareTransport(cluster.Config, &o.Core.KubeClientOpts)
}

// connect prepares clients, and sends nothing. Only a command may fall back on the user's own kubeconfig:
// a loop that did so could start to scale whichever cluster happens to be current.
func connect(opts config.KubeClientOptions, command bool, wrapper transport.WrapperFunc) (*Cluster, error) {
	cfg, err := restConfig(opts, command)
	if err != nil {
		return nil, fmt.Errorf("find the cluster: %w; outside a pod, pass --kubeconfig", err)
	}
	cfg.Wrap(wrapper)
	cfg.QPS = opts.KubeClientQPS
	cfg.Burst = opts.KubeClientBurst
	cfg.UserAgent = "cherry-autoscaler/" + settings.Version
	scheme, err := sharedScheme()
	if err != nil {
		return nil, err
	}
	mirror := rest.CopyConfig(cfg)
	mirror.QPS *= mirrorBoost
	objects, err := client.NewWithWatch(mirror, client.Options{Scheme: scheme})
	if err != nil {
		return nil, err
	}
	typed := rest.CopyConfig(cfg)
	typed.ContentType = opts.APIContentType
	kube, err := kubernetes.NewForConfig(typed)
	return &Cluster{Config: cfg, Kube: kube, Objects: objects}, err
}

func restConfig(opts config.KubeClientOptions, command bool) (*rest.Config, error) {
	switch {
	case opts.KubeConfigPath != "":
		return clientcmd.BuildConfigFromFlags("", opts.KubeConfigPath)
	case opts.Master != "":
		master, err := url.Parse(opts.Master)
		if err != nil {
			return nil, err
		}
		return config.GetKubeClientConfig(master)
	case command:
		return clientcmd.NewNonInteractiveDeferredLoadingClientConfig(clientcmd.NewDefaultClientConfigLoadingRules(), nil).ClientConfig()
	}
	return rest.InClusterConfig()
}

// Environment gives the commands the loop's own view of the flags.
func (f *Flags) Environment(offline bool) (cli.Environment, error) {
	f.Input.Offline = offline
	o, err := f.Read()
	if o == nil {
		return cli.Environment{}, err
	}
	return cli.Environment{Fleet: o.FleetConfig(), Connect: func() (kubernetes.Interface, client.Client, error) {
		cluster, err := connect(o.Core.KubeClientOpts, true, nil)
		if err != nil {
			return nil, nil, err
		}
		return cluster.Kube, cluster.Objects, nil
	}}, err
}
