package winnowraft

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/winnow/winnow"
)

// Keys of reservedKeyspace.
const (
	progressKey      = "progress"
	sessionKeyPrefix = "session/" // then a session; the value is its last serial, and that proposal's outcomes
)

const progressHeader header = "WnP\x01"

// clockStep is how far the store's clock moves at a time, in milliseconds. See state.moveClock.
const clockStep = 100

// progress is how far a state has come. It is written in one batch with each entry.
type progress struct {
	applied    uint64
	time       int64 // the latest of any entry
	lastExpiry int64 // the latest that any write has set
}

// clock returns the time by which keys expire.
func (p progress) clock() int64 { return p.time - p.time%clockStep }

// expiresBy reports whether a key may expire if the time moves on to now.
func (p progress) expiresBy(now int64) bool {
	return p.lastExpiry > p.clock() && now-now%clockStep > p.clock()
}

func (p progress) encode() []byte {
	return appendNumbers([]byte(progressHeader), p.applied, uint64(p.time), uint64(p.lastExpiry))
}

func decodeProgress(record []byte) (progress, error) {
	d := decoder{rest: record}
	d.header(progressHeader)
	p := progress{d.number(), int64(d.number()), int64(d.number())}
	return p, d.finish()
}

func readProgress(reserved *winnow.Keyspace) (progress, error) {
	record, err := reserved.Get([]byte(progressKey))
	if errors.Is(err, winnow.ErrNotFound) {
		return progress{}, nil
	} else if err != nil {
		return progress{}, err
	}
	return decodeProgress(record)
}

// A state is the open store of the replicated keys. Its content depends on the entries applied and
// on nothing else: the store's clock is theirs. One goroutine applies, and any may read.
type state struct {
	cfg      *Config
	db       *winnow.DB
	reserved *winnow.Keyspace
	progress progress // belongs to the goroutine that applies

	clock    atomic.Int64
	changing sync.RWMutex // held while the keys or the clock change, so that begin can see one moment twice

	mu        sync.RWMutex
	keyspaces map[string]*winnow.Keyspace // the user's, with the default one
	drops     atomic.Uint64
}

func openState(cfg *Config, dir string) (*state, error) {
	s := &state{cfg: cfg, keyspaces: map[string]*winnow.Keyspace{}}
	var err error
	if s.db, err = winnow.Open(dir, cfg.stateOptions(s.clock.Load)); err != nil {
		return nil, err
	}
	if err := errors.Join(cfg.mark(dir), s.load()); err != nil {
		return nil, errors.Join(err, s.db.Close())
	}
	return s, nil
}

func (s *state) load() (err error) {
	if s.reserved, err = s.db.Keyspace(reservedKeyspace, nil); err != nil {
		return err
	}
	for _, k := range s.db.Stats().Keyspaces {
		if k.Name == reservedKeyspace {
			continue
		}
		if k.Operator != "" {
			if err := s.checkOperator(k.Name, k.Operator); err != nil {
				return err
			}
		}
		if s.keyspaces[k.Name], err = s.db.Keyspace(k.Name, s.cfg.keyspaceOptions(k.Name)); err != nil {
			return err
		}
	}
	s.progress, err = readProgress(s.reserved)
	s.clock.Store(s.progress.clock())
	return err
}

// checkOperator fails on a node that would read a keyspace differently from the others.
func (s *state) checkOperator(keyspace, name string) error {
	if has := s.cfg.operator(keyspace); has != name {
		return fmt.Errorf("winnowraft: keyspace %q has the merge operator %q, and this node's Config gives it %q: %w", keyspace, name, has, winnow.ErrMerge)
	}
	return nil
}

// keyspace returns nil for one that does not exist, which reads as empty.
func (s *state) keyspace(name string) *winnow.Keyspace {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.keyspaces[name]
}

func (s *state) names() []string {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return slices.Sorted(maps.Keys(s.keyspaces))[1:]
}

// create is durable at once. So the earlier entries are made durable first, or a replay of them
// would find the keyspace too soon.
func (s *state) create(name string) error {
	if s.keyspace(name) != nil {
		return nil
	}
	if err := s.db.Sync(); err != nil {
		return err
	}
	k, err := s.db.Keyspace(name, s.cfg.keyspaceOptions(name))
	if err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.keyspaces[name] = k
	return nil
}

func (s *state) drop(name string) error {
	s.changing.Lock()
	defer s.changing.Unlock()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.drops.Add(1)
	if err := s.db.DropKeyspace(name); err != nil {
		return err
	}
	delete(s.keyspaces, name)
	return nil
}

// moveClock brings the time up to now.
//
// A compaction may drop a key for good as soon as the store's clock has passed its expiry. If a crash
// then took back entries from before that time, their replay would miss a key that other nodes saw.
// So those entries and the new time are synced first, and the clock moves in steps to keep that rare.
func (s *state) moveClock(now int64) error {
	next := s.progress
	next.time = max(next.time, now)
	if s.progress.expiresBy(now) {
		if err := s.reserved.Put([]byte(progressKey), next.encode()); err != nil {
			return err
		}
		if err := s.db.Sync(); err != nil {
			return err
		}
	}
	s.changing.Lock()
	defer s.changing.Unlock()
	s.progress = next
	s.clock.Store(next.clock())
	return nil
}

// commit writes txn together with the progress that it makes.
func (s *state) commit(txn *winnow.Txn, next progress) error {
	if err := txn.In(s.reserved).Put([]byte(progressKey), next.encode()); err != nil {
		return err
	}
	s.changing.Lock()
	defer s.changing.Unlock()
	if err := txn.Commit(); err != nil {
		return err
	}
	s.progress = next
	return nil
}

// begin returns two transactions that see the same moment, and the number of drops until then.
func (s *state) begin() (first, second *winnow.Txn, drops uint64) {
	s.changing.RLock()
	defer s.changing.RUnlock()
	return s.db.Begin(), s.db.Begin(), s.drops.Load()
}
