package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"time"

	"github.com/winnow/winnow"
	winnowraft "github.com/winnow/winnow/contrib/raft"
)

// measureSnapshot times a node's snapshot beside a checkpoint of a plain store with the same keys.
// Before each, both get the same 4 MiB of new writes.
func measureSnapshot(out io.Writer, s settings) error {
	ctx := context.Background()
	db, err := winnow.Open(filepath.Join(s.dir, "plain"), nil)
	if err != nil {
		return err
	}
	defer db.Close()
	node, err := seedBoth(ctx, db, s)
	if err != nil {
		return err
	}
	defer node.Close()

	var snapshots, checkpoints []time.Duration
	for round := range s.rounds {
		var plain winnow.Batch
		var replicated winnowraft.Batch
		for i := range 4 << 10 {
			key, value := record(round<<12+i, 1<<10)
			plain.Put(key, value)
			replicated.Put(key, value)
		}
		if err := errors.Join(db.Write(&plain), node.Write(ctx, &replicated)); err != nil {
			return err
		}
		dir, began := filepath.Join(s.dir, "checkpoint"), time.Now()
		snapshotErr := node.TakeSnapshot(ctx)
		snapshots, began = append(snapshots, time.Since(began)), time.Now()
		checkpointErr := db.Checkpoint(ctx, dir)
		checkpoints = append(checkpoints, time.Since(began))
		if err := errors.Join(snapshotErr, checkpointErr, os.RemoveAll(dir)); err != nil {
			return err
		}
	}
	if taken := node.Stats().Snapshots; taken != int64(s.rounds) {
		return fmt.Errorf("the node took %d snapshots in %d rounds", taken, s.rounds)
	}
	snapshot, checkpoint := median(snapshots), median(checkpoints)
	fmt.Fprintf(out, "| MiB | Snapshot | Checkpoint | Ratio |\n|---|---|---|---|\n| %d | %v | %v | %.2f |\n",
		s.snapshotMiB, snapshot.Round(10*time.Microsecond), checkpoint.Round(10*time.Microsecond), snapshot.Seconds()/checkpoint.Seconds())
	return nil
}

// seedBoth fills db, and returns a cluster of one node with the same.
func seedBoth(ctx context.Context, db *winnow.DB, s settings) (*winnowraft.Node, error) {
	loader := db.NewLoader()
	defer loader.Close()
	for i := range s.snapshotMiB << 10 {
		if err := loader.Put(record(i, 1<<10)); err != nil {
			return nil, err
		}
	}
	if err := loader.Commit(ctx); err != nil {
		return nil, err
	}
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	cfg := winnowraft.Config{Dir: filepath.Join(s.dir, "node"), Addr: l.Addr().String(), Listener: l}
	if err := winnowraft.Seed(ctx, cfg, db); err != nil {
		return nil, errors.Join(err, l.Close())
	}
	return winnowraft.Open(cfg)
}
