package winnowraft

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/hashicorp/raft"
)

// A read is linearizable if the state has every entry that was committed when it began. The leader's
// commit index says which those are, if a majority has since shown that it knows no later term.
//
// Raft's VerifyLeader cannot show that: it counts non-voters, and replies to earlier heartbeats.

// A round is the reads that share one question to the leader. All began before it was asked.
type round struct {
	done chan struct{}
	ok   bool
}

type rounds struct {
	mu     sync.Mutex
	next   *round
	wanted chan struct{} // has room for one, and is sent to when next is set
}

func (r *rounds) join() *round {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.next == nil {
		r.next = &round{done: make(chan struct{})}
		r.wanted <- struct{}{}
	}
	return r.next
}

func (r *rounds) take() *round {
	r.mu.Lock()
	defer r.mu.Unlock()
	next := r.next
	r.next = nil
	return next
}

// barrier returns once this node's state has every write that was acknowledged before the call.
func (n *Node) barrier(ctx context.Context) error {
	for {
		if err := n.usable(ctx); err != nil {
			return err
		}
		r := n.rounds.join()
		select {
		case <-r.done:
			if r.ok {
				n.counts.reads.Add(1)
				return nil
			}
		case <-ctx.Done():
		case <-n.ctx.Done():
		}
	}
}

func (n *Node) runRounds() {
	for {
		select {
		case <-n.rounds.wanted:
		case <-n.ctx.Done():
			return
		}
		r := n.rounds.take()
		r.ok = n.catchUp() == nil
		close(r.done)
	}
}

func (n *Node) catchUp() error {
	reply, leader, err := n.askLeader(callRead, appendNumbers(nil, n.raft.CurrentTerm()))
	if err != nil {
		return err
	}
	d := decoder{rest: reply}
	index, term := d.number(), d.number()
	if err := d.finish(); err != nil {
		return err
	}
	if leader.ID != n.network.id() && n.raft.CommitIndex() < index && index <= n.raft.LastIndex() {
		// This is the message that the leader would send next, after a pause. If it fails, that one comes.
		_, _ = n.transport.deliverAppend(&raft.AppendEntriesRequest{
			RPCHeader: senderOf(leader.Server), Term: term, PrevLogEntry: index, PrevLogTerm: term, LeaderCommitIndex: index,
		})
	}
	return n.machine.await(n.ctx, index)
}

// serveRead returns the index that a read must wait for, and the term of that entry and of this leader.
// The body has the caller's term, which counts as its answer.
func (n *Node) serveRead(ctx context.Context, from raft.ServerID, body []byte) ([]byte, error) {
	d := decoder{rest: body}
	callerTerm := d.number()
	if err := d.finish(); err != nil {
		return nil, err
	}
	term := n.raft.CurrentTerm()
	if p, appliedTerm := n.machine.position(); appliedTerm != term || p.expiresBy(n.now()) {
		// A new leader does not know yet what is committed, and keys expire only by an entry.
		r, err := n.commit(ctx, nil)
		return appendNumbers(nil, r.index, r.term), err
	}
	index, leads := n.raft.CommitIndex(), n.raft.State() == raft.Leader
	voters := n.voters()
	if !leads || n.raft.CurrentTerm() != term || callerTerm > term {
		return nil, notLeader("")
	}
	majority, self := len(voters)/2+1, n.network.id()
	others := slices.DeleteFunc(slices.Clone(voters), func(s raft.Server) bool { return s.ID == self || s.ID == from })
	return appendNumbers(nil, index, term), n.confirm(ctx, term, others, majority-(len(voters)-len(others)))
}

// confirm returns once so many of the voters have said that they know no term after this one.
func (n *Node) confirm(ctx context.Context, term uint64, voters []raft.Server, needed int) error {
	if needed <= 0 {
		return nil
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	answers := make(chan bool, len(voters))
	for _, s := range voters {
		go func() { answers <- n.hasNoTermAfter(ctx, s, term) }()
	}
	for range voters {
		select {
		case yes := <-answers:
			if yes {
				needed--
			}
		case <-ctx.Done():
		}
		if needed == 0 {
			return nil
		}
	}
	return errors.New("the leader cannot reach a majority")
}

// hasNoTermAfter asks a peer one question at a time, so that they do not pile up before a slow one.
// A question that has been sent outlives ctx, which saves its connection.
func (n *Node) hasNoTermAfter(ctx context.Context, s raft.Server, term uint64) bool {
	turn := n.network.turn(s.ID)
	select {
	case turn <- struct{}{}:
		defer func() { <-turn }()
	case <-ctx.Done():
		return false
	}
	reply, err := n.network.call(n.ctx, s, callTerm, nil)
	d := decoder{rest: reply}
	return err == nil && d.number() <= term && d.finish() == nil
}
