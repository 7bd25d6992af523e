package winnowraft

import (
	"errors"
	"fmt"
	"math"

	"github.com/hashicorp/raft"

	"github.com/winnow/winnow"
)

// Stable keys. The first three are Raft's.
const (
	termKey          = "CurrentTerm"
	voteTermKey      = "LastVoteTerm"
	voteCandidateKey = "LastVoteCand"
	identityKey      = "node/identity"
	snapshotKey      = "node/snapshot"
	peerKeyPrefix    = "node/peer/" // then an id; the value is that peer's directory
)

// entryOverhead makes many small entries count towards a snapshot: a restart reads each.
const entryOverhead = 1 << 10

// nodeLog is a LogStore as Raft sees it in a Node: a write waits for the disk instead of failing.
// Only Raft's main goroutine writes through it.
type nodeLog struct {
	*LogStore
	writes   *retrier
	voteTerm []byte // waits for its candidate
}

// openLog opens the log store, whose lock is also that of the node's directory.
func openLog(cfg *Config) (*LogStore, error) {
	db, err := winnow.Open(cfg.path(logDir), cfg.logOptions())
	if err != nil {
		return nil, err
	}
	log, err := NewLogStore(db)
	if err == nil {
		err = cfg.mark(cfg.path(logDir))
	}
	if err != nil {
		return nil, errors.Join(err, db.Close())
	}
	return log, nil
}

func (l *nodeLog) StoreLog(log *raft.Log) error { return l.StoreLogs([]*raft.Log{log}) }

func (l *nodeLog) StoreLogs(logs []*raft.Log) error {
	return l.writes.do(func() error { return l.LogStore.StoreLogs(logs) })
}

func (l *nodeLog) DeleteRange(first, last uint64) error {
	return l.writes.do(func() error { return l.LogStore.DeleteRange(first, last) })
}

// SetUint64 holds back the term of a vote, which Raft stores just before the candidate. A crash
// between the two would give the previous candidate a vote in the new term, whatever its log.
func (l *nodeLog) SetUint64(key []byte, value uint64) error {
	if string(key) == voteTermKey {
		l.voteTerm = encodeUint64(value)
		return nil
	}
	// Raft panics at an error here. There is one only when the node is closing, and by then it
	// sends no message and stores nothing more, so nothing can come of a term that was not stored.
	_ = l.Set(key, encodeUint64(value))
	return nil
}

func (l *nodeLog) Set(key, value []byte) error {
	var b winnow.Batch
	b.Put(inSpace(stableSpace, key), value)
	if string(key) == voteCandidateKey {
		b.Put(inSpace(stableSpace, []byte(voteTermKey)), l.voteTerm)
	}
	return l.writes.do(func() error { return l.db.Write(&b) })
}

// lookup returns the value of a stable key, or nil.
func (s *LogStore) lookup(key string) ([]byte, error) {
	value, err := s.Get([]byte(key))
	if errors.Is(err, errNoKey) {
		return nil, nil
	}
	return value, err
}

// identity returns the node's, or the zero one if it has none yet.
func (s *LogStore) identity() (identity, error) {
	record, err := s.lookup(identityKey)
	if record == nil {
		return identity{}, err
	}
	d := decoder{rest: record}
	self := d.identity()
	return self, d.finish()
}

// termAt returns the term of the entry at index, or 0 if there is none.
func (s *LogStore) termAt(index uint64) (uint64, error) {
	var entry raft.Log
	if err := s.GetLog(index, &entry); err != nil && !errors.Is(err, raft.ErrLogNotFound) {
		return 0, err
	}
	return entry.Term, nil
}

// trim deletes the entries before index.
func (s *LogStore) trim(index uint64) error {
	if index == 0 {
		return nil
	}
	return s.DeleteRange(0, index-1)
}

// bytesAfter returns about how much the entries after index count towards a snapshot.
func (s *LogStore) bytesAfter(index, last uint64) (int64, error) {
	if last <= index {
		return 0, nil
	}
	estimate, err := s.db.Estimate(span{index + 1, last}.keys())
	return estimate.Bytes + int64(last-index)*entryOverhead, err
}

// startAt makes the log agree with a snapshot, after a crash while one was being installed.
func (s *LogStore) startAt(snapshot *raft.SnapshotMeta) error {
	switch term, err := s.termAt(snapshot.Index); {
	case err != nil || term == snapshot.Term:
		return err
	case term == 0:
		return s.trim(snapshot.Index)
	}
	return s.DeleteRange(0, math.MaxUint64)
}

// checkWhole returns an error unless every entry after index can be read. Raft would panic.
func (s *LogStore) checkWhole(index uint64) error {
	last, err := s.LastIndex()
	for index++; err == nil && index <= last; index++ {
		if err = s.GetLog(index, new(raft.Log)); err != nil {
			return fmt.Errorf("winnowraft: entry %d of the log: %w", index, err)
		}
	}
	return err
}
