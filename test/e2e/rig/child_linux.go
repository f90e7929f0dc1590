package rig

import "syscall"

// dieWithParent has the kernel kill a child when the tests end without cleaning up, as after a panic or a time-out.
func dieWithParent() *syscall.SysProcAttr { return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL} }
