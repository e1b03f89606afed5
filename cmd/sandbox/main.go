// Command sandbox runs the real autoscaler against a local control plane and a simulated Cherry API.
// It must be started from the repository's root, as `make demo` and `make playground` do.
package main

import (
	"context"
	_ "embed"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/klog/v2"

	"cherry-autoscaler/internal/simulator"
	"cherry-autoscaler/internal/simulator/sandbox"
)

const (
	tools      = "bin/tools"
	autoscaler = "bin/autoscaler"
	// deployTime stands in for the quarter of an hour that bare metal takes.
	deployTime = 8 * time.Second
)

//go:embed demo.yaml
var manifests string

func main() {
	stay := flag.Bool("stay", false, "Stay up and print a kubeconfig, in place of the scripted demo.")
	flag.Parse()
	klog.SetLogger(logr.Discard())
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGPIPE)
	err := run(ctx, *stay)
	interrupted := ctx.Err() != nil
	stop()
	if err != nil && !interrupted {
		fmt.Fprintln(os.Stderr, "Error:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, stay bool) (err error) {
	fmt.Println("Starting etcd, kube-apiserver, kube-scheduler, kube-controller-manager and a simulated Cherry API.")
	box, err := sandbox.Start(ctx, tools)
	if err != nil {
		return err
	}
	defer func() {
		err = errors.Join(err, box.Stop())
		if err == nil || ctx.Err() != nil {
			fmt.Println("Cleaned up.")
		}
	}()
	box.Cloud.With(func(s *simulator.State) {
		s.Timing = simulator.Measured
		s.Plan(simulator.Metal).Stock[simulator.Lithuania] = 2
		for _, plan := range s.Plans {
			plan.Deploy = deployTime
		}
	})
	d := &demo{box: box, began: time.Now()}
	for _, args := range []string{"apply -f charts/cherry-autoscaler/crds", "wait --for=condition=Established crd --all", "apply -f -"} {
		if _, err := d.kubectl(ctx, args); err != nil {
			return err
		}
	}
	d.autoscaler, err = box.Spawn(autoscaler, box.Env(), "--kubeconfig="+box.Kubeconfig, "--address=127.0.0.1:0",
		"--cluster-name=demo", "--node-group-auto-discovery=cherryservers", "--scan-interval=2s")
	if err != nil {
		return err
	}
	fmt.Printf("Started %s. Here a server deploys in %s, not 15 minutes, and is not held for its paid hour.\n", autoscaler, deployTime)
	if !stay {
		return d.play(ctx)
	}

	path, _ := filepath.Abs(tools)
	fmt.Printf("\nIn another terminal:\n\n  export PATH=%s:%s:$PATH KUBECONFIG=%s\n  export %s\n", filepath.Dir(path), path, box.Kubeconfig, strings.Join(box.Env(), " "))
	fmt.Printf("  kubectl scale deployment web --replicas=6\n  kubectl get cherry\n  autoscaler status\n\nLogs are in %s. Ctrl-C ends it all.\n", box.Dir)
	return d.watch(ctx, func(snapshot) bool { return false })
}
