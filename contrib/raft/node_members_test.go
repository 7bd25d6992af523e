package winnowraft

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/winnow/winnow"
)

func (g *group) wantVoters(want ...*peer) {
	g.t.Helper()
	all, err := want[0].Members(g.ctx)
	must(g.t, err)
	for _, p := range want {
		if len(all) != len(want) || !slices.ContainsFunc(all, func(m Member) bool { return m.Voter && m.Addr == p.config.Addr }) {
			g.t.Fatalf("the members are %v, want %d with %s", all, len(want), p.config.Addr)
		}
	}
}

// mustRemove asks again while a busy machine makes the members that would remain seem unreachable.
func mustRemove(t *testing.T, remove func() error) {
	t.Helper()
	eventually(t, func() error {
		err := remove()
		if !strings.Contains(fmt.Sprint(err), "too few") {
			must(t, err)
		}
		return err
	})
}

func TestJoinAndLeave(t *testing.T) {
	g := newGroup(t, 1, nil)
	a, b, c := g.peers[0], g.add().open(), g.add().open()
	g.put(a, "k", "1")
	wantText(t, a.Leave(g.ctx), "last member")
	wantText(t, b.Leave(g.ctx), "no cluster")
	must(t, b.Join(g.ctx, a.config.Addr))
	for range 2 {
		must(t, c.Join(g.ctx, b.config.Addr))
	}
	g.wantVoters(a, b, c)
	g.want(c, "", "k=1")
	mustRemove(t, func() error { return a.Leave(g.ctx) }) // as the leader
	a.close()
	g.wantVoters(b, c)
	leader, followers := g.roles(b)
	mustRemove(t, func() error { return followers[0].Leave(g.ctx) })
	followers[0].close()
	g.put(leader, "k", "2")
	g.wantVoters(leader)
}

func TestADeadNodeLagsAndIsReplaced(t *testing.T) {
	g := newGroup(t, 3, nil)
	a, b, dead := g.peers[0], g.peers[1], g.peers[2]
	g.want(dead, "")
	dead.close()
	g.put(a, "k", "1")
	eventually(t, func() error {
		all, err := a.Members(g.ctx)
		for _, m := range all {
			if isDead := m.Addr == dead.config.Addr; isDead == m.Reachable || isDead == (m.Lag == 0) {
				return fmt.Errorf("the members are %v", all)
			}
		}
		return err
	})
	wantText(t, a.Remove(g.ctx, b.config.Addr), "majority")
	mustRemove(t, func() error { return a.Remove(g.ctx, dead.config.Addr) })
	wantError(t, a.Remove(g.ctx, dead.config.Addr), winnow.ErrNotFound)
	c := g.add().open()
	must(t, c.Join(g.ctx, b.config.Addr))
	a.close()
	g.wantVoters(c, b, a)
	g.want(c, "", "k=1")
}

// With its old id it could vote twice in a term, or help to elect a node that lacks a write.
func TestANodeThatLostItsDiskMustJoinAnew(t *testing.T) {
	g := newGroup(t, 3, nil)
	a, b, lost := g.peers[0], g.peers[1], g.peers[2]
	must(t, lost.TransferLeadership(g.ctx, lost.config.Addr))
	g.put(lost, "k", "1")
	g.want(a, "", "k=1")
	g.want(b, "", "k=1")
	lost.close()
	lost.config.Dir = t.TempDir()
	lost.open()
	eventually(t, func() error {
		if err := lost.Health(); !errors.Is(err, errLost) {
			return fmt.Errorf("its health is %w", err)
		}
		return nil
	})
	lost.close()
	lost.config.Dir, lost.config.Peers = t.TempDir(), nil
	lost.open()
	mustRemove(t, func() error { return lost.Join(g.ctx, a.config.Addr) })
	g.wantVoters(a, b, lost)
	g.want(lost, "", "k=1")
}

func TestLeadershipIsHandedOver(t *testing.T) {
	g := newGroup(t, 3, func(c *Config) { c.ElectionTimeout = 4 * time.Second })
	for _, to := range g.peers {
		must(t, g.peers[0].TransferLeadership(g.ctx, to.config.Addr))
		leader, _ := g.roles(to)
		wantEqual(t, "the leader", leader.config.Addr, to.config.Addr)
	}
	last := g.peers[2]
	must(t, last.TransferLeadership(g.ctx, ""))
	if leader, _ := g.roles(last); leader == last {
		t.Fatal("it still leads")
	}
	wantText(t, last.TransferLeadership(g.ctx, g.add().config.Addr), "no member")
}

func TestRecoverFromALostMajority(t *testing.T) {
	g := newGroup(t, 3, nil)
	a, b, c := g.peers[0], g.peers[1], g.peers[2]
	g.put(a, "k", "1")
	g.want(a, "", "k=1")
	b.close()
	c.close()
	_, err := a.Get(g.briefly(), []byte("k"))
	wantError(t, err, context.DeadlineExceeded)
	wantError(t, Recover(g.ctx, a.config), winnow.ErrLocked)
	a.close()
	must(t, Recover(g.ctx, a.config))
	g.put(a.open(), "l", "2")

	wantText(t, b.open().Join(g.ctx, a.config.Addr), "another cluster")
	b.close()
	b.config.Dir, b.config.Peers = t.TempDir(), nil
	must(t, b.open().Join(g.ctx, a.config.Addr))
	g.wantVoters(a, b)
	g.want(b, "", "k=1", "l=2")
}

// Followers have no business with each other. If they had never met, one that lost its disk could
// elect the other, which may lack a write that only the leader and the lost disk had.
func TestFollowersKnowEachOthersDirectories(t *testing.T) {
	g := newGroup(t, 0, nil)
	a, b, c := g.add(), g.add(), g.add()
	for _, p := range g.peers {
		p.config.Peers = []string{a.config.Addr, b.config.Addr, c.config.Addr}
	}
	b.config.ElectionTimeout, c.config.ElectionTimeout = time.Minute, time.Minute // they ask for no vote
	a.open()
	b.open()
	g.want(c.open(), "")
	eventually(t, func() error {
		if known, err := c.log.lookup(peerKeyPrefix + b.config.Addr); known == nil {
			return errors.Join(err, errors.New("the followers have not met"))
		}
		return nil
	})
	a.close()
	b.close()
	b.config.Dir = t.TempDir()
	b.open()
	eventually(t, func() error {
		if err := b.Health(); !errors.Is(err, errLost) {
			return fmt.Errorf("its health is %w", err)
		}
		return nil
	})
}

func TestConnectionsToAFormerMemberAreClosed(t *testing.T) {
	g := newGroup(t, 2, nil)
	stays, leaves := g.peers[0], g.peers[1]
	must(t, stays.TransferLeadership(g.ctx, stays.config.Addr))
	mustRemove(t, func() error { return leaves.Leave(g.ctx) })
	eventually(t, func() error {
		stays.network.mu.Lock()
		defer stays.network.mu.Unlock()
		if len(stays.network.idle) > 0 {
			return fmt.Errorf("it keeps %v", stays.network.idle)
		}
		return nil
	})
}
