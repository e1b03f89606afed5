package sandbox

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
)

// Process is a child whose output goes to a file.
type Process struct {
	cmd  *exec.Cmd
	log  string
	done chan struct{}
}

// Spawn starts a program that ends with the sandbox. Its environment is env alone, so no real key can reach it.
func (s *Sandbox) Spawn(program string, env []string, args ...string) (*Process, error) {
	log, err := os.CreateTemp(s.Dir, filepath.Base(program)+"-*.log")
	if err != nil {
		return nil, err
	}
	defer log.Close()
	p := &Process{cmd: exec.Command(program, args...), log: log.Name(), done: make(chan struct{})} //nolint:gosec,noctx // Our own programs, ended by Stop.
	p.cmd.Stdout = log
	p.cmd.Stderr = log
	p.cmd.Env = append([]string{"HOME=" + s.Dir}, env...)
	p.cmd.SysProcAttr = childAttributes()
	if err := p.cmd.Start(); err != nil {
		return nil, fmt.Errorf("%w; `make build sandbox` builds it", err)
	}
	go func() {
		defer close(p.done)
		_ = p.cmd.Wait() // ExitCode reports it.
	}()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.processes = append(s.processes, p)
	return p, nil
}

// Signal sends a signal, unless the process has ended.
func (p *Process) Signal(signal syscall.Signal) {
	_ = p.cmd.Process.Signal(signal)
}

// Kill ends the process as kill -9 does, and waits for that.
func (p *Process) Kill() {
	p.Signal(syscall.SIGKILL)
	<-p.done
}

// Done is closed when the process has ended.
func (p *Process) Done() <-chan struct{} {
	return p.done
}

// ExitCode waits for the process.
func (p *Process) ExitCode() int {
	<-p.done
	return p.cmd.ProcessState.ExitCode()
}

// Log returns all output so far.
func (p *Process) Log() string {
	data, _ := os.ReadFile(p.log) // An unreadable log is an empty one.
	return string(data)
}

// Ended returns an error with the end of the log if the process is no longer running.
func (p *Process) Ended() error {
	select {
	case <-p.done:
		lines := strings.Split(strings.TrimSpace(p.Log()), "\n")
		return fmt.Errorf("%s ended:\n%s", filepath.Base(p.cmd.Path), strings.Join(lines[max(0, len(lines)-15):], "\n"))
	default:
		return nil
	}
}

// FreeAddresses finds unused loopback addresses.
func FreeAddresses(ctx context.Context, count int) ([]string, error) {
	var addresses []string
	for range count {
		listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
		if err != nil {
			return nil, err
		}
		defer listener.Close() // Not before the last is found, so that all differ.
		addresses = append(addresses, listener.Addr().String())
	}
	return addresses, nil
}
