//go:build !linux

package sandbox

import "syscall"

// childAttributes keeps Ctrl-C from a child, so that the sandbox stops in order.
func childAttributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true}
}
