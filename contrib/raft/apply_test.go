package winnowraft

import (
	"errors"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/winnow/winnow"
)

// randomBatch uses keys that would collide with the state machine's own if they could.
func randomBatch(random *rand.Rand, now int64) *winnow.Batch {
	keys := [][]byte{nil, {}, appliedKey, roleKey, {userSpace}, {userSpace + 1}, {0xff}}
	key := func() []byte { return keys[random.IntN(len(keys))] }
	b := new(winnow.Batch)
	for range random.IntN(5) {
		value := []byte("abcdefgh")[random.IntN(9):]
		switch random.IntN(8) {
		case 0:
			b.Delete(key())
		case 1:
			b.DeleteRange(winnow.Range{Start: key(), End: key()})
		case 2:
			b.Put(key(), value)
		case 3, 4:
			b.Put(key(), value, expiresAt(now-1+random.Int64N(8)))
		default:
			b.Put(key(), value, winnow.KeepTTL())
		}
	}
	return b
}

// The leader must act as a plain store does. A follower whose clock has stopped, and one that
// gets every entry long after, must agree with it once their clocks do.
func TestReplicasMatchAPlainStoreWhateverTheirClocks(t *testing.T) {
	for seed := range uint64(20) {
		random := rand.New(rand.NewPCG(seed, 0))
		var now, stopped clock
		plain := memDB(t, &now)
		leader := newFSM(t, memDB(t, &now))
		slow := newFSM(t, memDB(t, &stopped))
		late := newFSM(t, memDB(t, &now))
		var log [][]byte
		for range 60 {
			b := randomBatch(random, now.Add(random.Int64N(2)))
			must(t, plain.Write(b))
			log = append(log, commandFor(t, leader, b))
			index := uint64(len(log))
			must(t, applyAt(leader, index, log[index-1]))
			must(t, applyAt(slow, index, log[index-1]))
			wantState(t, leader, index, lines(t, plain.Scan(winnow.Range{}))...)
		}
		for i, command := range log {
			must(t, applyAt(late, uint64(i+1), command))
		}
		stopped.Store(now.Load())
		for _, follower := range []*FSM{slow, late} {
			wantState(t, follower, leader.Applied(), lines(t, plain.Scan(winnow.Range{}))...)
		}
	}
}

func TestKeepTTLGoesByTheLeadersClock(t *testing.T) {
	var now, ahead, behind clock
	now.Store(10)
	ahead.Store(1000)
	leader := newFSM(t, memDB(t, &now))
	fast := newFSM(t, memDB(t, &ahead))
	slow := newFSM(t, memDB(t, &behind))
	write(t, leader, putBatch("expired", "1", expiresAt(5)), fast, slow)
	write(t, leader, putBatch("live", "1", expiresAt(20)), fast, slow)
	write(t, leader, putBatch("expired", "2", winnow.KeepTTL()), fast, slow)
	write(t, leader, putBatch("live", "2", winnow.KeepTTL()), fast, slow)
	wantState(t, leader, 4, "expired=2", "live=2@20")
	wantState(t, slow, 4, "expired=2", "live=2@20")
	wantState(t, fast, 4, "expired=2")
}

func TestAnOvertakenKeepTTLIsRefused(t *testing.T) {
	f := newFSM(t, memDB(t, new(clock)))
	command := commandFor(t, f, putBatch("k", "2", winnow.KeepTTL()))
	write(t, f, putBatch("k", "1", expiresAt(9)))
	wantError(t, applyAt(f, 2, command), errStale)
	wantState(t, f, 2, "k=1@9")
}

func TestReads(t *testing.T) {
	f := newFSM(t, memDB(t, new(clock)))
	for _, key := range []string{"", "a/1", "a/2", "b"} {
		write(t, f, putBatch(key, "v", expiresAt(9)))
	}
	if value, expiry, err := f.GetWithExpiry(nil); string(value) != "v" || expiry.Unix() != 9 {
		t.Fatalf("got %q, %v, %v", value, expiry, err)
	}
	_, err := f.Get(appliedKey)
	wantError(t, err, winnow.ErrNotFound)
	got := lines(t, f.Scan(winnow.Prefix([]byte("a/")), winnow.Reverse(), winnow.KeysOnly()))
	if !slices.Equal(got, []string{"a/2=@9", "a/1=@9"}) {
		t.Fatalf("got %q", got)
	}
}

func TestReplayAfterARestartChangesNothing(t *testing.T) {
	dir := t.TempDir()
	f := newFSM(t, openDB(t, dir, nil))
	write(t, f, putBatch("k", "1"))
	write(t, f, putBatch("k", "2"))
	must(t, f.db.Close())

	f = newFSM(t, openDB(t, dir, nil))
	for index := range uint64(2) {
		if applyAt(f, index+1, commandFor(t, f, putBatch("k", "replayed"))) == nil {
			t.Fatal("a skipped entry was acknowledged")
		}
	}
	wantState(t, f, 2, "k=2")
	write(t, f, putBatch("k", "3"))
	wantState(t, f, 3, "k=3")
}

func TestAForeignEntryChangesOnlyTheIndex(t *testing.T) {
	f := newFSM(t, memDB(t, new(clock)))
	write(t, f, putBatch("k", "1"))
	good := commandFor(t, f, putBatch("k", "2"))
	commands := [][]byte{nil, []byte("hello"), good[:len(good)-1], append(slices.Clone(good), 99)}
	for _, op := range []winnow.Op{
		{Kind: winnow.OpDelete, Key: roleKey},
		{Kind: winnow.OpDeleteRange, Range: winnow.Range{End: userKey(nil)}},
		{Kind: winnow.OpDeleteRange, Range: winnow.Range{Start: userKey(nil)}},
	} {
		command, err := appendOp(slices.Clone(good), op)
		must(t, err)
		commands = append(commands, command)
	}
	for i, command := range commands {
		wantError(t, applyAt(f, uint64(i+2), command), winnow.ErrCorrupt)
		wantState(t, newFSM(t, f.db), uint64(i+2), "k=1")
	}
}

func TestItHaltsRatherThanSkipAnEntry(t *testing.T) {
	for cause, spoil := range map[error]func(*FSM, []byte){
		winnow.ErrVersion: func(_ *FSM, command []byte) { command[len(commandHeader)-1]++ },
		winnow.ErrClosed:  func(f *FSM, _ []byte) { must(t, f.db.Close()) },
	} {
		dir := t.TempDir()
		f := newFSM(t, openDB(t, dir, nil))
		write(t, f, putBatch("k", "1"))
		second, third := commandFor(t, f, putBatch("k", "2")), commandFor(t, f, putBatch("k", "3"))
		spoil(f, second)
		wantError(t, applyAt(f, 2, second), cause)

		_, getErr := f.Get([]byte("k"))
		_, snapshotErr := f.Snapshot()
		errs := []error{f.Err(), applyAt(f, 3, third), getErr, snapshotErr, f.Write(t.Context(), nil, putBatch("k", "4"))}
		for _, err := range f.Scan(winnow.Range{}) {
			errs = append(errs, err)
		}
		for _, err := range errs {
			if wantError(t, err, cause); !strings.Contains(err.Error(), "halted at entry 2") {
				t.Fatalf("%q does not name the entry", err)
			}
		}
		must(t, f.db.Close())
		wantState(t, newFSM(t, openDB(t, dir, nil)), 1, "k=1")
	}
}

// The nil Raft shows that nothing is proposed.
func TestABatchPastALimitIsNotProposed(t *testing.T) {
	f := newFSM(t, memDB(t, new(clock)))
	longest := strings.Repeat("k", winnow.MaxKeySize-1)
	for _, key := range []string{longest + "k", longest + "kk"} {
		for _, opt := range []winnow.PutOption{{}, winnow.KeepTTL()} {
			b := putBatch("fine", "v")
			b.Put([]byte(key), nil, opt)
			wantError(t, f.Write(t.Context(), nil, b), winnow.ErrTooLarge)
		}
	}
	write(t, f, putBatch(longest, "v"))
	wantState(t, f, 1, longest+"=v")
}

// A leader whose log store refused the entry would step down.
func TestABatchTooLargeForTheLogIsNotProposed(t *testing.T) {
	if testing.Short() {
		t.Skip("it takes 256 MiB")
	}
	var b winnow.Batch
	b.Put(nil, make([]byte, winnow.MaxValueSize))
	must(t, b.Err())
	wantError(t, newFSM(t, memDB(t, new(clock))).Write(t.Context(), nil, &b), winnow.ErrTooLarge)
}

// With a nil Raft, a batch that got as far as being proposed would panic.
func TestKeyspacesAndMergesAreNotProposed(t *testing.T) {
	db := memDB(t, new(clock))
	other, err := db.Keyspace("other", nil)
	must(t, err)
	_, err = NewFSM(db)
	if err == nil {
		t.Error("a store with a keyspace was taken for an empty one")
	}
	f := newFSM(t, memDB(t, new(clock)))

	mixed := putBatch("k", "v")
	mixed.In(other).Delete([]byte("k"))
	view := new(winnow.Batch).In(other)
	view.Put([]byte("k"), nil)
	merges := putBatch("k", "v")
	merges.Merge([]byte("k"), nil)
	for _, b := range []*winnow.Batch{mixed, view, merges} {
		wantError(t, f.Write(t.Context(), nil, b), errors.ErrUnsupported)
	}
}
