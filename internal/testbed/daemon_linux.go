package testbed

import (
	"os"
	"syscall"
)

func processAttributes(onParentDeath syscall.Signal, unprivileged bool) *syscall.SysProcAttr {
	attributes := &syscall.SysProcAttr{Pdeathsig: onParentDeath}
	if unprivileged && os.Geteuid() == 0 {
		attributes.Credential = &syscall.Credential{Uid: nobody, Gid: nobody}
	}
	return attributes
}
