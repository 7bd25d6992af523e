package winnowraft

import (
	"errors"
	"math"
	"testing"
	"time"

	"github.com/winnow/winnow"
)

func TestALeaseOutlastsOneWrongClockAndEndsOnAllNodesAtOnce(t *testing.T) {
	g := newGroup(t, 3, nil)
	leader, followers := g.roles(g.peers[0])
	key := []byte("lease")
	g.put(followers[0], "lease", "first", winnow.WithTTL(time.Hour))
	_, expiry, err := leader.GetWithExpiry(g.ctx, key)
	must(t, err)

	leader.skew.Store(int64(3 * time.Hour))
	for _, p := range g.peers {
		if stored, err := p.PutIfAbsent(g.ctx, key, []byte("second")); stored || err != nil {
			t.Fatalf("the lease got a second holder: %v, %v", stored, err)
		}
		g.put(p, "lease", "first", winnow.KeepTTL())
		if _, got, err := p.GetWithExpiry(g.ctx, key); err != nil || !got.Equal(expiry) {
			t.Fatalf("got expiry %v, %v, want %v", got, err, expiry)
		}
	}

	followers[0].skew.Store(int64(3 * time.Hour))
	followers[1].skew.Store(int64(-3 * time.Hour))
	eventually(t, func() error { // with no write and no read to move the time
		if found, err := followers[1].Local().Has(key); found || err != nil {
			return errors.Join(err, errors.New("the lease has not ended"))
		}
		return nil
	})
	for _, p := range g.peers {
		p.skew.Store(0)
	}
	for _, p := range g.peers {
		p.close()
		g.want(p.open(), "")
	}
}

func TestPutOptionsAreSentAsTheyWereGiven(t *testing.T) {
	at := time.UnixMilli(1234567)
	for _, c := range []struct {
		opts []winnow.PutOption
		want expiry
	}{
		{nil, expiry{}},
		{[]winnow.PutOption{winnow.WithTTL(math.MaxInt64)}, expiry{expiresAfter, math.MaxInt64 / 1_000_000}},
		{[]winnow.PutOption{winnow.WithExpiry(time.Time{})}, expiry{}},
		{[]winnow.PutOption{winnow.WithExpiry(at), {}}, expiry{expiresAtTime, 1234567}},
		{[]winnow.PutOption{winnow.KeepTTL(), winnow.WithTTL(time.Minute)}, expiry{expiresAfter, 60000}},
		{[]winnow.PutOption{winnow.WithTTL(1)}, expiry{expiresAfter, 1}},
		{[]winnow.PutOption{winnow.KeepTTL()}, expiry{kind: expiresAsBefore}},
	} {
		wantEqual(t, "the expiry", expiryOf(c.opts), c.want)
	}
	if e := expiryOf([]winnow.PutOption{winnow.WithTTL(0)}); e.kind != expiresAtTime || e.millis > 0 {
		t.Fatalf("a TTL of 0 is sent as %v", e)
	}
}

func TestATransactionDoesNotCommitOnALeaseThatEndedWhileItRan(t *testing.T) {
	g := newGroup(t, 1, nil)
	p := g.peers[0]
	g.put(p, "lease", "held", winnow.WithTTL(time.Hour))
	err := p.Update(g.ctx, func(txn *Txn) error {
		if _, err := txn.Get([]byte("lease")); err != nil {
			return err
		}
		p.skew.Store(int64(2 * time.Hour))
		g.want(p, "")
		return txn.Put([]byte("guarded"), nil)
	})
	wantError(t, err, winnow.ErrNotFound)
	g.want(p, "")
}
