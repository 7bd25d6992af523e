package crash

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"

	"github.com/winnow/winnow"
	. "github.com/winnow/winnow/internal/storetest"
	"github.com/winnow/winnow/internal/vfs"
)

// A feature is something that a simulation's store has for life, or from its upgrade on.
type feature string

const (
	fromFormat1  feature = "format 1 at first"
	encryption   feature = "encryption"
	keyspaces    feature = "keyspaces and merges"
	smallBlobs   feature = "small blobs"
	denseFilters feature = "dense filters"
	sharedMemory feature = "shared memory"
	wholeHistory feature = "all history kept"
	shortHistory feature = "little history kept"
)

// seedsOfDraw is how many seeds in a row have every feature between them.
const seedsOfDraw = 6

// Each row is shuffled among so many seeds. The features of one row exclude each other.
var featureRows = [][seedsOfDraw]feature{
	{fromFormat1, fromFormat1, encryption, encryption},
	{keyspaces, keyspaces, keyspaces, keyspaces},
	{smallBlobs, smallBlobs},
	{denseFilters, denseFilters},
	{sharedMemory, sharedMemory, sharedMemory},
	{wholeHistory, wholeHistory, shortHistory, shortHistory},
}

// withFeatures draws the features from the seed.
func (s *simulation) withFeatures() *simulation {
	rng := rand.New(rand.NewPCG(s.seed/seedsOfDraw, 0))
	for _, row := range featureRows {
		if f := row[rng.Perm(seedsOfDraw)[s.seed%seedsOfDraw]]; f != "" {
			s.features = append(s.features, f)
			s.tally["runs with "+string(f)]++
		}
	}
	if s.has(fromFormat1) {
		s.format = 1
	}
	if s.has(encryption) {
		s.keys, s.search = [][]byte{EncryptionKey(0)}, &Search{Secrets: [][]byte{Key(0)[:8], []byte(valueMark)}}
		s.search.Watch(s.fsys)
	}
	return s
}

func (s *simulation) has(f feature) bool { return slices.Contains(s.features, f) }

// uses is has for a feature that needs format 2.
func (s *simulation) uses(f feature) bool { return s.format == 2 && s.has(f) }

func (s *simulation) keepsHistory() bool { return s.uses(wholeHistory) || s.uses(shortHistory) }

// options returns those of the store and of its copies, but for the key.
func (s *simulation) options() *winnow.Options {
	opts := Tiny()
	opts.Now, opts.Sync, opts.Format = s.clock.Now, s.sync, s.format
	opts.Filter.Uniform = true // sharing out bits would take a sixth of the time
	opts.Filter.Dense = s.uses(denseFilters)
	if s.has(keyspaces) || s.has(denseFilters) {
		opts.MemtableSize = 12 << 10 // each keyspace takes a part, and a dense filter needs a larger table
	}
	if s.uses(keyspaces) {
		opts.Merge = winnow.Concat()
	}
	if s.uses(wholeHistory) {
		opts.FeedBytes = 1 << 30
	} else if s.uses(shortHistory) {
		opts.FeedBytes = 16 << 10
	}
	return opts
}

// upgrade opens the store again at format 2, which every recovery from then on asks for too.
func (s *simulation) upgrade() error {
	if err := s.close(); err != nil {
		return err
	}
	s.format, s.consumer.mayMeetGap = 2, true
	return s.open()
}

// wantFormat insists that a store is raised only when asked, and then for good.
func (s *simulation) wantFormat(db *winnow.DB) {
	if format := db.Stats().Format; format > s.format || format < s.openedFormat {
		s.Fatalf("the store has format %d, after it was opened at %d and asked for %d", format, s.openedFormat, s.format)
	}
}

// manyRows gives the last level a table with a dense filter and prefixes of its own, and deletes it again.
func (s *simulation) manyRows() error {
	l := s.db.NewLoader()
	defer l.Close()
	var rows []winnow.Op
	for i := range 600 {
		rows = append(rows, winnow.Op{Kind: winnow.OpPut, Key: fmt.Appendf(nil, "a/%d/%d", i/8*2, i%8)})
		if err := l.Put(rows[i].Key, nil); err != nil {
			return err
		}
	}
	if err := s.commitLoad(l, rows); err != nil {
		return err
	}
	f := s.db.Stats().Filter
	s.tally[tallyDense] += int(min(f.DenseBytes, 1))
	s.tally[tallyPrefixes] += int(min(f.PrefixBytes, 1))
	gone := winnow.Op{Kind: winnow.OpDeleteRange, Range: winnow.Prefix([]byte("a/"))}
	if err := s.commit(func() error { return Perform(s.db, gone) }, gone); err != nil {
		return err
	}
	return s.durably(s.db.Compact(context.Background(), gone.Range))
}

// crowd has other stores fill the memory that this one shares, so that it is asked to flush.
func (s *simulation) crowd() error {
	op := winnow.Op{Kind: winnow.OpPut, Key: Key(s.rng.IntN(s.keyCount())), Value: simNoise(s.rng, 2<<10)}
	if err := s.commit(func() error { return s.performIn(directly, op) }, op); err != nil {
		return err
	}
	s.drain(s.db)
	before := s.db.Stats().Flushes
	for range 40 {
		db, err := TryOpen("store", &winnow.Options{Memory: s.memory, MemtableSize: 4 << 10}, OnFS(vfs.NewMem()), Stepped)
		Must(s, err)
		defer func() { Must(s, db.Close()) }()
		Must(s, db.Put(Key(0), nil))
		if s.drain(s.db); s.db.Stats().Flushes > before {
			s.tally[tallyCrowdedOut]++
			break
		}
	}
	return nil
}

// changeKey leaves in doubt which key opens the store, unless it succeeds.
func (s *simulation) changeKey() error {
	key := EncryptionKey(s.steps)
	s.keys = append(s.keys, key)
	err := s.db.ChangeKey(key)
	if err == nil {
		s.keys = [][]byte{key}
	}
	return err
}

// withAnyKey calls try with each of keys until one is not refused. A plain store has none.
func withAnyKey(keys [][]byte, try func(key []byte) error) (err error) {
	if keys == nil {
		return try(nil)
	}
	for _, key := range keys {
		if err = try(key); !errors.Is(err, winnow.ErrKey) {
			break
		}
	}
	return err
}

// wantNothingRevealed insists that an encrypted store has written no key or value as it is, and used no nonce twice.
func (s *simulation) wantNothingRevealed() {
	if s.search != nil {
		searched, err := s.search.Result()
		Must(s, errors.Join(err, ErrorOf(CheckNonces())))
		s.tally[tallySearched] += int(searched >> 10)
	}
}
