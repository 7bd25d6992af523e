// Example runs a cluster of three nodes on loopback, in a temporary directory. It writes a key,
// stops the leader, writes another, and shows what the two remaining nodes hold.
//
//	go run ./example
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"time"

	"github.com/winnow/winnow"
	winnowraft "github.com/winnow/winnow/contrib/raft"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := run(ctx, os.Stdout)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "example:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, out io.Writer) (err error) {
	dir, err := os.MkdirTemp("", "winnow-raft-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)

	// In production each node has a machine and a known address, and needs no Listener.
	var listeners []net.Listener
	var peers []string
	for range 3 {
		l, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			return err
		}
		defer l.Close()
		listeners, peers = append(listeners, l), append(peers, l.Addr().String())
	}
	nodes := map[string]*winnowraft.Node{}
	for i, addr := range peers {
		node, openErr := winnowraft.Open(winnowraft.Config{Dir: filepath.Join(dir, fmt.Sprint(i)), Addr: addr, Peers: peers, Listener: listeners[i]})
		if openErr != nil {
			return openErr
		}
		defer func() { err = errors.Join(err, node.Close()) }()
		nodes[addr] = node
		fmt.Fprintf(out, "node %d listens on %s\n", i, addr)
	}
	return failOver(ctx, out, nodes)
}

func failOver(ctx context.Context, out io.Writer, nodes map[string]*winnowraft.Node) error {
	anyNode := func() *winnowraft.Node { return slices.Collect(maps.Values(nodes))[0] }
	if err := anyNode().Put(ctx, []byte("grain"), []byte("wheat")); err != nil {
		return err
	}
	members, err := anyNode().Members(ctx)
	if err != nil {
		return err
	}
	leader := members[slices.IndexFunc(members, func(m winnowraft.Member) bool { return m.Leader })].Addr
	fmt.Fprintf(out, "%s leads, and stops\n", leader)
	if err := nodes[leader].Close(); err != nil {
		return err
	}
	delete(nodes, leader)

	// This waits for the election.
	if err := anyNode().Put(ctx, []byte("chaff"), []byte("husks"), winnow.WithTTL(time.Hour)); err != nil {
		return err
	}
	for addr, node := range nodes {
		fmt.Fprintf(out, "%s holds", addr)
		for e, err := range node.Scan(ctx, winnow.Range{}) {
			if err != nil {
				return err
			}
			fmt.Fprintf(out, " %s=%s", e.Key, e.Value)
		}
		fmt.Fprintln(out)
	}
	return nil
}
