package rig

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"strings"
	"sync"
)

// child is a running program whose output goes to a file.
type child struct {
	cmd  *exec.Cmd
	log  string
	done chan struct{} // closed once the program has ended
}

func spawn(path string, args, env []string, log string) (*child, error) {
	out, err := os.Create(log)
	if err != nil {
		return nil, err
	}
	defer out.Close()
	cmd := exec.CommandContext(context.Background(), path, args...)
	cmd.Env, cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = env, out, out, dieWithParent()
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	c := &child{cmd: cmd, log: log, done: make(chan struct{})}
	go func() {
		defer close(c.done)
		_ = cmd.Wait() // the result is in cmd.ProcessState
	}()
	return c, nil
}

func (c *child) kill() {
	_ = c.cmd.Process.Kill() // fails only if it has ended
	<-c.done
}

func (c *child) ended() bool {
	select {
	case <-c.done:
		return true
	default:
		return false
	}
}

func (c *child) output() string {
	text, err := os.ReadFile(c.log)
	if err != nil {
		return err.Error()
	}
	return string(text)
}

// tail returns the last lines of the output.
func (c *child) tail(lines int) string {
	all := strings.SplitAfter(c.output(), "\n")
	return strings.Join(all[max(0, len(all)-lines-1):], "")
}

// obituary says how a program that should still be running ended, or is nil.
func (c *child) obituary() error {
	if !c.ended() {
		return nil
	}
	return fmt.Errorf("%s ended (%s):\n%s", c.cmd.Path, c.cmd.ProcessState, c.tail(10))
}

var handedOut sync.Map

// freeAddress returns a loopback address on which nothing listens, and never the same one twice, since a program
// may take seconds to bind the one that it was given.
func freeAddress() (string, error) {
	for {
		l, err := new(net.ListenConfig).Listen(context.Background(), "tcp", "127.0.0.1:0")
		if err != nil {
			return "", err
		}
		address := l.Addr().String()
		if err := l.Close(); err != nil {
			return "", err
		}
		if _, taken := handedOut.LoadOrStore(address, true); !taken {
			return address, nil
		}
	}
}
