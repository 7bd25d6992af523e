package winnowraft

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/hashicorp/raft"
)

// tickInterval is how often an idle leader moves the time on, while there are keys that will expire.
const tickInterval = time.Second

// runTicks has a leader append an entry when the time is due to move, and once when it is new, so
// that the states show what earlier leaders committed.
func (n *Node) runTicks() {
	for n.ctx.Err() == nil {
		leader := n.leader.Load()
		if p, term := n.machine.position(); leader.ID == n.network.id() && (term != n.raft.CurrentTerm() || p.expiresBy(n.now())) {
			ctx, cancel := context.WithTimeout(leader.ctx, n.cfg.timeout(0))
			_, _ = n.commit(ctx, nil) // or else the next time
			cancel()
		}
		sleep(leader.ctx, tickInterval)
	}
}

// runGreetings has the node meet every member, and hang up on those that are members no more.
//
// Followers otherwise meet only in an election. One that had lost its directory by then would pass
// for the member that it was, and could elect another that lacks a committed entry.
func (n *Node) runGreetings() {
	for ok := true; ok; ok = sleep(n.ctx, tickInterval) {
		all := members(n.raft)
		n.network.closeIdle(func(to raft.Server) bool {
			return !slices.ContainsFunc(all, func(s raft.Server) bool { return s.ID == to.ID && s.Address == to.Address })
		})
		var greetings sync.WaitGroup
		for _, s := range all {
			if known, _ := n.log.lookup(peerKeyPrefix + string(s.ID)); known == nil && s.ID != n.network.id() {
				greetings.Go(func() { _, _ = n.network.call(n.ctx, s, callTerm, nil) }) // or else the next time
			}
		}
		greetings.Wait()
	}
}

func (n *Node) runSnapshots() {
	for failed := false; sleep(n.ctx, n.cfg.ElectionTimeout); {
		previous := n.snapshots.newest().Index
		size, err := n.log.bytesAfter(previous, min(n.machine.applied(), n.raft.AppliedIndex()))
		// A peer that is being sent a snapshot will need the entries after it.
		if err == nil && size >= n.cfg.SnapshotBytes && n.transport.sending.Load() == 0 && n.health.err() == nil {
			err = n.takeSnapshot()
		}
		if err != nil && !failed && n.ctx.Err() == nil {
			n.cfg.logger().Warn("no snapshot was taken, so the log grows", "error", err)
		}
		failed = err != nil
	}
}

// takeSnapshot keeps the entries since the previous one, for peers that are a little behind.
func (n *Node) takeSnapshot() error {
	previous := n.snapshots.newest().Index
	if err := n.raft.Snapshot().Error(); errors.Is(err, raft.ErrNothingNewToSnapshot) {
		return nil
	} else if err != nil {
		return err
	}
	n.counts.snapshots.Add(1)
	return n.log.trim(previous)
}

// TakeSnapshot takes a snapshot on this node, and trims its log up to the previous one. The node does so
// by itself, as [Config.SnapshotBytes] says. This is for getting space back at once.
func (n *Node) TakeSnapshot(ctx context.Context) error {
	if err := n.barrier(ctx); err != nil {
		return err
	}
	done := make(chan error, 1)
	go func() { done <- n.takeSnapshot() }()
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}
