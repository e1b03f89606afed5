package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"

	"cherry-autoscaler/internal/simulator"
	"cherry-autoscaler/internal/simulator/sandbox"
)

const (
	// controlVariable holds the loopback address at which a playground takes faults.
	controlVariable = "SANDBOX_URL"
	controlTimeout  = 10 * time.Second
	// joinDeadline lets a person see the end of a failed join.
	joinDeadline = time.Minute
)

// addSpot makes the pool's first server a spot one, so that there is one to take back.
func (d *demo) addSpot(ctx context.Context) error {
	d.box.Cloud.With(func(s *simulator.State) {
		s.Plan(simulator.Metal).SpotStock = map[string]int{simulator.Lithuania: 1, simulator.Amsterdam: 0}
	})
	_, err := d.kubectl(ctx, `patch cherrynodepool workers --type=merge --patch={"spec":{"markets":["spot","on-demand"]}}`)
	return err
}

// stay prints how to use the sandbox, and then each change in it.
func (d *demo) stay(ctx context.Context) error {
	control := httptest.NewServer(sandbox.FaultHandler(d.box.Cloud))
	defer control.Close()
	path, err := filepath.Abs(tools)
	if err != nil {
		return err
	}
	fmt.Printf("\nIn another terminal:\n\n  export PATH=%s:%s:$PATH KUBECONFIG=%s %s=%s\n  export %s\n",
		filepath.Dir(path), path, d.box.Kubeconfig, controlVariable, control.URL, strings.Join(d.box.Env(), " "))
	fmt.Print("  kubectl scale deployment web --replicas=6\n  kubectl get cherry\n  autoscaler status\n\nThen break something, and undo it:\n\n")
	writeFaults(os.Stdout)
	fmt.Printf("\nA fault of one server takes the oldest, or the node that you name after it. A server has %s to join.\n", joinDeadline)
	fmt.Printf("Logs are in %s. Ctrl-C ends it all.\n", d.box.Dir)
	return d.watch(ctx, func(snapshot) bool { return false })
}

func writeFaults(w io.Writer) {
	for _, fault := range sandbox.Faults {
		fmt.Fprintf(w, "  sandbox fault %-14s# %s\n  sandbox undo %-15s# %s\n", fault.Name, fault.Does, fault.Name, fault.Undoes)
	}
}

func writeUsage(w io.Writer) {
	fmt.Fprint(w, "With no command, it runs the demo. Beside a running playground, these cause a fault and undo it:\n\n")
	writeFaults(w)
	fmt.Fprint(w, "\nFlags:\n")
}

// sendFault asks a running playground to cause or undo a fault, and prints its answer.
func sendFault(ctx context.Context, args []string) error {
	if len(args) < 2 || len(args) > 3 {
		return errors.New("use `sandbox fault NAME [NODE]` or `sandbox undo NAME`; `sandbox --help` lists the names")
	}
	address := os.Getenv(controlVariable)
	if address == "" {
		return errors.New(controlVariable + " is not set: run `make playground`, and paste its export lines here")
	}
	address += "/" + url.PathEscape(args[0]) + "/" + url.PathEscape(args[1]) + "?" + url.Values{"node": args[2:]}.Encode()
	ctx, cancel := context.WithTimeout(ctx, controlTimeout)
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, address, nil) //nolint:gosec // The user's own playground.
	if err != nil {
		return fmt.Errorf("%s: %w", controlVariable, err)
	}
	reply, err := http.DefaultClient.Do(req) //nolint:gosec // The same.
	if err != nil {
		return fmt.Errorf("reach the playground, which may have ended: %w", err)
	}
	defer reply.Body.Close()
	text, err := io.ReadAll(reply.Body)
	if err != nil {
		return err
	}
	if reply.StatusCode != http.StatusOK {
		return errors.New(strings.TrimSpace(string(text)))
	}
	fmt.Print(string(text))
	return nil
}
