package winnowraft

import (
	"bytes"
	"errors"
	"maps"
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/hashicorp/raft"

	"github.com/winnow/winnow"
)

func wantEntry(t *testing.T, s *LogStore, index uint64, want *raft.Log) {
	t.Helper()
	got := raft.Log{Data: []byte("left over"), Extensions: []byte("left over")}
	err := s.GetLog(index, &got)
	if want == nil {
		wantError(t, err, raft.ErrLogNotFound)
	} else if err != nil || !reflect.DeepEqual(&got, want) {
		t.Fatalf("entry %d is %.20v, %v; want %.20v", index, got, err, *want)
	}
}

func wantEdges(t *testing.T, s *LogStore, want span) {
	t.Helper()
	first, firstErr := s.FirstIndex()
	last, lastErr := s.LastIndex()
	must(t, errors.Join(firstErr, lastErr))
	if got := (span{first, last}); got != want {
		t.Fatalf("the log spans %v, want %v", got, want)
	}
}

func TestLogMatchesAMap(t *testing.T) {
	s := newLogStore(t, memDB(t, new(clock)))
	model := map[uint64]*raft.Log{}
	must(t, s.Set(nil, []byte("a neighbour of the entries")))
	indexes := []uint64{1, 2, 3, 255, 256, 257, 1 << 32, math.MaxUint64 - 1, math.MaxUint64}
	random := rand.New(rand.NewPCG(1, 2))
	pick := func() uint64 { return indexes[random.IntN(len(indexes))] }
	for range 500 {
		if first, last := pick(), pick(); random.IntN(3) == 0 {
			must(t, s.DeleteRange(first, last))
			maps.DeleteFunc(model, func(i uint64, _ *raft.Log) bool { return first <= i && i <= last })
		} else {
			model[first] = &raft.Log{Index: first}
			model[last] = &raft.Log{
				Index: last, Term: random.Uint64(), Type: raft.LogType(random.Uint32()), AppendedAt: time.Unix(0, int64(random.Uint64())),
				Data: encodeUint64(random.Uint64()), Extensions: encodeUint64(random.Uint64()),
			}
			must(t, s.StoreLogs([]*raft.Log{model[first], model[last]}))
		}
		for _, i := range indexes {
			wantEntry(t, s, i, model[i])
		}
		var edges span
		if all := slices.Sorted(maps.Keys(model)); len(all) > 0 {
			edges = span{all[0], all[len(all)-1]}
		}
		wantEdges(t, s, edges)
	}
}

func TestLogAndVotesSurviveReopening(t *testing.T) {
	dir := t.TempDir()
	entry := &raft.Log{Index: 7, Term: 3, Data: []byte("x")}
	s := newLogStore(t, openDB(t, dir, nil))
	must(t, errors.Join(s.StoreLog(entry), s.SetUint64([]byte("term"), 3), s.Set([]byte("vote"), []byte("b")), s.db.Close()))

	s = newLogStore(t, openDB(t, dir, nil))
	wantEntry(t, s, 7, entry)
	term, termErr := s.GetUint64([]byte("term"))
	vote, voteErr := s.Get([]byte("vote"))
	if term != 3 || string(vote) != "b" {
		t.Fatalf("got term %d (%v) and vote %q (%v)", term, termErr, vote, voteErr)
	}
	if _, err := s.GetUint64([]byte("vote")); err == nil {
		t.Fatal("one byte was read as a number")
	}
}

func TestOnlyAMissingStableKeyIsNotFound(t *testing.T) {
	s := newLogStore(t, memDB(t, new(clock)))
	for _, missing := range []bool{true, false} {
		_, bytesErr := s.Get([]byte("k"))
		_, numberErr := s.GetUint64([]byte("k"))
		for _, err := range []error{bytesErr, numberErr} {
			if err == nil || (err.Error() == "not found") != missing {
				t.Errorf("missing is %v, and the error is %v", missing, err)
			}
		}
		must(t, s.db.Close())
	}
	wantError(t, s.GetLog(1, new(raft.Log)), winnow.ErrClosed)
	_, err := s.LastIndex()
	wantError(t, err, winnow.ErrClosed)
}

func TestEveryChangeWaitsForTheDisk(t *testing.T) {
	s := newLogStore(t, memDB(t, new(clock)))
	failure := errors.New("sync failed")
	s.sync = func() error { return failure }
	for _, err := range []error{s.StoreLog(&raft.Log{Index: 1}), s.DeleteRange(1, 1), s.Set(nil, nil), s.SetUint64(nil, 1)} {
		wantError(t, err, failure)
	}
}

func TestAFailedAppendLeavesNothingAfterTheNext(t *testing.T) {
	s := newLogStore(t, memDB(t, new(clock)))
	failure := errors.New("sync failed")
	must(t, s.StoreLog(&raft.Log{Index: 1, Term: 1}))
	s.sync = func() error { return failure }
	wantError(t, s.StoreLogs([]*raft.Log{{Index: 2, Term: 1}, {Index: 3, Term: 1}, {Index: 4, Term: 1}}), failure)
	s.sync = s.db.Sync
	for _, entry := range []*raft.Log{{Index: 2, Term: 2}, {Index: 3, Term: 2}} {
		must(t, s.StoreLog(entry))
		wantEdges(t, s, span{1, entry.Index})
		wantEntry(t, s, 2, &raft.Log{Index: 2, Term: 2})
	}
}

func TestLargeAppends(t *testing.T) {
	s := newLogStore(t, memDB(t, new(clock)))
	logs := []*raft.Log{{Index: 1}, {Index: 2, Data: bytes.Repeat([]byte("x"), appendSize)}, {Index: 3}}
	wantError(t, s.StoreLogs(append(logs, &raft.Log{Index: 4, Data: make([]byte, maxEntrySize+1)})), winnow.ErrTooLarge)
	wantEdges(t, s, span{})
	must(t, s.StoreLogs(logs))
	for _, log := range logs {
		wantEntry(t, s, log.Index, log)
	}
}

func TestAStoreHasOneRole(t *testing.T) {
	plain := memDB(t, new(clock))
	log := memDB(t, new(clock))
	state := memDB(t, new(clock))
	must(t, plain.Put([]byte("k"), []byte("v")))
	newLogStore(t, log)
	newFSM(t, state)
	for _, db := range []*winnow.DB{plain, log, state} {
		_, logErr := NewLogStore(db)
		_, stateErr := NewFSM(db)
		if (logErr == nil) != (db == log) || (stateErr == nil) != (db == state) {
			t.Errorf("as a log: %v; as a state machine: %v", logErr, stateErr)
		}
	}
	if got := lines(t, plain.Scan(winnow.Range{})); !slices.Equal(got, []string{"k=v"}) {
		t.Fatalf("the refused store now holds %q", got)
	}
}
