package winnowraft

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/hashicorp/raft"
	"golang.org/x/sync/errgroup"

	"github.com/winnow/winnow"
)

func number(n int) []byte { return binary.BigEndian.AppendUint64(nil, uint64(n)) }

func TestAnyNodeWritesAndEveryNodeThenReadsIt(t *testing.T) {
	g := newGroup(t, 3, nil)
	for i := range 30 {
		g.put(g.peers[i%3], "k", strconv.Itoa(i))
		for _, p := range g.peers {
			g.want(p, "", fmt.Sprint("k=", i))
		}
	}
}

func TestEveryWriteInEveryKeyspace(t *testing.T) {
	g := newGroup(t, 3, nil)
	a, b := g.peers[0], g.peers[1]
	for _, name := range []string{"", "other"} {
		k, key := a.in(name), []byte("k")
		g.want(b, name)
		expect := func(want bool) func(bool, error) {
			return func(got bool, err error) {
				t.Helper()
				must(t, err)
				wantEqual(t, "the answer", got, want)
			}
		}
		expect(false)(k.CompareAndSwap(g.ctx, key, nil, []byte("0")))
		expect(true)(k.PutIfAbsent(g.ctx, key, []byte("1")))
		expect(false)(k.PutIfAbsent(g.ctx, key, []byte("2")))
		expect(false)(k.CompareAndSwap(g.ctx, key, []byte("2"), []byte("3")))
		expect(true)(k.CompareAndSwap(g.ctx, key, []byte("1"), []byte("4")))
		expect(true)(b.in(name).Has(g.ctx, key))
		for _, key := range []string{"", "a", "b", "c"} {
			must(t, k.Put(g.ctx, []byte(key), nil))
		}
		must(t, k.Delete(g.ctx, []byte("a")))
		must(t, k.DeleteRange(g.ctx, winnow.Range{Start: []byte("c"), End: key}))
		must(t, k.DeleteRange(g.ctx, winnow.Range{End: []byte{}}))
		g.want(b, name, "=", "b=", "k=4")
		values, err := b.in(name).GetMany(g.ctx, [][]byte{[]byte("a"), []byte("b"), key})
		if err != nil || values[0] != nil || values[1] == nil || string(values[2]) != "4" {
			t.Fatalf("got %q, %v", values, err)
		}
	}

	var batch Batch
	batch.DeleteRange(winnow.Range{})
	batch.In(a.in("other")).Delete([]byte("b"))
	batch.In(a.in("sums")).Merge([]byte("n"), number(2))
	must(t, a.Write(g.ctx, &batch))
	must(t, b.in("sums").Merge(g.ctx, []byte("n"), number(3)))
	g.want(b, "")
	g.want(b, "other", "=", "k=4")
	g.want(a, "sums", "n="+string(number(5)))

	must(t, a.DropKeyspace(g.ctx, "other"))
	if names, err := b.Keyspaces(g.ctx); err != nil || !slices.Equal(names, []string{"sums"}) {
		t.Fatalf("got keyspaces %q, %v", names, err)
	}
	must(t, b.in("other").Put(g.ctx, []byte("new"), nil))
	g.want(a, "other", "new=")
}

func TestCodeForAPlainStoreGetsTheSameAnswers(t *testing.T) {
	g := newGroup(t, 1, func(c *Config) { c.Options.Merge = winnow.Concat() })
	use := func(s winnow.ReadWriter) (answers []string) {
		note := func(results ...any) { answers = append(answers, fmt.Sprint(results...)) }
		a, b, c := []byte("a"), []byte("b"), []byte("c")
		note(s.DeleteRange(winnow.Range{}), s.Put(c, c), s.Delete(c))
		note(s.CompareAndSwap(a, nil, a))
		note(s.PutIfAbsent(a, a, winnow.WithExpiry(time.Unix(1<<33, 0))))
		note(s.PutIfAbsent(a, b))
		note(s.CompareAndSwap(a, b, c))
		note(s.CompareAndSwap(a, a, b, winnow.KeepTTL()))
		note(s.Merge(b, a), s.Merge(b, b), s.Put(c, c, winnow.WithTTL(0)))
		note(s.Get(c))
		note(s.Has(b))
		note(s.GetWithExpiry(a))
		note(s.GetMany([][]byte{a, b, c}))
		return append(answers, lines(t, s.Scan(winnow.Range{}, winnow.Reverse()))...)
	}
	want := fmt.Sprint(use(openDB(t, "", &winnow.Options{InMemory: true, Merge: winnow.Concat()})))
	wantEqual(t, "a node's answers", fmt.Sprint(use(g.peers[0].WithContext(g.ctx))), want)
	must(t, g.peers[0].Update(g.ctx, func(txn *Txn) error {
		wantEqual(t, "a transaction's answers", fmt.Sprint(use(txn)), want)
		return nil
	}))
}

func increment(txn *Txn, key string, by int) error {
	value, err := txn.Get([]byte(key))
	if err != nil && !errors.Is(err, winnow.ErrNotFound) {
		return err
	}
	n, _ := strconv.Atoi(string(value))
	return txn.Put([]byte(key), []byte(strconv.Itoa(n+by)))
}

func TestConcurrentIncrementsAllCount(t *testing.T) {
	g := newGroup(t, 3, nil)
	var callers errgroup.Group
	for i := range 200 {
		p := g.peers[i%3]
		other := p.in("other")
		callers.Go(func() error {
			return p.Update(g.ctx, func(txn *Txn) error {
				return errors.Join(increment(txn, "n", 1), increment(txn.In(other), "n", -1))
			})
		})
	}
	must(t, callers.Wait())
	g.want(g.peers[0], "", "n=200")
	g.want(g.peers[1], "other", "n=-200")
}

func TestATransactionConflictsOnlyOverWhatItRead(t *testing.T) {
	g := newGroup(t, 1, nil)
	p := g.peers[0]
	first := func(opts ...winnow.IterOption) func(*Txn) {
		return func(txn *Txn) {
			for range txn.Scan(winnow.Range{}, opts...) {
				break
			}
		}
	}
	for _, c := range []struct {
		name  string
		read  func(*Txn)
		write string
		runs  int
	}{
		{"the key", func(txn *Txn) { _, _ = txn.Get([]byte("c")) }, "c", 2},
		{"an absent key", func(txn *Txn) { _, _ = txn.Has([]byte("d")) }, "d", 2},
		{"another key", func(txn *Txn) { _, _ = txn.Get([]byte("c")) }, "e", 1},
		{"before a scan's stop", first(), "b", 2},
		{"after a scan's stop", first(), "d", 1},
		{"before a reverse scan's stop", first(winnow.Reverse(), winnow.KeysOnly()), "f", 2},
		{"after a reverse scan's stop", first(winnow.Reverse()), "d", 1},
	} {
		must(t, p.DeleteRange(g.ctx, winnow.Range{}))
		g.put(p, "c", "old")
		g.put(p, "e", "old")
		runs := 0
		must(t, p.Update(g.ctx, func(txn *Txn) error {
			c.read(txn)
			if runs++; runs == 1 {
				g.put(p, c.write, "new")
			}
			return txn.Put([]byte("out"), nil)
		}))
		wantEqual(t, "runs after a write to "+c.name, runs, c.runs)
	}
}

func TestARetryAfterALostReplyIsAppliedOnce(t *testing.T) {
	g := newGroup(t, 3, nil)
	sent := 0
	for lost := false; !lost; sent++ { // the follower may have become the leader
		_, followers := g.roles(g.peers[0])
		p := followers[0]
		p.mute.Store(3)
		must(t, p.in("sums").Merge(g.ctx, []byte("n"), number(1)))
		lost = p.mute.Swap(3) < 0
		if stored, err := p.PutIfAbsent(g.ctx, number(sent), nil); err != nil || !stored {
			t.Fatalf("the retry got %v, %v, and not the first answer", stored, err)
		}
	}
	g.want(g.peers[0], "sums", "n="+string(number(sent)))
}

func TestALargeWriteWhoseReplyIsLostIsNotSentAgain(t *testing.T) {
	g := newGroup(t, 2, steady)
	_, followers := g.roles(g.peers[0])
	p := followers[0]
	p.mute.Store(1000)
	if stored, err := p.PutIfAbsent(g.ctx, []byte("k"), make([]byte, 2*groupSize)); err != nil || !stored {
		t.Fatalf("got %v, %v", stored, err)
	}
}

func TestAFollowerAnswersHeartbeatsWhileItStoresAnEntry(t *testing.T) {
	g := newGroup(t, 2, steady)
	leader, followers := g.roles(g.peers[0])
	busy := followers[0]
	busy.log.mu.Lock()
	defer busy.log.mu.Unlock()
	go leader.Put(g.ctx, []byte("k"), nil) //nolint:errcheck // it only gives the follower an entry
	eventually(t, func() error {
		if busy.health.log.began.Load() == nil {
			return errors.New("the entry has not arrived")
		}
		return nil
	})
	var resp raft.AppendEntriesResponse
	req := raft.AppendEntriesRequest{RPCHeader: senderOf(leader.leader.Load().Server), Term: busy.Stats().Term}
	must(t, leader.transport.AppendEntries(busy.network.id(), busy.transport.LocalAddr(), &req, &resp))
	wantEqual(t, "success", resp.Success, true)
}

func TestWritesUnderWayOutliveTheirLeaderAndAreAppliedOnce(t *testing.T) {
	g := newGroup(t, 3, nil)
	leader, followers := g.roles(g.peers[0])
	var callers errgroup.Group
	for i := range 8 {
		sums := followers[i%2].in("sums")
		callers.Go(func() (err error) {
			for j := 0; j < 25 && err == nil; j++ {
				if i == 0 && j == 10 {
					leader.cut.Store(true)
				}
				err = sums.Merge(g.ctx, []byte("n"), number(1))
			}
			return err
		})
	}
	must(t, callers.Wait())
	leader.cut.Store(false)
	g.want(leader, "sums", "n="+string(number(200)))
}

func TestALeaderThatIsCutOffGivesOnlyLocalReads(t *testing.T) {
	g := newGroup(t, 3, nil)
	leader, followers := g.roles(g.peers[0])
	g.put(leader, "k", "old")
	g.want(leader, "", "k=old")
	leader.cut.Store(true)
	_, err := leader.Get(g.briefly(), []byte("k"))
	wantError(t, err, context.DeadlineExceeded)
	g.put(followers[0], "k", "new")
	value, err := leader.Local().Get([]byte("k"))
	must(t, err)
	wantEqual(t, "the local value", string(value), "old")
	leader.cut.Store(false)
	g.want(leader, "", "k=new")
}

func TestBadWritesAreRefusedAndHarmNothing(t *testing.T) {
	g := newGroup(t, 3, nil)
	p, key := g.peers[0], []byte("k")
	wantError(t, p.Put(g.ctx, make([]byte, winnow.MaxKeySize+1), nil), winnow.ErrTooLarge)
	wantError(t, p.Put(g.ctx, key, make([]byte, MaxWriteSize)), winnow.ErrTooLarge)
	wantError(t, p.Merge(g.ctx, key, number(1)), winnow.ErrMerge)
	var b Batch
	b.Put(key, nil)
	b.In(p.in("sums")).Merge(key, []byte("no number"))
	wantError(t, p.Write(g.ctx, &b), winnow.ErrMerge)
	own := errors.New("the caller's")
	wantError(t, p.Update(g.ctx, func(txn *Txn) error { return errors.Join(txn.Put(key, nil), own) }), own)
	_, err := p.Keyspace(reservedKeyspace)
	wantText(t, err, "reserved")
	wantText(t, p.DropKeyspace(g.ctx, ""), "default keyspace")
	for _, p := range g.peers {
		g.want(p, "")
		must(t, p.Health())
	}
	p.close()
	wantError(t, p.Put(g.ctx, key, nil), winnow.ErrClosed)
	_, err = p.Local().Get(key)
	wantError(t, err, winnow.ErrClosed)
	wantEqual(t, "writes", p.Stats().Writes, 1)
}

func TestTheLargestWriteIsReplicated(t *testing.T) {
	if testing.Short() {
		t.Skip("it copies 16 MiB many times")
	}
	g := newGroup(t, 2, func(c *Config) { c.ElectionTimeout, c.Options.MemoryBudget = 10*time.Second, 0 })
	_, followers := g.roles(g.peers[0])
	value := bytes.Repeat([]byte("large"), (MaxWriteSize-32)/5)
	must(t, followers[0].Put(g.ctx, []byte("k"), value))
	for _, p := range g.peers {
		if got, err := p.Get(g.ctx, []byte("k")); err != nil || !bytes.Equal(got, value) {
			t.Fatalf("got %d bytes, %v", len(got), err)
		}
	}
}

// In the log its entry would stop every other node, and for good if they have recorded their own operator.
func TestAMergeUnderAnotherOperatorThanTheLeadersIsRefused(t *testing.T) {
	g := newGroup(t, 2, steady)
	leader, followers := g.roles(g.peers[0])
	odd := followers[0]
	odd.close()
	odd.config.Keyspace = func(string) *winnow.KeyspaceOptions { return &winnow.KeyspaceOptions{Merge: winnow.Concat()} }
	g.want(odd.open(), "")
	refused := make(chan error, 1)
	go func() { refused <- odd.in("sums").Merge(g.ctx, []byte("n"), []byte("text")) }()
	eventually(t, func() error {
		must(t, leader.Health())
		if len(refused) == 0 {
			return errors.New("the merge has no answer")
		}
		return nil
	})
	wantText(t, <-refused, "merge operator")
	g.put(odd, "k", "1")
	g.want(leader, "sums")
}

// Any error but the context's promises that the write was never applied.
func TestARefusalAfterALostReplyIsNotReportedAsAFailure(t *testing.T) {
	g := newGroup(t, 1, nil)
	leader, follower, stranger := g.peers[0], g.add(), startGroup(t, 1, nil).peers[0]
	g.known.Store(stranger.config.Addr, stranger)
	follower.config.ElectionTimeout = 4 * time.Second
	dial := follower.config.Dial
	follower.config.Dial = func(ctx context.Context, addr string) (net.Conn, error) {
		if follower.mute.Load() == 1 && follower.Stats().Retries > 0 && stranger.Stats().Refused == 0 {
			addr = stranger.config.Addr // as if a node of another cluster had taken the address
		}
		return dial(ctx, addr)
	}
	must(t, follower.open().Join(g.ctx, leader.config.Addr))
	g.want(follower, "")
	follower.mute.Store(2)
	must(t, follower.in("sums").Merge(g.ctx, []byte("n"), number(1)))
	g.want(leader, "sums", "n="+string(number(1)))
}
