package winnowraft

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"os"
	"slices"

	"github.com/hashicorp/raft"

	"github.com/winnow/winnow"
)

// checkNodeDir refuses a directory that holds something else, or a state without its log.
func checkNodeDir(cfg *Config) error {
	entries, err := os.ReadDir(cfg.Dir)
	if errors.Is(err, fs.ErrNotExist) || slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return e.Name() == logDir }) {
		return nil
	}
	for _, e := range entries {
		if e.Name()[0] != '.' && e.Name() != "lost+found" {
			return fmt.Errorf("winnowraft: %s holds %s, and no node's log; to make a cluster of a store, use Seed with a new directory: %w", cfg.Dir, e.Name(), fs.ErrExist)
		}
	}
	return err
}

// identify returns the node's identity, and sets a new node up. The caller stores the identity.
func identify(cfg *Config, log *LogStore) (identity, error) {
	self, err := log.identity()
	if err != nil || self.id != "" {
		return self, err
	}
	if found, err := exists(cfg.path(stateDir)); err != nil {
		return self, err
	} else if found {
		return self, fmt.Errorf("winnowraft: %s has a state, but its log is lost or its seeding was cut short: use a new directory", cfg.Dir)
	}
	// A start that was cut short may have left a part of what follows.
	if err := errors.Join(log.DeleteRange(0, math.MaxUint64), log.db.DeleteRange(winnow.Prefix([]byte{stableSpace}))); err != nil {
		return self, err
	}
	if self = newIdentity(cfg); len(cfg.Peers) > 0 {
		var first raft.Configuration
		for _, addr := range cfg.Peers {
			first.Servers = append(first.Servers, raft.Server{ID: raft.ServerID(addr), Address: raft.ServerAddress(addr)})
		}
		if err := raft.BootstrapCluster(raftConfig(cfg, self.id), log, log, new(snapshotStore), nil, first); err != nil {
			return self, err
		}
	}
	return self, log.Set([]byte(identityKey), self.encode())
}

// Seed makes cfg.Dir, which is new or empty, the directory of a cluster of one node with what db
// holds now. [Open] it, and have the others [Node.Join]. It leaves db as it is, which may be read-only
// and have any key or none. After an error the directory is empty.
//
// The store of an [FSM] gives its keys as the FSM's user wrote them.
func Seed(ctx context.Context, cfg Config, db *winnow.DB) error {
	if db == nil {
		return errors.New("winnowraft: Seed from a nil store")
	}
	return seed(ctx, cfg, func(dir string, opts *winnow.Options) error { return db.Copy(ctx, dir, opts) })
}

// Restore is [Seed] from a stream that [Node.Backup] or [winnow.DB.Backup] wrote, under the same key.
func Restore(ctx context.Context, cfg Config, r io.Reader) error {
	return seed(ctx, cfg, func(dir string, opts *winnow.Options) error { return winnow.RestoreWith(ctx, dir, r, opts) })
}

func seed(ctx context.Context, cfg Config, makeStore func(dir string, opts *winnow.Options) error) error {
	c, err := cfg.complete()
	if err != nil {
		return err
	} else if err := checkNodeDir(c); err != nil {
		return err
	}
	if found, err := exists(c.path(logDir)); err != nil {
		return err
	} else if found {
		return fmt.Errorf("winnowraft: %s already holds a node: %w", c.Dir, fs.ErrExist)
	}
	log, err := openLog(c)
	if err != nil {
		return err
	}
	if err = makeStore(c.path(stateDir), c.stateOptions(func() int64 { return 0 })); err == nil {
		err = adoptState(ctx, c, log)
	}
	if err = errors.Join(err, log.db.Close()); err != nil {
		for _, name := range []string{stateDir, snapshotsDir, logDir} {
			err = errors.Join(err, os.RemoveAll(c.path(name)))
		}
	}
	return err
}

// adoptState makes the plain store in the state's directory the whole history of a new cluster.
func adoptState(ctx context.Context, cfg *Config, log *LogStore) error {
	snapshots, err := openSnapshots(cfg, log)
	if err != nil {
		return err
	}
	s, err := openState(cfg, cfg.path(stateDir))
	if err != nil {
		return err
	}
	s.progress.time = max(s.progress.time, cfg.Options.Now().UnixMilli())
	if err = errors.Join(s.reserved.DeleteRange(winnow.Range{}), unwrapFSM(ctx, s.db)); err == nil {
		s.progress.lastExpiry, err = lastExpiry(ctx, s)
	}
	if err == nil {
		err = beginAlone(ctx, s, snapshots, 0)
	}
	return errors.Join(err, s.db.Close())
}

// lastExpiry returns a time after which nothing in s expires.
func lastExpiry(ctx context.Context, s *state) (last int64, _ error) {
	for name, k := range s.keyspaces {
		if s.cfg.operator(name) != "" {
			return math.MaxInt64, nil // a scan does not show when each operand expires
		}
		for e, err := range k.Scan(winnow.Range{}, winnow.KeysOnly()) {
			if err := errors.Join(err, ctx.Err()); err != nil {
				return 0, err
			} else if !e.Expiry.IsZero() {
				last = max(last, e.Expiry.UnixMilli())
			}
		}
	}
	return last, nil
}

// unwrapFSM turns the store of an FSM into one with only the user's keys. It leaves any other alone.
func unwrapFSM(ctx context.Context, db *winnow.DB) error {
	if role, err := db.Get(roleKey); errors.Is(err, winnow.ErrNotFound) || errors.Is(err, winnow.ErrMerge) {
		return nil
	} else if err != nil || string(role) != stateRole {
		return err
	}
	loader := db.NewLoader(winnow.ReplaceAll())
	defer loader.Close()
	for e, err := range db.Scan(userRange(winnow.Range{})) {
		if err == nil {
			err = loader.Put(e.Key[1:], e.Value, winnow.WithExpiry(e.Expiry))
		}
		if err != nil {
			return err
		}
	}
	return loader.Commit(ctx)
}

// Recover makes the node in cfg.Dir, which is closed, the only member of a new cluster. It is for
// when a majority is gone for good. The others [Node.Join] it with new directories, and any that
// still has its old one is refused.
//
// The node keeps all of its log. Acknowledged writes that never reached it are lost, and writes
// that were never acknowledged may take effect. So choose the survivor with the highest
// [Stats.LastTerm] and then [Stats.LastIndex]. After an error, call Recover again before Open.
func Recover(ctx context.Context, cfg Config) error {
	c, err := cfg.complete()
	if err != nil {
		return err
	}
	if found, err := exists(c.path(logDir)); err != nil {
		return err
	} else if !found {
		return fmt.Errorf("winnowraft: there is no node in %s: %w", c.Dir, fs.ErrNotExist)
	}
	n := &Node{cfg: c}
	n.ctx, n.cancel = context.WithCancel(context.WithoutCancel(ctx))
	return errors.Join(n.recover(ctx), n.Close())
}

func (n *Node) recover(ctx context.Context) (err error) {
	if n.log, err = openLog(n.cfg); err != nil {
		return err
	}
	self, err := n.log.identity()
	if err != nil {
		return err
	} else if self.cluster == "" {
		return fmt.Errorf("winnowraft: the node in %s was never in a cluster", n.cfg.Dir)
	}
	if err := n.openState(); err != nil {
		return err
	}
	last, err := n.log.LastIndex()
	if err != nil {
		return err
	}
	// From here on the state has entries that the old cluster may never commit, so the node leaves it first.
	if err := n.log.Set([]byte(identityKey), soleIdentity().encode()); err != nil {
		return err
	}
	s := n.machine.state
	for s.progress.applied < last {
		var log raft.Log
		if err := errors.Join(ctx.Err(), n.log.GetLog(s.progress.applied+1, &log)); err != nil {
			return err
		}
		if _, _, err := s.applyLog(&log); err != nil {
			return fmt.Errorf("winnowraft: %w", err)
		}
	}
	return beginAlone(ctx, s, n.snapshots, s.progress.applied)
}

// beginAlone makes the node the only member of a new cluster, whose history is a snapshot of s just
// after the entry at last. The log store changes in one step, at the end.
func beginAlone(ctx context.Context, s *state, snapshots *snapshotStore, last uint64) error {
	// The snapshot is never at 1. A node that installed it would have a log that seems whole (see
	// transport.install), and as the leader would send a newcomer that instead of the snapshot.
	index := max(last, 1) + 1
	if _, err := s.apply(index, entry{}); err != nil {
		return err
	}
	self, name := soleIdentity(), snapshots.reserve()
	meta := raft.SnapshotMeta{ID: name, Index: index, Term: 1, ConfigurationIndex: index}
	meta.Configuration.Servers = []raft.Server{{ID: self.id, Address: raft.ServerAddress(s.cfg.Addr)}}
	if err := errors.Join(s.db.Sync(), s.db.Checkpoint(ctx, snapshots.path(name))); err != nil {
		return err
	}
	if err := snapshots.seal(name); err != nil {
		return err
	}
	var b winnow.Batch
	b.DeleteRange(winnow.Prefix([]byte{logSpace}))
	b.DeleteRange(winnow.Prefix([]byte{stableSpace}))
	b.Put(inSpace(stableSpace, []byte(termKey)), encodeUint64(meta.Term))
	b.Put(inSpace(stableSpace, []byte(snapshotKey)), appendSnapshotMeta(nil, meta))
	b.Put(inSpace(stableSpace, []byte(identityKey)), self.encode())
	return snapshots.log.db.Write(&b)
}
