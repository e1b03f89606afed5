//go:build e2e

package e2e

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// playground is a running `make playground`, and a terminal into which its export lines were pasted.
type playground struct {
	t       *testing.T
	log     string
	exports string
}

func startPlayground(t *testing.T) *playground {
	p := &playground{t: t, log: filepath.Join(t.TempDir(), "output")}
	output, err := os.Create(p.log)
	require.NoError(t, err)
	ctx, stop := context.WithCancel(t.Context())
	cmd := exec.CommandContext(ctx, "bin/sandbox", "-stay")
	cmd.Dir, cmd.Stdout, cmd.Stderr = root, output, output
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGINT) }
	require.NoError(t, cmd.Start())
	t.Cleanup(func() {
		stop()
		_ = cmd.Wait() // It reports the cancellation.
		assert.Contains(t, p.output(), "Cleaned up.")
		require.NoError(t, output.Close())
		if t.Failed() {
			t.Log(p.output())
		}
	})
	await(t, "the instructions", func() bool { return strings.Contains(p.output(), "Ctrl-C") })
	p.exports = strings.Join(regexp.MustCompile(`(?m)^  export .*\n`).FindAllString(p.output(), -1), "")
	require.Contains(t, p.exports, "KUBECONFIG=")
	return p
}

func (p *playground) output() string {
	data, err := os.ReadFile(p.log)
	require.NoError(p.t, err)
	return string(data)
}

// run types a command into the terminal, which knows no key and no cluster but the playground's.
func (p *playground) run(command string) string {
	p.t.Helper()
	cmd := exec.CommandContext(p.t.Context(), "sh", "-c", p.exports+command)
	cmd.Env = []string{"HOME=" + filepath.Dir(p.log), "PATH=" + os.Getenv("PATH")}
	out, err := cmd.CombinedOutput()
	require.NoError(p.t, err, string(out))
	return string(out)
}

// paste runs a command that the playground has printed.
func (p *playground) paste(command string) {
	p.t.Helper()
	require.Contains(p.t, p.output(), "  "+command)
	p.run(command)
}

func (p *playground) awaitOutput(command, pattern string) {
	p.t.Helper()
	want := regexp.MustCompile(pattern)
	await(p.t, pattern+" from "+command, func() bool {
		time.Sleep(time.Second)
		return want.MatchString(p.run(command))
	})
}

func TestPlaygroundFaults(t *testing.T) {
	t.Parallel()
	p := startPlayground(t)
	p.paste("sandbox fault stock-out")
	p.paste("kubectl scale deployment web --replicas=6")
	p.awaitOutput("kubectl get cherrynodepools", "OutOfStock")
	p.paste("sandbox undo stock-out")
	p.awaitOutput("kubectl get deployment web", "6/6")

	// The spot server's pods need a new server, which fails to join. Meanwhile the other node dies.
	p.paste("sandbox fault failed-join")
	p.paste("sandbox fault spot-reclaim")
	dead := p.run("kubectl get nodes --selector=autoscaling.cherryservers.com/market=on-demand --output=jsonpath={.items[0].metadata.name}")
	p.run("sandbox fault dead-node " + dead)
	p.awaitOutput("kubectl events", "(?i)reclaim")
	p.awaitOutput("kubectl get node "+dead, "NotReady")
	p.paste("sandbox undo dead-node")
	p.awaitOutput("kubectl get node "+dead, " Ready")
	p.awaitOutput("kubectl get deployment web", "3/6")
	p.awaitOutput("kubectl get cherrynodepool workers --output=jsonpath={.status.lastFailure}", ".")
	p.paste("sandbox undo failed-join")
	p.paste("sandbox undo spot-reclaim")
	p.awaitOutput("kubectl get deployment web", "6/6")
}
