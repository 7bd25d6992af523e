package winnowraft

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/hashicorp/raft"

	"github.com/winnow/winnow"
)

// Member is a node as the leader sees it.
type Member struct {
	Addr   string
	Leader bool
	Voter  bool   // false while it joins
	Lag    uint64 // committed entries that it had not applied when it last answered
	// Reachable is whether it has answered the leader within two election timeouts.
	Reachable bool

	id raft.ServerID
}

// Members asks the leader for the members of the cluster.
func (n *Node) Members(ctx context.Context) ([]Member, error) {
	reply, err := n.insist(ctx, "", callMembers, nil)
	if err != nil {
		return nil, err
	}
	return decodeMembers(reply)
}

func (n *Node) serveMembers(ctx context.Context) ([]byte, error) {
	if _, err := n.serveRead(ctx, "", appendNumbers(nil, 0)); err != nil { // a former leader would be out of date
		return nil, err
	}
	var reply []byte
	for _, s := range members(n.raft) {
		r, recent := n.network.report(s.ID)
		reply = appendFlag(appendFlag(appendText(reply, s.Address), s.ID == n.network.id()), s.Suffrage == raft.Voter)
		reply = appendText(appendFlag(appendNumbers(reply, max(n.raft.CommitIndex(), r.applied)-r.applied), recent), s.ID)
	}
	return reply, nil
}

func decodeMembers(reply []byte) (all []Member, _ error) {
	d := decoder{rest: reply}
	for len(d.rest) > 0 {
		all = append(all, Member{d.text(), d.flag(), d.flag(), d.number(), d.flag(), raft.ServerID(d.text())})
	}
	return all, d.err
}

// Join makes this node a member of the cluster of the node at addr. It returns once this one has
// caught up and has a vote. It takes the place of any other member with the same [Config.Addr].
//
// It may be called again, at every start say. If this node's address has changed, that tells the cluster.
func (n *Node) Join(ctx context.Context, addr string) error {
	if err := n.cfg.checkAddr(addr); err != nil {
		return fmt.Errorf("winnowraft: Join: %w", err)
	}
	if err := n.learnCluster(ctx, addr); err != nil {
		return err
	}
	_, err := n.insist(ctx, addr, callJoin, encodeServer(n.network.id(), n.cfg.Addr))
	return err
}

func (n *Node) learnCluster(ctx context.Context, addr string) error {
	ctx, cancel := n.bound(ctx)
	defer cancel()
	for n.network.self.Load().cluster == "" {
		if addr == n.cfg.Addr {
			return errors.New("winnowraft: a node cannot join itself; to begin a cluster, open a new directory with Config.Peers")
		}
		l, peer, err := n.network.dial(ctx, raft.Server{Address: raft.ServerAddress(addr)})
		if err == nil {
			l.raw.Close()
			return n.enter(peer.cluster)
		} else if err := n.pauseAfter(ctx, err); err != nil {
			return err
		}
	}
	return nil
}

func (n *Node) enter(cluster string) error {
	n.joining.Lock()
	defer n.joining.Unlock()
	self := *n.network.self.Load()
	if self.cluster != "" {
		return nil
	}
	self.cluster = cluster
	if err := n.log.Set([]byte(identityKey), self.encode()); err != nil {
		return err
	}
	n.network.self.Store(&self)
	return nil
}

// Leave takes this node out of its cluster. Close it afterwards: it gets no more writes.
func (n *Node) Leave(ctx context.Context) error {
	_, err := n.insist(ctx, "", callRemove, encodeServer(n.network.id(), ""))
	return err
}

// Remove takes the node at addr out of the cluster, whether it is running or not. It returns
// [winnow.ErrNotFound] if that is no member, and refuses if those that remain would lack a majority.
func (n *Node) Remove(ctx context.Context, addr string) error {
	all, err := n.Members(ctx)
	if err != nil {
		return err
	}
	i := slices.IndexFunc(all, func(m Member) bool { return m.Addr == addr })
	if i < 0 {
		return fmt.Errorf("winnowraft: no member has the address %s: %w", addr, winnow.ErrNotFound)
	}
	_, err = n.insist(ctx, "", callRemove, encodeServer(all[i].id, ""))
	return err
}

// TransferLeadership makes the member at addr the leader. With an empty addr it makes sure that
// this node is not. Writes wait meanwhile.
func (n *Node) TransferLeadership(ctx context.Context, addr string) error {
	_, err := n.insist(ctx, "", callTransfer, encodeServer(n.network.id(), addr))
	return err
}

func encodeServer(id raft.ServerID, addr string) []byte { return appendText(appendText(nil, id), addr) }

// insist repeats a call until the leader answers or refuses it. A node that is joining or has left
// hears from no leader, so it asks the node at first, or each member in turn, and goes where they say.
func (n *Node) insist(ctx context.Context, first string, kind frameKind, body []byte) ([]byte, error) {
	ctx, cancel := n.bound(ctx)
	defer cancel()
	if n.network.self.Load().cluster == "" {
		return nil, errors.New("winnowraft: the node is in no cluster: call Join, or open a new directory with Config.Peers")
	}
	for attempt, hint := 0, first; ; attempt++ {
		if err := n.usable(ctx); err != nil {
			return nil, err
		}
		to := n.leader.Load().Server
		if all := members(n.raft); hint != "" {
			to = raft.Server{Address: raft.ServerAddress(hint)}
		} else if to.ID == "" && first != "" && (attempt%2 == 0 || len(all) == 0) {
			to.Address = raft.ServerAddress(first)
		} else if to.ID == "" && len(all) > 0 {
			to = all[attempt/2%len(all)]
		}
		reply, err := n.ask(ctx, to, kind, body)
		if err == nil {
			return reply, nil
		} else if err := n.pauseAfter(ctx, err); err != nil {
			return nil, err
		}
		leader, _ := errors.AsType[notLeader](err)
		hint = string(leader)
	}
}

// bound returns a context that also ends when the node closes.
func (n *Node) bound(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(ctx)
	stop := context.AfterFunc(n.ctx, cancel)
	return ctx, func() {
		stop()
		cancel()
	}
}

// pauseAfter waits after an attempt that failed, and returns an error if there is to be no other.
func (n *Node) pauseAfter(ctx context.Context, err error) error {
	if _, refused := errors.AsType[refusal](err); refused {
		return fmt.Errorf("winnowraft: %w", err)
	} else if ctx.Err() == nil {
		n.failure.Store(&failure{err, time.Now()})
	}
	sleep(ctx, n.cfg.ElectionTimeout/20)
	return n.usable(ctx)
}
