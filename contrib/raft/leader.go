package winnowraft

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/hashicorp/raft"
)

// A leadership is a stretch of time in which this node takes one server, or none, for the leader.
type leadership struct {
	raft.Server
	ctx context.Context // ends with the stretch
	end context.CancelFunc
}

// observeLeader runs on Raft's goroutine, whenever its leader may have changed.
func (n *Node) observeLeader() {
	n.leaderMu.Lock()
	defer n.leaderMu.Unlock()
	next := new(leadership)
	next.Address, next.ID = n.raft.LeaderWithID()
	next.ctx, next.end = context.WithCancel(n.ctx)
	if old := n.leader.Swap(next); old != nil {
		old.end()
	}
	if next.ID != "" {
		n.counts.leaders.Add(1)
	}
}

// askLeader makes one attempt at a call, and gives it up if the leader changes. After a failure it
// waits a little, or until there is another leader.
func (n *Node) askLeader(kind frameKind, body []byte) (reply []byte, leader *leadership, err error) {
	if leader = n.leader.Load(); leader.ID == "" {
		err = notLeader("")
	} else {
		reply, err = n.ask(leader.ctx, leader.Server, kind, body)
	}
	if err != nil {
		n.failure.Store(&failure{err, time.Now()})
		sleep(leader.ctx, n.cfg.ElectionTimeout/20)
	}
	return reply, leader, err
}

func (n *Node) ask(ctx context.Context, to raft.Server, kind frameKind, body []byte) ([]byte, error) {
	if self := n.network.id(); to.ID == self {
		return n.lead(ctx, self, kind, body)
	}
	return n.network.call(ctx, to, kind, body)
}

type failure struct {
	err error
	at  time.Time
}

// interrupted returns the error for a call whose context has ended, with what has held the node up.
func (n *Node) interrupted(ctx context.Context) error {
	if f := n.failure.Load(); f != nil && time.Since(f.at) < 2*n.cfg.timeout(0) {
		return fmt.Errorf("winnowraft: %w; the last attempt: %s", ctx.Err(), f.err.Error())
	}
	return fmt.Errorf("winnowraft: %w", ctx.Err())
}

// lead answers a call that only the leader can, from this node or another.
func (n *Node) lead(ctx context.Context, from raft.ServerID, kind frameKind, body []byte) ([]byte, error) {
	leader := n.leader.Load()
	if leader.ID != n.network.id() {
		return nil, notLeader(leader.Address)
	}
	ctx, cancel := context.WithTimeout(ctx, n.cfg.timeout(int64(len(body))))
	defer cancel()
	defer context.AfterFunc(leader.ctx, cancel)()
	switch kind {
	case callPropose:
		return n.servePropose(ctx, body)
	case callRead:
		return n.serveRead(ctx, from, body)
	case callMembers:
		return n.serveMembers(ctx)
	case callJoin, callRemove, callTransfer:
		return nil, n.serveChange(ctx, kind, body)
	}
	return nil, refuse("a call of kind %d is not known", kind)
}

func (n *Node) servePropose(ctx context.Context, body []byte) ([]byte, error) {
	// An entry that cannot be decoded or applied would stop every node.
	p, err := decodeProposal(body)
	if err != nil || len(body) > MaxWriteSize+groupSize+entryOverhead {
		return nil, refusal("the proposal is malformed")
	} else if err := n.checkOperators(p); err != nil {
		return nil, err
	}
	r, err := n.commit(ctx, body)
	return r.outcomes, err
}

func (n *Node) checkOperators(p proposal) error {
	for _, r := range p.requests {
		for _, c := range r.checks {
			if c.kind == checkOperator && n.cfg.operator(c.keyspace) != string(c.tag) {
				return refuse("this node gives keyspace %q the merge operator %q, and the leader %q", c.keyspace, c.tag, n.cfg.operator(c.keyspace))
			}
		}
	}
	return nil
}

// commit appends an entry with the proposal, which may be nil, and waits until it has been applied here.
func (n *Node) commit(ctx context.Context, proposal []byte) (receipt, error) {
	return n.commitUnder(ctx, n.handingOver.RLocker(), proposal)
}

func (n *Node) commitUnder(ctx context.Context, lock sync.Locker, proposal []byte) (receipt, error) {
	ticket, done := n.machine.expect()
	defer n.machine.forget(ticket)
	lock.Lock()
	n.raft.Apply(encodeEntry(n.now(), ticket, proposal), n.cfg.timeout(0))
	lock.Unlock()
	select {
	case r := <-done:
		return r, nil
	case <-ctx.Done():
		return receipt{}, errors.New("the leader could not commit, and may have lost its majority")
	}
}
