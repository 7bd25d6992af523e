package winnowraft

import (
	"errors"
	"sync/atomic"

	"github.com/winnow/winnow"
)

// Stats is what one node knows of itself. The counts are since it was opened.
type Stats struct {
	Leader string // its address, or empty if none is known
	Term   uint64

	LastTerm      uint64 // of the last entry that the node has
	LastIndex     uint64
	CommitIndex   uint64
	AppliedIndex  uint64
	SnapshotIndex uint64

	Writes    int64 // calls on this node that reached the log
	Reads     int64 // linearizable ones
	Retries   int64 // attempts to reach the log that failed, and were repeated
	Conflicts int64 // transactions that were run again
	Leaders   int64 // times that the node has learnt of a leader
	Snapshots int64 // taken by this node
	Refused   int64 // connections that did not prove to be from a node of the cluster

	State, Log winnow.Stats
}

type counters struct {
	writes, reads, retries, conflicts, leaders, snapshots, refused atomic.Int64
}

// Stats asks no other node, so it works without a majority. See also [Node.Members].
func (n *Node) Stats() Stats {
	snapshot, c := n.snapshots.newest(), &n.counts
	stats := Stats{
		Leader: string(n.leader.Load().Address), Term: n.raft.CurrentTerm(),
		LastIndex: n.raft.LastIndex(), AppliedIndex: n.machine.applied(), SnapshotIndex: snapshot.Index,
		Writes: c.writes.Load(), Reads: c.reads.Load(), Retries: c.retries.Load(), Conflicts: c.conflicts.Load(),
		Leaders: c.leaders.Load(), Snapshots: c.snapshots.Load(), Refused: c.refused.Load(),
		Log: n.log.db.Stats(),
	}
	stats.CommitIndex = max(n.raft.CommitIndex(), stats.AppliedIndex) // Raft forgets it at a restart
	term, _ := n.log.termAt(stats.LastIndex)
	stats.LastTerm = max(term, snapshot.Term)
	if s, err := n.machine.current(); err == nil {
		stats.State = s.db.Stats()
	}
	return stats
}

// Health returns what is wrong with this node, or nil. It says nothing of the others.
//
// A node that cannot write its log or apply an entry, on a full disk say, stands aside: it answers no
// peer, and its calls fail at once, apart from local reads. It comes back by itself when the cause has gone.
func (n *Node) Health() error {
	if err := n.usable(n.ctx); err != nil {
		return err
	}
	s, err := n.machine.current()
	if err != nil {
		return err
	}
	return errors.Join(n.log.db.Health(), s.db.Health())
}
