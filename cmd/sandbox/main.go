// Command sandbox runs the real autoscaler against a local control plane and a simulated Cherry API.
// It must be started from the repository's root, as `make demo` and `make playground` do.
// `sandbox fault` and `sandbox undo` talk to a playground that is running.
package main

import (
	"context"
	_ "embed"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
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
	flag.Usage = func() {
		writeUsage(flag.CommandLine.Output())
		flag.PrintDefaults()
	}
	flag.Parse()
	klog.SetLogger(logr.Discard())
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGPIPE)
	var err error
	if flag.NArg() > 0 {
		err = sendFault(ctx, flag.Args())
	} else {
		err = run(ctx, *stay)
	}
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
	args := []string{
		"--kubeconfig=" + box.Kubeconfig, "--address=127.0.0.1:0", "--cluster-name=demo", "--node-group-auto-discovery=cherryservers", "--scan-interval=2s",
	}
	play := d.play
	if stay {
		play, args = d.stay, append(args, "--max-node-provision-time="+joinDeadline.String())
		if err := d.addSpot(ctx); err != nil {
			return err
		}
	}
	d.autoscaler, err = box.Spawn(autoscaler, box.Env(), args...)
	if err != nil {
		return err
	}
	fmt.Printf("Started %s. Here a server deploys in %s, not 15 minutes, and is not held for its paid hour.\n", autoscaler, deployTime)
	return play(ctx)
}
