package crash

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/winnow/winnow"
	. "github.com/winnow/winnow/internal/storetest"
)

const simKeys = 60

// A simAction is one kind of step in a simulation's workload.
type simAction struct {
	name   string
	weight int
	do     func(*simulation) error
}

// A simExtra is an action that only some stores can take.
type simExtra struct {
	simAction
	possible func(*simulation) bool
}

func using(f feature) func(*simulation) bool { return func(s *simulation) bool { return s.uses(f) } }

func atFormat(format int) func(*simulation) bool {
	return func(s *simulation) bool { return s.format == format }
}

var simExtras = []simExtra{
	{simAction{"upgrade", 1, (*simulation).upgrade}, atFormat(1)},
	{simAction{"merges", 2, (*simulation).merges}, using(keyspaces)},
	{simAction{"DropKeyspace", 2, (*simulation).dropKeyspace}, using(keyspaces)},
	{simAction{"ChangeKey", 2, (*simulation).changeKey}, using(encryption)},
	{simAction{"load of many rows", 1, (*simulation).manyRows}, using(denseFilters)},
	{simAction{"others take the memory", 1, (*simulation).crowd}, func(s *simulation) bool { return s.has(sharedMemory) }},
	{simAction{"following the feed", 4, (*simulation).consume}, (*simulation).keepsHistory},
	{simAction{"EraseHistory", 1, (*simulation).eraseHistory}, (*simulation).mayErase},
	{simAction{"backup.Stream and restore", 1, (*simulation).streamToBucket}, (*simulation).keepsHistory},
}

// allActions returns simActions and simExtras.
func allActions() (all []simExtra) {
	for _, a := range simActions {
		all = append(all, simExtra{a, func(*simulation) bool { return true }})
	}
	return append(all, simExtras...)
}

var simActions = []simAction{
	{"write", 12, (*simulation).single},
	{"batch", 12, (*simulation).batch},
	{"transaction", 3, (*simulation).transaction},
	{"PutIfAbsent", 2, (*simulation).putIfAbsent},
	{"CompareAndSwap", 2, (*simulation).compareAndSwap},
	{"load", 1, func(s *simulation) error { return s.load() }},
	{"load with ReplaceAll", 1, func(s *simulation) error { return s.load(winnow.ReplaceAll()) }},
	{"Sync", 2, func(s *simulation) error { return s.durably(s.db.Sync()) }},
	{"Flush", 1, func(s *simulation) error { return s.durably(s.db.Flush()) }},
	{"Compact", 1, func(s *simulation) error { return s.compact(Key(s.rng.IntN(s.keyCount()))) }},
	{"garbage in a blob file", 1, (*simulation).leaveGarbage},
	{"a log of large values", 1, (*simulation).keepLog},
	{"background work", 6, (*simulation).background},
	{"passing time", 2, (*simulation).passTime},
	{"linked checkpoint", 1, func(s *simulation) error { return s.checkpoint(s.fsys) }},
	{"copied checkpoint", 1, func(s *simulation) error { return s.checkpoint(noLinks{s.fsys}) }},
	{"restore", 1, (*simulation).restore},
	{"backup.Create and restore", 1, (*simulation).backUpToBucket},
	{"Close", 1, (*simulation).close},
	{"crash", 1, (*simulation).crash},
}

// deal returns the next action. They come from a shuffled deck, so even a short run has most.
func (s *simulation) deal() simAction {
	if s.db == nil {
		return simAction{name: "Open", do: (*simulation).open}
	}
	for {
		if len(s.deck) == 0 {
			s.deck = nil // a fork has the old one too
			for _, a := range allActions() {
				s.deck = append(s.deck, slices.Repeat([]simExtra{a}, a.weight)...)
			}
			s.rng.Shuffle(len(s.deck), func(i, j int) { s.deck[i], s.deck[j] = s.deck[j], s.deck[i] })
		}
		a := s.deck[0]
		if s.deck = s.deck[1:]; a.possible(s) {
			return a.simAction
		}
	}
}

// randomPut gives values that lie within a sector, cross pages, and bypass the log's buffer.
func (s *simulation) randomPut() (winnow.Op, []winnow.PutOption) {
	size := s.rng.IntN(300)
	if odds := s.rng.IntN(200); odds == 0 {
		size += 32 << 10
	} else if odds < 8 {
		size += 3 << 10
	}
	op := winnow.Op{Kind: winnow.OpPut, Key: Key(s.rng.IntN(s.keyCount())), Value: simNoise(s.rng, size)}
	if s.rng.IntN(5) == 0 {
		op.Expiry = s.clock.Now().Add(time.Duration(1+s.rng.IntN(5)) * time.Second)
	}
	return op, []winnow.PutOption{winnow.WithExpiry(op.Expiry)}
}

// valueMark begins every value that is long enough, so that it can be searched for on the disk.
const valueMark = "a plain value"

func simNoise(rng *rand.Rand, size int) []byte {
	b := append(make([]byte, 0, size+len(valueMark)), valueMark...)
	for len(b) < size {
		b = binary.LittleEndian.AppendUint64(b, rng.Uint64())
	}
	return b[:size:size]
}

func (s *simulation) randomOp() (winnow.Op, []winnow.PutOption) {
	switch k := s.rng.IntN(s.keyCount()); s.rng.IntN(16) {
	case 0:
		end := slices.MinFunc([][]byte{Key(k + 1 + s.rng.IntN(6)), s.homeOf(Key(k)).keys.End}, bytes.Compare)
		return winnow.Op{Kind: winnow.OpDeleteRange, Range: winnow.Range{Start: Key(k), End: end}}, nil
	case 1, 2:
		return winnow.Op{Kind: winnow.OpDelete, Key: Key(k)}, nil
	case 3:
		op := winnow.Op{Kind: winnow.OpPut, Key: Key(k), Value: simNoise(s.rng, 40), KeepTTL: true}
		if s.uses(keyspaces) && k%2 == 0 {
			op.Kind = winnow.OpMerge
		}
		return op, []winnow.PutOption{winnow.KeepTTL()}
	}
	return s.randomPut()
}

// randomOps adds some operations to what in gives, and returns them.
func (s *simulation) randomOps(in func(*winnow.Keyspace) Writable) (ops []winnow.Op, err error) {
	for range 2 + s.rng.IntN(8) {
		op, opts := s.randomOp()
		ops = append(ops, op)
		err = errors.Join(err, s.performIn(in, op, opts...))
	}
	return ops, err
}

// commit enters in the ledger the write of ops that do makes.
func (s *simulation) commit(do func() error, ops ...winnow.Op) error {
	acknowledge := s.ledger.propose(ops, s.clock.Now())
	if err := do(); err != nil {
		return err
	}
	if acknowledge(); s.sync {
		s.ledger.synced()
	}
	return nil
}

// durably follows a call that promises to make every earlier write durable.
func (s *simulation) durably(err error) error {
	if err == nil {
		s.ledger.synced()
	}
	return err
}

func (s *simulation) single() error {
	op, opts := s.randomOp()
	return s.commit(func() error { return s.performIn(directly, op, opts...) }, op)
}

func (s *simulation) batch() error {
	var b winnow.Batch
	ops, err := s.randomOps(func(k *winnow.Keyspace) Writable { return BatchWriter{Batch: b.In(k)} })
	if err != nil {
		return err
	}
	return s.commit(func() error { return s.db.Write(&b) }, ops...)
}

func (s *simulation) transaction() error {
	txn := s.db.Begin()
	defer func() { Must(s, txn.Rollback()) }()
	if _, err := txn.Has(Key(s.rng.IntN(s.keyCount()))); err != nil {
		return err
	}
	ops, err := s.randomOps(func(k *winnow.Keyspace) Writable { return txn.In(k) })
	if err != nil {
		return err
	}
	return s.commit(txn.Commit, ops...)
}

func (s *simulation) putIfAbsent() error {
	op, opts := s.randomPut()
	_, present := s.ledger.present.Get(op.Key, s.clock.Now())
	return s.conditional(op, !present, func(k *winnow.Keyspace) (bool, error) { return k.PutIfAbsent(op.Key, op.Value, opts...) })
}

func (s *simulation) compareAndSwap() error {
	op, opts := s.randomPut()
	old, present := s.ledger.present.Get(op.Key, s.clock.Now())
	return s.conditional(op, present, func(k *winnow.Keyspace) (bool, error) { return k.CompareAndSwap(op.Key, old.Value, op.Value, opts...) })
}

func (s *simulation) conditional(op winnow.Op, want bool, try func(*winnow.Keyspace) (bool, error)) error {
	k, err := s.in(op.Key)
	if err != nil {
		return err
	}
	do := func() error {
		done, err := try(k)
		if done != (want && err == nil) {
			s.Fatalf("a conditional put of %s returned %v, %v", op.Key, done, err)
		}
		return err
	}
	if !want {
		return do()
	}
	return s.commit(do, op)
}

func (s *simulation) load(opts ...winnow.LoadOption) error {
	home := s.homeOf(Key(s.rng.IntN(s.keyCount())))
	k, err := s.in(home.keys.Start)
	if err != nil {
		return err
	}
	l := k.NewLoader(opts...)
	defer l.Close()
	var ops []winnow.Op
	if replaced := home.keys; len(opts) > 0 {
		if home.name == "" {
			replaced.Start = nil // it also has the rows of manyRows, if their deletion failed
		}
		ops = append(ops, winnow.Op{Kind: winnow.OpDeleteRange, Range: replaced})
	}
	for range 1 + s.rng.IntN(24) {
		op, putOpts := s.randomPut()
		for !InRange(home.keys, string(op.Key)) {
			op.Key = Key(s.rng.IntN(s.keyCount()))
		}
		if err := l.Put(op.Key, op.Value, putOpts...); err != nil {
			return err
		}
		ops = append(ops, op)
	}
	return s.commitLoad(l, ops)
}

func (s *simulation) commitLoad(l *winnow.Loader, ops []winnow.Op) error {
	s.consumer.mayMeetGap = true
	return s.durably(s.commit(func() error { return l.Commit(context.Background()) }, ops...))
}

// leaveGarbage deletes one of two large values that share a file, and has the other moved.
func (s *simulation) leaveGarbage() error {
	var b winnow.Batch
	var puts []winnow.Op
	for _, k := range s.rng.Perm(simKeys / 2)[:2] {
		op := winnow.Op{Kind: winnow.OpPut, Key: Key(k), Value: simNoise(s.rng, 3<<10)}
		b.Put(op.Key, op.Value)
		puts = append(puts, op)
	}
	if err := s.commit(func() error { return s.db.Write(&b) }, puts...); err != nil {
		return err
	}
	if err := s.durably(s.db.Flush()); err != nil {
		return err
	}
	dead := winnow.Op{Kind: winnow.OpDelete, Key: puts[0].Key}
	if err := s.commit(func() error { return s.db.Delete(dead.Key) }, dead); err != nil {
		return err
	}
	return s.compact(dead.Key)
}

// compact compacts the keyspace of key.
func (s *simulation) compact(key []byte) error {
	k, err := s.in(key)
	if err != nil {
		return err
	}
	return s.durably(k.Compact(context.Background(), winnow.Range{}))
}

// keepLog flushes a memtable with nothing but large values, whose log becomes a blob file.
func (s *simulation) keepLog() error {
	if err := s.durably(s.db.Flush()); err != nil {
		return err
	}
	op := winnow.Op{Kind: winnow.OpPut, Key: Key(s.rng.IntN(s.keyCount())), Value: simNoise(s.rng, 16<<10*(1+s.rng.IntN(2))+s.rng.IntN(4000))}
	if err := s.commit(func() error { return s.performIn(directly, op) }, op); err != nil {
		return err
	}
	return s.durably(s.db.Flush())
}

func (s *simulation) background() error {
	for range 1 + s.rng.IntN(8) {
		Step(s.db)
	}
	return nil
}

// passTime lets keys expire and the periodic sync come due.
func (s *simulation) passTime() error {
	s.clock.Advance(2 * time.Second)
	Tick(s.db)
	return s.background()
}

// open settles the ledger: whatever the store shows after Open must be durable.
func (s *simulation) open() (err error) {
	opts := s.options()
	if s.has(sharedMemory) {
		s.memory, err = winnow.NewMemory(opts.MemoryBudget)
		Must(s, err)
		opts.Memory, opts.MemoryBudget = s.memory, 0
	}
	db, key, err := s.openOn(s.fsys, simDir, opts, s.keys)
	if s.db = db; err != nil {
		return err
	}
	if s.openedFormat = s.format; key != nil {
		s.keys = [][]byte{key}
	}
	entries, err := s.readOnly(s.disk)
	Must(s, err)
	s.judge(entries, s.lastEnd)
	s.ledger = ledgerOf(entries)
	s.created = true
	s.lastEnd = processDeath
	return nil
}

// close holds a Close that succeeds to more than a crash: no failed write may appear after it.
func (s *simulation) close() error {
	err := s.db.Close()
	if s.db = nil; err == nil {
		s.ledger = ledgerOf(s.acknowledged())
	}
	return err
}

// crash goes on with what a crash leaves of the disk.
func (s *simulation) crash() error {
	image := s.disk.ProcessDeath()
	if s.rng.IntN(2) == 0 {
		image = s.disk.PowerLoss(s.rng.Uint64())
		s.lastEnd = powerLoss
	}
	s.abandon()
	s.mount(image)
	return nil
}
