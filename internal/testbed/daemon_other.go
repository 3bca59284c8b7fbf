//go:build !linux

package testbed

import "syscall"

// Other systems have no parent-death signal, and their tests do not run as root.
func processAttributes(syscall.Signal, bool) *syscall.SysProcAttr { return nil }
