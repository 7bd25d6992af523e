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
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"time"

	"github.com/hashicorp/raft"

	"github.com/winnow/winnow"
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

	var nodes []*node
	var members raft.Configuration
	for _, id := range []string{"a", "b", "c"} {
		n, startErr := startNode(id, filepath.Join(dir, id))
		if startErr != nil {
			return startErr
		}
		defer func() { err = errors.Join(err, n.stop()) }()
		fmt.Fprintf(out, "%s listens on %s\n", n.ID, n.Address)
		nodes = append(nodes, n)
		members.Servers = append(members.Servers, n.Server)
	}
	if err := nodes[0].raft.BootstrapCluster(members).Error(); err != nil {
		return err
	}
	return failOver(ctx, out, nodes)
}

func failOver(ctx context.Context, out io.Writer, nodes []*node) error {
	leader, err := put(ctx, nodes, "grain", "wheat")
	if err != nil {
		return err
	}
	fmt.Fprintf(out, "%s leads, wrote grain, and stops\n", leader.ID)
	if err := leader.stop(); err != nil {
		return err
	}
	nodes = slices.DeleteFunc(nodes, func(n *node) bool { return n == leader })

	if leader, err = put(ctx, nodes, "chaff", "husks", winnow.WithTTL(time.Hour)); err != nil {
		return err
	}
	fmt.Fprintf(out, "%s leads, and wrote chaff for an hour\n", leader.ID)
	for _, n := range nodes {
		if err := show(ctx, out, n, leader.fsm.Applied()); err != nil {
			return err
		}
	}
	return nil
}

// put tries each node until it finds the leader. A put does no harm if it is applied twice, so
// it is also tried again when the leader changes under it.
func put(ctx context.Context, nodes []*node, key, value string, opts ...winnow.PutOption) (*node, error) {
	var b winnow.Batch
	b.Put([]byte(key), []byte(value), opts...)
	for {
		for _, n := range nodes {
			err := n.fsm.Write(ctx, n.raft, &b)
			if !errors.Is(err, raft.ErrNotLeader) && !errors.Is(err, raft.ErrLeadershipLost) {
				return n, err
			}
		}
		if err := pause(ctx); err != nil {
			return nil, err
		}
	}
}

// show prints a node's keys, once it has applied the entry at index.
func show(ctx context.Context, out io.Writer, n *node, index uint64) error {
	for n.fsm.Applied() < index && n.fsm.Err() == nil {
		if err := pause(ctx); err != nil {
			return err
		}
	}
	fmt.Fprintf(out, "%s holds", n.ID)
	for e, err := range n.fsm.Scan(winnow.Range{}) {
		if err != nil {
			return err
		}
		fmt.Fprintf(out, " %s=%s", e.Key, e.Value)
	}
	fmt.Fprintln(out)
	return nil
}

func pause(ctx context.Context) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(20 * time.Millisecond):
		return nil
	}
}
