package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/rpc"
	"os"
	"os/exec"
	"path/filepath"

	winnowraft "github.com/winnow/winnow/contrib/raft"
)

const childVariable = "WINNOW_CLUSTER_CHILD"

// Child is a process with one node. It is called over its standard input and output.
type Child struct {
	listener net.Listener
	node     *winnowraft.Node
}

type pipes struct {
	io.Reader
	io.WriteCloser
}

func serveChild() {
	if err := rpc.Register(new(Child)); err != nil {
		panic(err)
	}
	rpc.ServeConn(pipes{os.Stdin, os.Stdout})
}

// Listen chooses the node's address.
func (c *Child) Listen(_ bool, addr *string) (err error) {
	if c.listener, err = net.Listen("tcp", "127.0.0.1:0"); err == nil {
		*addr = c.listener.Addr().String()
	}
	return err
}

// Setup is all of a node's Config that is not left at its default.
type Setup struct {
	Dir   string
	Peers []string
}

// Open starts the node.
func (c *Child) Open(s Setup, _ *bool) (err error) {
	c.node, err = winnowraft.Open(winnowraft.Config{Dir: s.Dir, Addr: c.listener.Addr().String(), Peers: s.Peers, Listener: c.listener})
	return err
}

// Leads reports whether the node takes itself for the leader.
func (c *Child) Leads(_ bool, leads *bool) error { //nolint:unparam // net/rpc calls it
	*leads = c.node.Stats().Leader == c.listener.Addr().String()
	return nil
}

// Run runs a job's clients as goroutines beside the node.
func (c *Child) Run(job Job, result *Result) (err error) {
	put := func(ctx context.Context, key, value []byte) error { return c.node.Put(ctx, key, value) }
	*result, err = client{put, c.node.Get}.run(job)
	return err
}

func startEmbedded(c *cluster, dir string) error {
	_, err := startChildren(c, dir)
	return err
}

func startChildren(c *cluster, dir string) ([]*rpc.Client, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	children, peers := make([]*rpc.Client, nodes), make([]string, nodes)
	for i := range nodes {
		cmd := exec.Command(self)
		cmd.Env, cmd.Stderr = append(os.Environ(), childVariable+"=1"), os.Stderr
		in, inErr := cmd.StdinPipe()
		out, outErr := cmd.StdoutPipe()
		if err := errors.Join(inErr, outErr, cmd.Start()); err != nil {
			return nil, err
		}
		child := rpc.NewClient(pipes{out, in})
		children[i], c.members = child, append(c.members, &member{
			cmd: cmd,
			run: func(job Job) (result Result, err error) {
				err = child.Call("Child.Run", job, &result)
				return result, err
			},
			leads: func() (leads bool, err error) {
				err = child.Call("Child.Leads", false, &leads)
				return leads, err
			},
		})
		if err := child.Call("Child.Listen", false, &peers[i]); err != nil {
			return nil, err
		}
	}
	for i, child := range children {
		if err := child.Call("Child.Open", Setup{filepath.Join(dir, fmt.Sprint(i)), peers}, new(bool)); err != nil {
			return nil, err
		}
	}
	return children, nil
}
