package main

import (
	"errors"
	"io"
	"path/filepath"
	"slices"
	"time"

	"github.com/hashicorp/raft"

	"github.com/winnow/winnow"
	winnowraft "github.com/winnow/winnow/contrib/raft"
)

// A node is one member of the cluster. In production each has a machine of its own.
type node struct {
	raft.Server
	raft    *raft.Raft
	fsm     *winnowraft.FSM
	closers []io.Closer
}

func startNode(id, dir string) (*node, error) {
	n := &node{Server: raft.Server{ID: raft.ServerID(id)}}
	if err := n.start(dir); err != nil {
		return nil, errors.Join(err, n.stop())
	}
	return n, nil
}

func (n *node) start(dir string) error {
	logs, err := n.openStores(dir)
	if err != nil {
		return err
	}
	snapshots, err := raft.NewFileSnapshotStore(dir, 2, io.Discard)
	if err != nil {
		return err
	}
	transport, err := raft.NewTCPTransport("127.0.0.1:0", nil, 3, 10*time.Second, io.Discard)
	if err != nil {
		return err
	}
	n.Address = transport.LocalAddr()
	n.closers = append(n.closers, transport)

	config := raft.DefaultConfig()
	config.LocalID = n.ID
	config.LogOutput = io.Discard
	config.HeartbeatTimeout = 500 * time.Millisecond
	config.ElectionTimeout = 500 * time.Millisecond
	n.raft, err = raft.NewRaft(config, n.fsm, logs, logs, snapshots, transport)
	return err
}

func (n *node) openStores(dir string) (*winnowraft.LogStore, error) {
	logDB, err := winnow.Open(filepath.Join(dir, "log"), &winnow.Options{Sync: true})
	if err != nil {
		return nil, err
	}
	n.closers = append(n.closers, logDB)
	stateDB, err := winnow.Open(filepath.Join(dir, "state"), nil)
	if err != nil {
		return nil, err
	}
	n.closers = append(n.closers, stateDB)
	if n.fsm, err = winnowraft.NewFSM(stateDB); err != nil {
		return nil, err
	}
	return winnowraft.NewLogStore(logDB)
}

// stop shuts Raft down before it closes the stores. It may be called again.
func (n *node) stop() (err error) {
	if n.raft != nil {
		err = n.raft.Shutdown().Error()
	}
	for _, c := range slices.Backward(n.closers) {
		err = errors.Join(err, c.Close())
	}
	n.closers = nil
	return err
}
