package winnowraft

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/hashicorp/raft"

	"github.com/winnow/winnow"
)

var farOff = time.Date(3000, 1, 1, 0, 0, 0, 0, time.UTC)

// A workload writes new keys from several goroutines, and notes those that were acknowledged.
type workload struct {
	writers sync.WaitGroup
	done    atomic.Bool

	mu    sync.Mutex
	acked []string
}

func valueOf(key string) string { return strings.Repeat(key, 40) }

func startWorkload(c *cluster) *workload {
	w := new(workload)
	for writer := range 8 {
		w.writers.Go(func() {
			for i := 0; !w.done.Load(); i++ {
				key := fmt.Sprint(writer, "/", i)
				b := putBatch(key, valueOf(key), winnow.WithExpiry(farOff))
				if i%16 == 0 {
					b.Put([]byte(key), []byte(valueOf(key)), winnow.KeepTTL())
				}
				if _, err := c.write(b); err != nil {
					time.Sleep(10 * time.Millisecond)
					continue
				}
				w.mu.Lock()
				w.acked = append(w.acked, key)
				w.mu.Unlock()
			}
		})
	}
	c.t.Cleanup(w.stop)
	return w
}

func (w *workload) stop() {
	w.done.Store(true)
	w.writers.Wait()
}

func (w *workload) count() int {
	w.mu.Lock()
	defer w.mu.Unlock()
	return len(w.acked)
}

// await waits for more writes to be acknowledged.
func (w *workload) await(t *testing.T, more int) {
	t.Helper()
	want := w.count() + more
	eventually(t, func() error {
		if got := w.count(); got < want {
			return fmt.Errorf("%d of %d writes are acknowledged", got, want)
		}
		return nil
	})
}

func TestNoAcknowledgedWriteIsLostWithTheLeader(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 3)
	w := startWorkload(c)
	w.await(t, 200)
	old := c.mustWrite(putBatch("deleted while it is away", ""))
	c.stop(old)
	reached := old.raft.LastIndex()

	var b winnow.Batch
	b.Delete([]byte("deleted while it is away"))
	c.mustWrite(&b)
	w.await(t, 200)
	for _, n := range c.running() {
		eventually(t, func() error { // until its log no longer has what the old leader lacks
			err := n.raft.Snapshot().Error()
			if first, _ := n.logs.FirstIndex(); first <= reached+1 {
				return fmt.Errorf("node %d still has entry %d after a snapshot: %w", n.slot, first, err)
			}
			return nil
		})
	}

	back := c.start(old.slot)
	c.settle()
	w.await(t, 100)
	w.stop()
	c.settle()

	if back.restores.Load() == 0 {
		t.Fatal("the old leader caught up without a snapshot")
	}
	for _, n := range c.running() {
		for _, key := range w.acked {
			if value, expiry, err := n.GetWithExpiry([]byte(key)); string(value) != valueOf(key) || !expiry.Equal(farOff) {
				t.Fatalf("node %d has %s = %q until %v: %v", n.slot, key, value, expiry, err)
			}
		}
		if !slices.Equal(lines(t, n.Scan(winnow.Range{})), lines(t, back.Scan(winnow.Range{}))) {
			t.Fatalf("nodes %d and %d differ", n.slot, back.slot)
		}
	}
}

func TestANodeRestartsWithOrWithoutItsSnapshot(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 1)
	n := c.mustWrite(putBatch("a", "1", winnow.WithExpiry(farOff)))
	must(t, n.raft.Snapshot().Error())
	c.mustWrite(putBatch("a", "2", winnow.KeepTTL()))
	c.mustWrite(putBatch("b", "3"))
	for _, c.skipRestore = range []bool{false, true} {
		c.stop(n)
		n = c.start(0)
		c.settle()
		wantState(t, n.FSM, n.Applied(), fmt.Sprint("a=2@", farOff.Unix()), "b=3")
		if restored := n.restores.Load() > 0; restored == c.skipRestore {
			t.Fatalf("restored is %v, and skipRestore too", restored)
		}
	}
}

// The expiry is set by entries that bypass Write, as an earlier leader's do, and that are
// still under way when the KeepTTL is worked out.
func TestKeepTTLSeesEntriesUnderWay(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 1)
	n := c.mustWrite(new(winnow.Batch))
	for i := range int64(20) {
		expiry := farOff.Unix() + i
		n.raft.Apply(commandFor(t, n.FSM, putBatch("k", "set", expiresAt(expiry))), 0)
		must(t, n.Write(t.Context(), n.raft, putBatch("k", "kept", winnow.KeepTTL())))
		wantState(t, n.FSM, n.Applied(), fmt.Sprint("k=kept@", expiry))
	}
}

func TestWritesThatAreNotProposed(t *testing.T) {
	n := emptyCluster(t, 1).start(0) // never bootstrapped, so never the leader
	wantError(t, n.Write(t.Context(), n.raft, putBatch("k", "v")), raft.ErrNotLeader)
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	wantError(t, n.Write(ctx, n.raft, putBatch("k", "v")), context.Canceled)
	wantState(t, n.FSM, 0)
}
