package raft_test

import (
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"testing"
	"time"

	"github.com/hashicorp/raft"
	raftboltdb "github.com/hashicorp/raft-boltdb/v2"

	"github.com/winnow/winnow"
	winnowraft "github.com/winnow/winnow/contrib/raft"
)

// BenchmarkAppend times durable appends of 256-byte entries beside raft-boltdb, with its
// defaults. The stores take turns, so that a change in the machine's load falls on both. An
// iteration is one turn of each.
func BenchmarkAppend(b *testing.B) {
	for _, entries := range []int{1, 8, 64} { // Raft appends up to 64 at once by default
		b.Run(fmt.Sprintf("entries=%d", entries), func(b *testing.B) {
			ours := newAppender(openWinnow(b), entries)
			theirs := newAppender(openBolt(b), entries)
			for b.Loop() {
				ours.turn(b)
				theirs.turn(b)
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(ours.rate(), "winnow-entries/s")
			b.ReportMetric(theirs.rate(), "boltdb-entries/s")
			b.ReportMetric(ours.rate()/theirs.rate(), "ratio")
		})
	}
}

func must(b *testing.B, err error) {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
}

func openWinnow(b *testing.B) raft.LogStore {
	db, err := winnow.Open(b.TempDir(), &winnow.Options{Sync: true})
	must(b, err)
	b.Cleanup(func() { must(b, db.Close()) })
	store, err := winnowraft.NewLogStore(db)
	must(b, err)
	return store
}

func openBolt(b *testing.B) raft.LogStore {
	store, err := raftboltdb.NewBoltStore(filepath.Join(b.TempDir(), "raft.db"))
	must(b, err)
	b.Cleanup(func() { must(b, store.Close()) })
	return store
}

type appender struct {
	store  raft.LogStore
	logs   []*raft.Log
	random *rand.ChaCha8
	index  uint64
	spent  time.Duration
}

func newAppender(store raft.LogStore, entries int) *appender {
	a := &appender{store: store, random: rand.NewChaCha8([32]byte{})}
	for range entries {
		a.logs = append(a.logs, &raft.Log{Term: 1, Data: make([]byte, 256), AppendedAt: time.Now()})
	}
	return a
}

func (a *appender) turn(b *testing.B) {
	for range 50 {
		for _, log := range a.logs {
			a.index++
			log.Index = a.index
			_, _ = a.random.Read(log.Data)
		}
		began := time.Now()
		err := a.store.StoreLogs(a.logs)
		a.spent += time.Since(began)
		must(b, err)
	}
}

func (a *appender) rate() float64 { return float64(a.index) / a.spent.Seconds() }
