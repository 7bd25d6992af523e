package winnowraft

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"

	"github.com/hashicorp/raft"

	"github.com/winnow/winnow"
)

// eventually waits until check returns nil. No test depends on how long that takes: the limit
// only turns a hang into a failure.
func eventually(t *testing.T, check func() error) {
	t.Helper()
	for limit := time.Now().Add(2 * time.Minute); ; time.Sleep(5 * time.Millisecond) {
		err := check()
		if err == nil {
			return
		}
		if time.Now().After(limit) {
			t.Fatal(err)
		}
	}
}

// A node is one run of a server, from its start to its stop.
type node struct {
	*FSM
	slot      int
	raft      *raft.Raft
	logs      *LogStore
	transport *raft.InmemTransport
	restores  atomic.Int64
	life      context.Context
	end       context.CancelFunc
}

func (n *node) Restore(source io.ReadCloser) error {
	n.restores.Add(1)
	return n.FSM.Restore(source)
}

func (n *node) stop() error {
	n.end()
	return errors.Join(n.raft.Shutdown().Error(), n.db.Close(), n.logs.db.Close())
}

// A cluster keeps its servers' data on disk, and joins them by channels.
type cluster struct {
	t     *testing.T
	dir   string
	slots []atomic.Pointer[node]

	skipRestore bool // at a start
}

func emptyCluster(t *testing.T, size int) *cluster {
	return &cluster{t: t, dir: t.TempDir(), slots: make([]atomic.Pointer[node], size)}
}

func newCluster(t *testing.T, size int) *cluster {
	c := emptyCluster(t, size)
	var members raft.Configuration
	for slot := range size {
		address := c.start(slot).transport.LocalAddr()
		members.Servers = append(members.Servers, raft.Server{ID: raft.ServerID(address), Address: address})
	}
	must(t, c.slots[0].Load().raft.BootstrapCluster(members).Error())
	return c
}

func (c *cluster) start(slot int) *node {
	t := c.t
	name := fmt.Sprint("node", slot)
	dir := filepath.Join(c.dir, name)
	n := &node{
		slot: slot,
		FSM:  newFSM(t, openDB(t, filepath.Join(dir, "state"), &winnow.Options{MemoryBudget: 256 << 10})),
		logs: newLogStore(t, openDB(t, filepath.Join(dir, "log"), &winnow.Options{MemoryBudget: 1 << 20, Sync: true})),
	}
	n.life, n.end = context.WithCancel(t.Context())
	_, n.transport = raft.NewInmemTransportWithTimeout(raft.ServerAddress(name), time.Second)
	snapshots, err := raft.NewFileSnapshotStore(dir, 1, io.Discard)
	must(t, err)

	config := raft.DefaultConfig()
	config.LocalID = raft.ServerID(name)
	config.LogOutput = io.Discard
	config.HeartbeatTimeout = config.LeaderLeaseTimeout
	config.ElectionTimeout = config.LeaderLeaseTimeout
	config.TrailingLogs = 10
	config.SnapshotInterval = time.Hour
	config.NoSnapshotRestoreOnStart = c.skipRestore
	n.raft, err = raft.NewRaft(config, n, n.logs, n.logs, snapshots, n.transport)
	must(t, err)
	t.Cleanup(func() { must(t, n.stop()) })

	for _, peer := range c.running() {
		n.transport.Connect(peer.transport.LocalAddr(), peer.transport)
		peer.transport.Connect(n.transport.LocalAddr(), n.transport)
	}
	c.slots[slot].Store(n)
	return n
}

func (c *cluster) stop(n *node) {
	c.slots[n.slot].Store(nil)
	n.transport.DisconnectAll()
	for _, peer := range c.running() {
		peer.transport.Disconnect(n.transport.LocalAddr())
	}
	must(c.t, n.stop())
}

func (c *cluster) running() (nodes []*node) {
	for i := range c.slots {
		if n := c.slots[i].Load(); n != nil {
			nodes = append(nodes, n)
		}
	}
	return nodes
}

// write offers b to each node, and returns the one that acknowledged it.
func (c *cluster) write(b *winnow.Batch) (leader *node, err error) {
	for _, n := range c.running() {
		if err = n.Write(n.life, n.raft, b); err == nil {
			return n, nil
		}
	}
	return nil, err
}

func (c *cluster) mustWrite(b *winnow.Batch) (leader *node) {
	c.t.Helper()
	eventually(c.t, func() (err error) {
		leader, err = c.write(b)
		return err
	})
	return leader
}

// settle waits until every node has applied all that came before it.
func (c *cluster) settle() {
	c.t.Helper()
	index := c.mustWrite(new(winnow.Batch)).Applied()
	for _, n := range c.running() {
		eventually(c.t, func() error {
			if must(c.t, n.Err()); n.Applied() < index {
				return fmt.Errorf("node %d is at %d of %d", n.slot, n.Applied(), index)
			}
			return nil
		})
	}
}
