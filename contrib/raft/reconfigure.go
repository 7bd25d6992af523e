package winnowraft

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/hashicorp/raft"
)

// serveChange takes one step towards a change of members or leader. It returns nil only if there is
// nothing left to do, and that is committed. Otherwise the caller asks again, so every step may be repeated.
func (n *Node) serveChange(ctx context.Context, kind frameKind, body []byte) error {
	d := decoder{rest: body}
	s := raft.Server{ID: raft.ServerID(d.text()), Address: raft.ServerAddress(d.text())}
	if err := d.finish(); err != nil || s.ID == "" {
		return refusal("the call is malformed")
	}
	if !n.changing.TryLock() {
		return errors.New("another change of members or leader is under way")
	}
	defer n.changing.Unlock()
	// The members that Raft gives are then committed, and this node has just led.
	before := members(n.raft)
	r, err := n.commit(ctx, nil)
	if err != nil {
		return err
	} else if !slices.Equal(before, members(n.raft)) {
		return errChanging
	}
	switch kind {
	case callJoin:
		return n.add(ctx, s, r.index)
	case callRemove:
		return n.remove(ctx, s.ID)
	}
	if self := n.network.id(); string(s.Address) == n.cfg.Addr || s.Address == "" && s.ID != self {
		return nil
	}
	return n.handOver(ctx, s.Address)
}

var errChanging = errors.New("the members are being changed")

// add gives a server a vote only once it has applied the entry at index, so that it never holds up a majority.
func (n *Node) add(ctx context.Context, s raft.Server, index uint64) error {
	if err := n.cfg.checkAddr(string(s.Address)); err != nil {
		return refusal(err.Error())
	}
	all := members(n.raft)
	at := slices.IndexFunc(all, func(m raft.Server) bool { return m.Address == s.Address })
	if at < 0 || all[at].ID != s.ID {
		// No member is added, moved or replaced on the word of a node that is not at that address.
		if _, err := n.network.call(ctx, s, callTerm, nil); err != nil {
			return fmt.Errorf("the leader cannot reach %w", err)
		}
	}
	switch {
	case at < 0:
		n.raft.AddNonvoter(s.ID, s.Address, 0, n.cfg.timeout(0)) // a voter that has moved keeps its vote
	case all[at].ID != s.ID:
		if err := n.remove(ctx, all[at].ID); err != nil {
			return err
		}
	case all[at].Suffrage == raft.Voter:
		return nil
	case !n.awaitApplied(ctx, s.ID, index):
		return errors.New("the node is catching up")
	default:
		n.raft.AddVoter(s.ID, s.Address, 0, n.cfg.timeout(0))
	}
	return errChanging
}

func (n *Node) remove(ctx context.Context, id raft.ServerID) error {
	if !slices.ContainsFunc(members(n.raft), func(s raft.Server) bool { return s.ID == id }) {
		return nil
	}
	rest := slices.DeleteFunc(n.voters(), func(s raft.Server) bool { return s.ID == id })
	if len(rest) == 0 {
		return refusal("the last member cannot be removed")
	}
	others := slices.DeleteFunc(slices.Clone(rest), func(s raft.Server) bool { return s.ID == n.network.id() })
	asking, cancel := context.WithTimeout(ctx, n.cfg.timeout(0)/2)
	defer cancel()
	if n.confirm(asking, n.raft.CurrentTerm(), others, len(rest)/2+1-(len(rest)-len(others))) != nil {
		if ctx.Err() != nil {
			return ctx.Err()
		}
		return refuse("too few of the %d members that would remain can be reached to make a majority", len(rest))
	}
	if id == n.network.id() {
		return n.handOver(ctx, "")
	}
	n.raft.RemoveServer(id, 0, n.cfg.timeout(0))
	return errChanging
}

// awaitApplied reports whether a peer applies the entry at index within an election timeout.
func (n *Node) awaitApplied(ctx context.Context, id raft.ServerID, index uint64) bool {
	ctx, cancel := context.WithTimeout(ctx, n.cfg.ElectionTimeout)
	defer cancel()
	for {
		if r, _ := n.network.report(id); r.applied >= index {
			return true
		} else if !sleep(ctx, time.Millisecond) {
			return false
		}
	}
}

// handOver has another voter call an election that it will win: the one at addr or, if that is empty,
// the furthest on. It always returns an error, since only the next leader can tell that it worked.
//
// Raft's own transfer can wait for ever for a peer that is slow, and refuses every write meanwhile.
func (n *Node) handOver(ctx context.Context, addr raft.ServerAddress) error {
	var to raft.Server
	var furthest uint64
	for _, s := range n.voters() {
		if r, _ := n.network.report(s.ID); s.ID != n.network.id() && (s.Address == addr || addr == "" && r.applied >= furthest) {
			to, furthest = s, r.applied
		}
	}
	if to.ID == "" && addr == "" {
		return refusal("there is no other member to lead")
	} else if to.ID == "" {
		return refuse("no member with a vote has the address %s", addr)
	}
	behind := fmt.Errorf("%s is behind, or cannot be reached", to.Address)
	if !n.awaitApplied(ctx, to.ID, n.machine.applied()) {
		return behind
	}
	n.handingOver.Lock()
	defer n.handingOver.Unlock()
	r, err := n.commitUnder(ctx, new(sync.Mutex), nil)
	if err != nil {
		return err
	} else if !n.awaitApplied(ctx, to.ID, r.index) {
		return behind
	}
	if _, err := n.network.call(ctx, to, callCampaign, appendNumbers(nil, r.term)); err != nil {
		return err
	}
	sleep(ctx, n.cfg.ElectionTimeout) // ctx ends with the leadership
	return notLeader(to.Address)
}
