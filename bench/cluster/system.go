package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"time"
)

const nodes = 3

// A system is a kind of cluster, and the way that clients reach it.
type system struct {
	name string
	// start adds each process to c as it starts, so that they are ended even if it fails.
	start func(c *cluster, dir string) error
}

type cluster struct {
	members []*member
	dir     string
}

type member struct {
	cmd   *exec.Cmd
	run   func(Job) (Result, error)
	leads func() (bool, error)
	close func() error // or nil
}

func (s system) open(parent string) (c *cluster, err error) {
	c = new(cluster)
	if c.dir, err = os.MkdirTemp(parent, ""); err == nil {
		err = s.start(c, c.dir)
	}
	for _, m := range c.members {
		if err == nil {
			err = m.awaitWrite()
		}
	}
	if err != nil {
		c.close()
		return nil, fmt.Errorf("%s: %w", s.name, err)
	}
	return c, nil
}

func (c *cluster) close() {
	for _, m := range c.members {
		m.kill()
		if m.close != nil {
			_ = m.close() // its peer is gone
		}
	}
	os.RemoveAll(c.dir)
}

func (m *member) kill() {
	_ = m.cmd.Process.Kill() // it may be dead
	_ = m.cmd.Wait()         // it was killed
}

func (c *cluster) leader() (int, error) {
	for i, m := range c.members {
		if leads, err := m.leads(); leads || err != nil {
			return i, err
		}
	}
	return 0, errors.New("no node leads")
}

// awaitWrite gives each attempt little time, since etcd loses a write that it has sent to a dead leader.
func (m *member) awaitWrite() error {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	for {
		_, err := m.run(Job{Kind: fill, Clients: 1, Keys: 1, Timeout: 100 * time.Millisecond})
		if err == nil || ctx.Err() != nil {
			return err
		}
		time.Sleep(5 * time.Millisecond)
	}
}
