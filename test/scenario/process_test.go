package scenario

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"sync/atomic"

	"github.com/spf13/pflag"
	"k8s.io/client-go/kubernetes/fake"
	"k8s.io/client-go/rest"
	kubetesting "k8s.io/client-go/testing"

	"cherry-autoscaler/cmd/autoscaler/app"
	"cherry-autoscaler/internal/simulator"
)

// process is one run of the autoscaler.
type process struct {
	*app.Autoscaler
	cloud  *simulator.Cloud
	kube   *fake.Clientset
	dead   atomic.Bool
	cancel context.CancelFunc
	done   chan struct{}
	err    error
}

var errDead = errors.New("the process is dead")

func (p *process) RoundTrip(req *http.Request) (*http.Response, error) {
	if p.dead.Load() {
		return nil, errDead
	}
	return p.cloud.RoundTrip(req)
}

// kill is kill -9: from now on the process reaches nothing.
func (p *process) kill() {
	p.dead.Store(true)
	p.cancel()
}

// stop is SIGTERM.
func (p *process) stop() error {
	p.cancel()
	<-p.done
	return p.err
}

func (w *world) parse(fs *pflag.FlagSet, transport http.RoundTripper) *app.Flags {
	flags := app.NewFlags(fs, func(name string) string { return w.env[name] })
	flags.Input.Transport = transport
	return flags
}

// prepare wires a process and does not start it.
func (w *world) prepare(extra ...string) *process {
	w.t.Helper()
	p := &process{cloud: w.cloud, done: make(chan struct{})}
	fs := pflag.NewFlagSet("", pflag.ContinueOnError)
	flags := w.parse(fs, p)
	w.must(fs.Parse(slices.Concat(w.flags, extra)))
	options, err := flags.ReadForLoop()
	w.must(err)
	p.kube = w.kube.client(func(action kubetesting.Action, done bool) error {
		if gate := w.gate.Load(); gate != nil && !p.dead.Load() {
			if err := (*gate)(action, done); err != nil {
				return err
			}
		}
		if p.dead.Load() {
			return errDead
		}
		return nil
	})
	p.Autoscaler = app.New(options, &app.Cluster{Config: &rest.Config{Host: "127.0.0.1:1"}, Kube: p.kube, Objects: w.objects, Mirror: w.mirror}, app.NewMonitors(options))
	w.controlOnce.Do(func() { go w.control() })
	return p
}

// start runs the autoscaler with its own defaults, and the given flags on top.
func (w *world) start(extra ...string) *process {
	w.t.Helper()
	p := w.prepare(extra...)
	w.launch(p, p.Run)
	return p
}

func (w *world) launch(p *process, run func(context.Context) error) {
	var ctx context.Context
	ctx, p.cancel = context.WithCancel(w.ctx)
	w.mu.Lock()
	w.processes = append(w.processes, p)
	w.mu.Unlock()
	go func() {
		defer close(p.done)
		p.err = run(ctx)
	}()
}
