package main

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"cherry-autoscaler/internal/simulator"
	"cherry-autoscaler/internal/simulator/sandbox"
)

const (
	replicas    = 12
	demoTimeout = 5 * time.Minute
	newImage    = "debian_12_64bit"
)

type demo struct {
	box        *sandbox.Sandbox
	autoscaler *sandbox.Process
	began      time.Time
	last       snapshot
	shown      map[string]bool
}

type snapshot struct {
	pending, running, servers, nodes int
	spend                            string
}

// kubectl drops the single quotes that a shell would need.
func (d *demo) kubectl(ctx context.Context, args string) (string, error) {
	return d.box.Tool(ctx, manifests, "kubectl", strings.Fields(strings.ReplaceAll(args, "'", ""))...)
}

func (d *demo) show(ctx context.Context, args string) error {
	out, err := d.kubectl(ctx, args)
	fmt.Printf("\n$ kubectl %s\n%s", args, out)
	return err
}

func (d *demo) play(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, demoTimeout)
	defer cancel()
	fmt.Printf("Pool workers prefers %s, which has 2 servers in stock, to %s.\n", simulator.Lithuania, simulator.Amsterdam)
	steps := []func() error{
		func() error { return d.show(ctx, fmt.Sprintf("scale deployment web --replicas=%d", replicas)) },
		func() error { return d.watch(ctx, func(s snapshot) bool { return s.running == replicas }) },
		func() error {
			_, err := d.kubectl(ctx, "wait cherryservers --all --for=jsonpath={.status.phase}=Ready")
			return err
		},
		func() error { return d.show(ctx, "get cherryservers") },
		func() error { return d.rollOut(ctx) },
		func() error { return d.show(ctx, "scale deployment web --replicas=0") },
		func() error { return d.watch(ctx, func(s snapshot) bool { return s.servers == 0 && s.nodes == 0 }) },
	}
	for _, step := range steps {
		if err := step(); err != nil {
			return err
		}
	}
	d.box.Cloud.With(func(s *simulator.State) {
		hours, bill := s.Bill()
		fmt.Printf("\nThe bill: %d orders, %d started hours, %s %s.\n", s.Count(simulator.OrderServer), hours, bill, simulator.Currency)
	})
	return nil
}

// rollOut changes the pool's image, and watches until every server has the new one.
func (d *demo) rollOut(ctx context.Context) error {
	if err := d.show(ctx, `patch cherrynodepool workers --type=merge --patch='{"spec":{"image":"`+newImage+`"}}'`); err != nil {
		return err
	}
	fmt.Println("Each server is now replaced: the new one first, then the drain. The others wait until the first new one has joined.")
	err := d.watch(ctx, func(s snapshot) bool {
		return s.running == replicas && s.nodes == s.servers &&
			!slices.ContainsFunc(d.box.Cloud.Live(), func(m simulator.Machine) bool { return m.Image != newImage })
	})
	if err == nil {
		d.say("Every server runs " + newImage + ".")
	}
	return err
}

// watch prints each change until done accepts one.
func (d *demo) watch(ctx context.Context, done func(snapshot) bool) error {
	for {
		now, err := d.look(ctx)
		if err != nil {
			return err
		}
		if now != d.last {
			d.last = now
			d.say(fmt.Sprintf("pods: %2d waiting, %2d running   servers: %d   nodes: %d   spend: %s %s/h",
				now.pending, now.running, now.servers, now.nodes, now.spend, simulator.Currency))
		}
		if done(now) {
			return nil
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-d.autoscaler.Done():
			return d.autoscaler.Ended()
		case <-time.After(time.Second):
		}
	}
}

func (d *demo) say(line string) {
	fmt.Printf("%4.0fs  %s\n", time.Since(d.began).Seconds(), line)
}

// look counts what there is, and prints the autoscaler's new warnings.
func (d *demo) look(ctx context.Context) (snapshot, error) {
	var now snapshot
	for _, pod := range d.box.Pods() {
		if pod.Status.Phase == corev1.PodRunning {
			now.running++
		} else {
			now.pending++
		}
	}
	d.box.Cloud.With(func(s *simulator.State) {
		now.servers = len(s.Live())
		now.spend = s.Spend().StringFixed(3)
	})
	nodes, err := d.box.Kube.CoreV1().Nodes().List(ctx, metav1.ListOptions{})
	if err != nil {
		return now, err
	}
	now.nodes = len(nodes.Items)
	// An event of a server is on its pool too.
	const warnings = "source=cherry-autoscaler,type=Warning,involvedObject.kind!=CherryServer"
	events, err := d.box.Kube.CoreV1().Events("").List(ctx, metav1.ListOptions{FieldSelector: warnings})
	if err != nil {
		return now, err
	}
	if d.shown == nil {
		d.shown = map[string]bool{}
	}
	for _, event := range events.Items {
		if !d.shown[event.Name] {
			d.shown[event.Name] = true
			d.say(event.Reason + ": " + event.Message)
		}
	}
	return now, nil
}
