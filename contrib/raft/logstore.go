package winnowraft

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"sync"

	"github.com/hashicorp/raft"

	"github.com/winnow/winnow"
)

const (
	// maxEntrySize bounds an entry's data and extensions, and leaves room for its other fields.
	maxEntrySize = winnow.MaxValueSize - 64
	// appendSize is where a long append is cut into batches, which also bounds the buffers kept.
	appendSize = 4 << 20
)

// Raft tells a missing stable key from a failure by this text, and by nothing else.
var errNoKey = errors.New("not found")

// LogStore is a [raft.LogStore] and a [raft.StableStore]. Every change is on disk when its
// method returns. It is safe from any goroutine.
type LogStore struct {
	db   *winnow.DB
	sync func() error

	mu     sync.Mutex // orders appends, and guards what follows
	batch  winnow.Batch
	record []byte
	// Entries in this span belong to appends that failed, and may or may not be stored. Raft
	// takes them to be absent, so the next append deletes them. Otherwise a restart could find
	// them after entries of a later term, and Raft would misjudge how new its log is.
	failed span
}

var (
	_ raft.LogStore    = (*LogStore)(nil)
	_ raft.StableStore = (*LogStore)(nil)
)

// A span is the indexes from first to last, both included.
type span struct{ first, last uint64 }

var noSpan = span{first: math.MaxUint64}

func (s span) keys() winnow.Range {
	return winnow.Range{Start: logKey(s.first), End: append(logKey(s.last), 0)}
}

func logKey(index uint64) []byte {
	return binary.BigEndian.AppendUint64(append(make([]byte, 0, 10), logSpace), index)
}

// NewLogStore keeps Raft's log and votes in db, which must be empty or have had only that use.
// Open db with [winnow.Options.Sync], so that nothing can be read before it is on disk.
func NewLogStore(db *winnow.DB) (*LogStore, error) {
	s := &LogStore{db: db, sync: db.Sync, failed: noSpan}
	if err := s.syncAfter(claim(db, logRole)); err != nil {
		return nil, err
	}
	return s, nil
}

// syncAfter takes the result of a write, and waits for the disk if it succeeded.
func (s *LogStore) syncAfter(err error) error {
	if err != nil {
		return err
	}
	return s.sync()
}

// FirstIndex returns the lowest index in the log, or 0 if it is empty.
func (s *LogStore) FirstIndex() (uint64, error) { return s.edge((*winnow.Iterator).First) }

// LastIndex returns the highest index in the log, or 0 if it is empty.
func (s *LogStore) LastIndex() (uint64, error) { return s.edge((*winnow.Iterator).Last) }

func (s *LogStore) edge(move func(*winnow.Iterator) bool) (uint64, error) {
	it := s.db.NewIterator(winnow.Prefix([]byte{logSpace}), winnow.KeysOnly())
	defer it.Close()
	if !move(it) {
		return 0, it.Err()
	}
	return decodeUint64(it.Key()[1:])
}

// GetLog reads the entry at index into log, or returns [raft.ErrLogNotFound].
func (s *LogStore) GetLog(index uint64, log *raft.Log) error {
	record, err := s.db.Get(logKey(index))
	if errors.Is(err, winnow.ErrNotFound) {
		return raft.ErrLogNotFound
	} else if err != nil {
		return err
	}
	d := decoder{rest: record}
	*log = d.log(index)
	return d.finish()
}

func (d *decoder) log(index uint64) raft.Log {
	return raft.Log{
		Index: index, Term: d.number(), Type: raft.LogType(d.number()),
		AppendedAt: d.time(), Extensions: d.bytes(), Data: d.bytes(),
	}
}

func appendLog(dst []byte, log *raft.Log) []byte {
	dst = binary.AppendUvarint(binary.AppendUvarint(dst, log.Term), uint64(log.Type))
	return appendBytes(appendBytes(appendTime(dst, log.AppendedAt), log.Extensions), log.Data)
}

// StoreLog stores one entry.
func (s *LogStore) StoreLog(log *raft.Log) error { return s.StoreLogs([]*raft.Log{log}) }

// StoreLogs stores the entries. If the data and extensions of one come within 64 bytes of
// [winnow.MaxValueSize], it returns [winnow.ErrTooLarge] and stores none.
func (s *LogStore) StoreLogs(logs []*raft.Log) error {
	for _, log := range logs {
		if size := len(log.Data) + len(log.Extensions); size > maxEntrySize {
			return fmt.Errorf("winnowraft: entry %d has %d bytes, and the limit is %d: %w", log.Index, size, maxEntrySize, winnow.ErrTooLarge)
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.syncAfter(s.write(logs)); err != nil {
		for _, log := range logs {
			s.failed = span{min(s.failed.first, log.Index), max(s.failed.last, log.Index)}
		}
		return err
	}
	s.failed = noSpan
	return nil
}

func (s *LogStore) write(logs []*raft.Log) error {
	s.batch.Reset()
	if s.failed != noSpan {
		s.batch.DeleteRange(s.failed.keys())
	}
	for _, log := range logs {
		s.record = appendLog(s.record[:0], log)
		s.batch.Put(logKey(log.Index), s.record)
		if s.batch.Size() >= appendSize {
			err := s.db.Write(&s.batch)
			s.batch = winnow.Batch{}
			s.record = nil
			if err != nil {
				return err
			}
		}
	}
	return s.db.Write(&s.batch)
}

// DeleteRange deletes the entries from first to last, both included, at a cost that does not
// depend on how many there are.
func (s *LogStore) DeleteRange(first, last uint64) error {
	return s.syncAfter(s.db.DeleteRange(span{first, last}.keys()))
}

// Set sets a stable key.
func (s *LogStore) Set(key, value []byte) error {
	return s.syncAfter(s.db.Put(inSpace(stableSpace, key), value))
}

// Get returns the value of a stable key. For a missing one the error's text is "not found".
func (s *LogStore) Get(key []byte) ([]byte, error) {
	value, err := s.db.Get(inSpace(stableSpace, key))
	if errors.Is(err, winnow.ErrNotFound) {
		return nil, errNoKey
	}
	return value, err
}

// SetUint64 is Set for a number.
func (s *LogStore) SetUint64(key []byte, value uint64) error { return s.Set(key, encodeUint64(value)) }

// GetUint64 is Get for a number.
func (s *LogStore) GetUint64(key []byte) (uint64, error) {
	value, err := s.Get(key)
	if err != nil {
		return 0, err
	}
	return decodeUint64(value)
}
