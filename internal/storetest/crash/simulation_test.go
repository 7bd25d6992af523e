package crash

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"path/filepath"
	"slices"

	"github.com/winnow/winnow"
	"github.com/winnow/winnow/internal/batch"
	"github.com/winnow/winnow/internal/manifest"
	. "github.com/winnow/winnow/internal/storetest"
	"github.com/winnow/winnow/internal/vfs"
	"github.com/winnow/winnow/internal/vfs/faultfs"
	"github.com/winnow/winnow/wal"
)

var simDir = filepath.Join("data", "store")

// A simulation runs a seeded workload on one goroutine, on a disk that knows what has been
// synced, and keeps a ledger of what the store has promised. It is its own tester, so that a
// test can expect it to fail.
type simulation struct {
	seed     uint64
	sync     bool
	features []feature
	source   rand.PCG   // of rng
	rng      *rand.Rand // for the workload
	dice     *rand.Rand // for the checks, so that they leave the workload as it is
	clock    *FakeClock
	hook     faultfs.Hook
	tally    simTally
	failure  error
	// nesting is how many recoveries deep a crash may be.
	nesting int
	faulty  bool // errors will be injected

	disk *faultfs.Disk
	fsys *faultfs.Injector
	db   *winnow.DB // nil between Close or a crash, and Open

	deck    []simExtra
	steps   int
	action  string
	place   string // of the crash that is being checked
	ledger  ledger
	created bool      // an Open has succeeded
	lastEnd crashKind // what the next Open recovers from
	// copy is what the present step makes, and lastCopy the last that was finished.
	copy, lastCopy *simCopy

	format, openedFormat int      // that Open asks for, and that it last succeeded with
	keys                 [][]byte // of encryption, one of which opens the store
	search               *Search  // in all that an encrypted store writes
	memory               *winnow.Memory
	consumer             simConsumer
	bucketDisk           *faultfs.Disk // it outlives the crashes of the store
}

// A simTally counts what happened, so that tests can insist on the rare cases.
type simTally map[string]int

const (
	tallyCrashes    = "crash points"
	tallyNested     = "crash points inside a recovery"
	tallyGap        = "a log outlived the end of the one before it"
	tallyHalfCopy   = "a half-made copy did not open"
	tallyRollOver   = "the manifest rolled over in use"
	tallyMapped     = "a log was mapped"
	tallyLink       = "a table was linked"
	tallyLongRecord = "a long record bypassed the log's buffer"
	tallyCollected  = "a value was moved to another blob file"
	tallyKeptLog    = "a log became a blob file"
	tallyCompaction = "a background compaction ran"
	tallyDense      = "a table had a dense filter"
	tallyPrefixes   = "a table chose its own prefixes"
	tallyCrowdedOut = "a memtable was flushed for another store"
	tallyFeedGaps   = "the consumer was told of a gap"
	tallyResumed    = "the consumer went on after a crash"
	tallySegments   = "segments in buckets"
	tallySearched   = "KiB searched for plain keys and values"
)

// newSimulation takes Sync and the log's back end from the seed, so six in a row cover them all.
func newSimulation(seed uint64, flaws faultfs.Options) *simulation {
	s := &simulation{
		seed: seed, sync: seed%2 == 1, source: *rand.NewPCG(seed, 1), clock: new(FakeClock), dice: rand.New(rand.NewPCG(seed, 2)),
		tally: simTally{}, ledger: ledgerOf(nil), lastEnd: processDeath, format: 2, consumer: simConsumer{replica: Model{}},
	}
	s.rng = rand.New(&s.source)
	flaws.MapWritable, flaws.Reserve = seed%3 == 0, seed%3 == 1
	s.bucketDisk = faultfs.NewDisk(faultfs.Options{})
	s.mount(faultfs.NewDisk(flaws))
	return s
}

type simFailed struct{}

func (*simulation) Helper()        {}
func (*simulation) Cleanup(func()) { panic("a simulation closes its own stores") }

func (s *simulation) Fatalf(format string, args ...any) {
	if s.failure == nil {
		s.failure = fmt.Errorf("seed %d, step %d (%s)%s: %s", s.seed, s.steps, s.action, s.place, fmt.Sprintf(format, args...))
	}
	panic(simFailed{})
}

// try returns the first failure, if any, of the simulation.
func (s *simulation) try(run func()) (err error) {
	defer func() {
		if r := recover(); r != nil && r != (simFailed{}) {
			panic(r)
		}
		err = s.failure
	}()
	run()
	return nil
}

// guard keeps a failure in hook from unwinding the store, which may hold locks.
func (s *simulation) guard(hook faultfs.Hook) faultfs.Hook {
	return func(op faultfs.Op) (err error) {
		if s.failure == nil {
			_ = s.try(func() { err = hook(op) }) // the step ends with it
		}
		return err
	}
}

func (s *simulation) mount(disk *faultfs.Disk) {
	s.disk, s.fsys = disk, s.inject(disk)
	s.watch()
}

// inject has the search, if there is one, see all that is written to disk.
func (s *simulation) inject(disk *faultfs.Disk) *faultfs.Injector {
	fsys := faultfs.Inject(disk, nil)
	if s.search != nil {
		s.search.Watch(fsys)
	}
	return fsys
}

// watch shows the store's operations to the hook.
func (s *simulation) watch() {
	s.fsys.SetHook(s.guard(func(op faultfs.Op) error {
		s.observe(op)
		return s.hook(op)
	}))
}

func (s *simulation) observe(op faultfs.Op) {
	switch {
	case op.Kind == faultfs.OpMapWritable:
		s.tally[tallyMapped]++
	case op.Kind == faultfs.OpRead && filepath.Ext(op.Name) == manifest.BlobExt && (s.action == "Compact" || s.action == "background work"):
		s.tally[tallyCollected]++
	case op.Kind == faultfs.OpLink && s.copy == nil:
		s.tally[tallyKeptLog]++
	case op.Kind == faultfs.OpLink:
		s.tally[tallyLink]++
	case op.Kind == faultfs.OpRename && s.db != nil && s.copy == nil && s.action != "Close":
		s.tally[tallyRollOver]++
	case op.Kind == faultfs.OpWrite && op.Len >= 32<<10 && filepath.Ext(op.Name) == manifest.LogExt:
		s.tally[tallyLongRecord]++
	}
}

// abandon releases a store whose disk is no longer of interest.
func (s *simulation) abandon() {
	if s.fsys.SetHook(nil); s.db != nil {
		_ = s.db.Close()
		s.db = nil
	}
}

func (s *simulation) step() error { return s.perform(s.deal()) }

func (s *simulation) perform(a simAction) error {
	s.steps++
	s.action = a.name
	s.copy = nil
	s.tally[a.name]++
	if a.name == "background work" {
		defer func(before int64) { s.tally[tallyCompaction] += int(s.db.Stats().Compactions - before) }(s.db.Stats().Compactions)
	}
	err := a.do(s)
	Must(s, s.failure)
	return err
}

func (s *simulation) acknowledged() []winnow.Entry {
	return unexpiredAt(s.ledger.history[len(s.ledger.history)-1], s.clock.Now())
}

func (s *simulation) judge(got []winnow.Entry, kind crashKind) {
	outcome, err := s.ledger.judge(got, kind, s.clock.Now())
	Must(s, err)
	s.tally[string(outcome)]++
}

// openOn also returns which of keys has opened the store.
func (s *simulation) openOn(fsys vfs.FS, dir string, opts *winnow.Options, keys [][]byte) (db *winnow.DB, key []byte, err error) {
	minBlobSize := 2048
	if s.has(smallBlobs) {
		minBlobSize = 250
	}
	err = withAnyKey(keys, func(k []byte) (err error) {
		key = k
		db, err = TryOpen(dir, WithKey(opts, k), OnFS(fsys), Stepped, SmallLogs, OpenTables(3), ManifestRoom(200), MinBlobSize(minBlobSize), PartSize(4<<10))
		return err
	})
	return db, key, err
}

// openReadOnly insists that the store changes nothing.
func (s *simulation) openReadOnly(disk *faultfs.Disk, dir string, keys [][]byte) (*winnow.DB, error) {
	fsys := faultfs.Inject(disk, s.guard(func(op faultfs.Op) error {
		if op.Kind.Mutates() || op.Kind == faultfs.OpMapWritable {
			s.Fatalf("a read-only store did %v", op)
		}
		return nil
	}))
	fsys.HideMap(true) // mapping copies a simulated file
	opts := s.options()
	opts.ReadOnly = true
	db, _, err := s.openOn(fsys, dir, opts, keys)
	return db, err
}

// readOnly returns the content of the store.
func (s *simulation) readOnly(disk *faultfs.Disk) ([]winnow.Entry, error) {
	db, err := s.openReadOnly(disk, simDir, s.keys)
	if err != nil {
		return nil, err
	}
	s.wantFormat(db)
	entries, err := scanStore(db)
	Must(s, errors.Join(err, db.Close()))
	return entries, nil
}

// crashAt checks both kinds of crash on copies of the disk as it is now.
func (s *simulation) crashAt(place any) { s.crashOn(s.disk, s.lastEnd, place, 0) }

// crashOn is crashAt for a disk whose last crash was of the given kind, depth recoveries deep.
func (s *simulation) crashOn(disk *faultfs.Disk, earlier crashKind, place any, depth int) {
	outer := s.place
	s.place = fmt.Sprintf("%s, process death at %v", outer, place)
	s.examine(disk.ProcessDeath(), earlier, depth)
	s.place = fmt.Sprintf("%s, power loss at %v", outer, place)
	s.examine(disk.PowerLoss(s.dice.Uint64()), powerLoss, depth)
	s.place = outer
}

// examine reads an image, recovers it, and holds both results to the ledger.
func (s *simulation) examine(image *faultfs.Disk, kind crashKind, depth int) {
	s.tally[tallyCrashes]++
	s.tally[tallyNested] += min(depth, 1)
	if s.copy != nil && depth == 0 {
		s.examineCopy(image, s.copy)
	}
	if s.nesting > 0 && s.tally[tallyGap] == 0 && kind == powerLoss && !s.sync && !s.has(encryption) && s.hasGap(image) {
		s.tally[tallyGap]++
	}
	seen, err := s.readOnly(image)
	if s.created || !errors.Is(err, fs.ErrNotExist) {
		Must(s, err)
	}
	s.judge(seen, kind)

	fsys := s.inject(image)
	if depth < s.nesting && s.dice.IntN(120<<depth) == 0 {
		fsys.SetHook(s.guard(func(op faultfs.Op) error {
			if op.Kind.Mutates() {
				s.crashOn(image, kind, op, depth+1)
			}
			return nil
		}))
	}
	db, _, err := s.openOn(fsys, simDir, s.options(), s.keys)
	Must(s, err)
	fsys.SetHook(nil)
	recovered, err := scanStore(db)
	Must(s, err)
	WantEntries(s, recovered, seen)
	if len(seen) > 0 { // a scan asks no filter
		e := seen[s.dice.IntN(len(seen))]
		k, err := db.Keyspace(s.homeOf(e.Key).name, nil)
		Must(s, err)
		Must(s, ErrorOf(k.Get(e.Key)))
	}
	if s.dice.IntN(8) == 0 {
		s.carryOn(db, image, recovered)
		Must(s, db.Close()) // the others are left to the collector, with their disks
	}
}

// carryOn checks that a recovered store is sound, has made durable what it shows, and keeps a
// new write through the next crash.
func (s *simulation) carryOn(db *winnow.DB, image *faultfs.Disk, entries []winnow.Entry) {
	wantAfterPowerLoss := func(want []winnow.Entry) {
		got, err := s.readOnly(image.PowerLoss(s.dice.Uint64()))
		Must(s, err)
		WantEntries(s, got, want)
	}
	Must(s, db.Check(context.Background()))
	s.drain(db)
	s.wantOnly(image, FilesOf(db))
	wantAfterPowerLoss(entries)
	last := winnow.Entry{Key: Key(simKeys), Value: []byte("after the crash")}
	Must(s, errors.Join(db.Put(last.Key, last.Value), db.Sync()))
	wantAfterPowerLoss(append(entries, last))
	if s.keepsHistory() {
		gaps := s.tally[tallyFeedGaps]
		Must(s, ErrorOf(s.follow(db, append(entries, last))))
		s.tally[tallyResumed] += 1 - (s.tally[tallyFeedGaps] - gaps)
	}
}

// wantOnly insists that beside the manifest, the lock and files, the directory holds at most
// one file for each of the patterns.
func (s *simulation) wantOnly(disk *faultfs.Disk, files []string, patterns ...string) {
	names, err := disk.List(simDir)
	Must(s, err)
	patterns = slices.Concat(files, patterns, []string{manifest.FileName, manifest.LockName})
	if s.has(encryption) {
		patterns = append(patterns, manifest.EnvelopeName)
	}
	for _, name := range names {
		i := slices.IndexFunc(patterns, func(pattern string) bool { return faultfs.On(pattern)(faultfs.Op{Name: name}) })
		if i < 0 {
			s.Fatalf("%s is left over among %v", name, names)
		}
		patterns = slices.Delete(patterns, i, i+1)
	}
}

// drain does the background work that is due.
func (s *simulation) drain(db *winnow.DB) {
	for steps := 0; Step(db); steps++ {
		if steps > 10_000 {
			s.Fatalf("background work does not end")
		}
	}
}

// hasGap reports whether a log on the image begins after writes that the one before it has lost.
func (s *simulation) hasGap(image *faultfs.Disk) bool {
	names, _ := image.List(simDir) // there may be no directory yet
	var reached uint64
	for _, name := range names {
		if filepath.Ext(name) != manifest.LogExt {
			continue
		}
		file, err := image.Open(filepath.Join(simDir, name))
		Must(s, err)
		defer file.Close()
		log, err := wal.NewReader(file, name)
		Must(s, err)
		for record, err := log.Next(); err == nil; record, err = log.Next() {
			if after, ok := batch.ParseStart(record); !ok {
				b, _ := batch.Parse(record)
				reached += uint64(b.Count)
			} else if reached > 0 && after > reached {
				return true
			} else {
				reached = after
			}
		}
	}
	return false
}

// crashEverywhere runs a workload, and crashes it after each step and before each operation that
// changes the disk. A crash before any other operation leaves what one of those does.
func (s *simulation) crashEverywhere(steps int) {
	s.nesting = 2
	s.hook = func(op faultfs.Op) error {
		if op.Kind.Mutates() {
			s.crashAt(op)
		}
		return nil
	}
	for range steps {
		Must(s, s.step())
		s.crashAt("its end")
	}
	if s.lastCopy != nil {
		s.discard(s.lastCopy)
	}
	s.abandon()
	s.wantNothingRevealed()
}

// fork returns a simulation that goes on as s would, with other crashes for each n. The store must not be open.
func (s *simulation) fork(n uint64) *simulation {
	c := *s
	c.rng, c.dice, c.clock, c.tally = rand.New(&c.source), rand.New(rand.NewPCG(s.seed, 2+n)), new(FakeClock), simTally{}
	c.clock.Advance(s.clock.Now().Sub(Epoch))
	c.keys, c.ledger.history, c.ledger.doubtful = slices.Clip(s.keys), slices.Clip(s.ledger.history), slices.Clip(s.ledger.doubtful)
	c.bucketDisk = s.bucketDisk.ProcessDeath()
	if s.search != nil {
		c.search = &Search{Secrets: s.search.Secrets}
	}
	c.mount(s.disk.ProcessDeath())
	return &c
}
