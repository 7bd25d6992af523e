package model

import (
	"errors"
	"math/rand/v2"
	"strconv"
	"sync/atomic"
	"testing"

	"github.com/winnow/winnow"
	. "github.com/winnow/winnow/internal/storetest"
	"github.com/winnow/winnow/internal/vfs"
)

// A consumer in the writer, one in a read-only store, and that store's own view all agree with the writer.
func TestTheFeedAndRefreshGiveTheStoresExactState(t *testing.T) {
	for seed := range uint64(2) {
		rng, fsys, opts := rand.New(rand.NewPCG(seed, 0)), vfs.NewMem(), Tiny()
		opts.FeedBytes, opts.Sync = 1<<20, seed%2 == 1
		db := OpenStore(t, "store", opts, OnFS(fsys), MinBlobSize(20), Stepped)
		reader := OpenStore(t, "store", &winnow.Options{ReadOnly: true, MemoryBudget: 256 << 10, MemtableSize: 4 << 10}, OnFS(fsys))
		replicas, positions := [2]Replica{{}, {}}, [2]winnow.Position{}
		for range Sized(1000, 400) {
			Must(t, RandomCommit(db, rng))
			switch n := rng.IntN(200); {
			case n == 0:
				Must(t, db.Close())
				db = OpenStore(t, "store", opts, OnFS(fsys), MinBlobSize(20), Stepped)
			case n == 1:
				Must(t, db.Compact(t.Context(), winnow.Range{}))
			case n < 10:
				want, end := ReplicaOf(t, db)
				i := n % 2
				if i == 1 {
					Must(t, db.Sync())
				}
				var err error
				positions[i], err = replicas[i].Follow(t.Context(), []*winnow.DB{db, reader}[i], positions[i], end)
				Must(t, err)
				WantReplica(t, replicas[i], want)
			case n < 25:
				Must(t, reader.Refresh())
				want, end := ReplicaOf(t, db)
				got, at := ReplicaOf(t, reader)
				if WantReplica(t, got, want); at != end || len(got) != len(want) {
					t.Fatalf("seed %d: the reader has %d keyspaces at %v, and the writer %d at %v", seed, len(got), at, len(want), end)
				}
			case n < 80:
				Step(db)
			}
		}
	}
}

// Each transaction counts one further, so a change that is missed, repeated or out of order shows.
func TestConsumersBesideConcurrentWritersGetEachCommitOnce(t *testing.T) {
	const writers = 3
	commits := Sized(600, 150)
	for _, opts := range []winnow.Options{{}, {Sync: true}, {FeedBytes: 1 << 20}} {
		opts.MemoryBudget, opts.MemtableSize = 256<<10, 4<<10
		fsys := vfs.NewMem()
		db := OpenStore(t, "store", &opts, OnFS(fsys))
		feeds := []*winnow.DB{db, db}
		if opts.FeedBytes > 0 {
			feeds[1] = OpenStore(t, "store", &winnow.Options{ReadOnly: true}, OnFS(fsys))
		}
		start := db.NewSnapshot()
		from := start.Position()
		var begun atomic.Int64
		Together(t, writers+len(feeds), func(id int) error {
			for id < writers && begun.Add(1) <= int64(commits) {
				if err := db.Update(t.Context(), func(txn *winnow.Txn) error {
					value, _ := txn.Get(Key(0))
					n, _ := strconv.Atoi(string(value))
					return errors.Join(txn.Put(Key(0), []byte(strconv.Itoa(n+1))), txn.Put(Key(1), Noise(n, 100)))
				}); err != nil {
					return err
				}
			}
			if id < writers {
				return db.Sync()
			}
			n := 0
			for c, err := range feeds[id-writers].Changes(t.Context(), from) {
				if n++; err == nil && (len(c.Ops) != 2 || string(c.Ops[0].Value) != strconv.Itoa(n)) {
					err = errors.New("change " + strconv.Itoa(n) + " is another commit")
				}
				if err != nil || n == commits {
					return err
				}
			}
			return nil
		})
		Must(t, start.Close())
	}
}
