package dbbench

import (
	"bytes"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/HdrHistogram/hdrhistogram-go"
	"golang.org/x/sys/cpu"

	"github.com/winnow/winnow"
	"github.com/winnow/winnow/cmd/internal/dbbench/report"
	"github.com/winnow/winnow/internal/workload"
)

// A call is a kind of step, with a latency histogram of its own.
type call int

const (
	readCall call = iota
	writeCall
	updateCall
	deleteCall
	seekCall
	insertCall
	scanCall
	readModifyWriteCall
	mergeCall
	transactionCall
)

var callNames = [...]string{"read", "write", "update", "delete", "seek", "insert", "scan", "read-modify-write", "merge", "transaction"}

// An expectation is what is known about a key before it is looked up.
type expectation int

const (
	mayExist expectation = iota
	mustExist
	mustNotExist
)

// A direction is the way that an iterator steps.
type direction func(*winnow.Iterator) bool

var (
	forwards  direction = (*winnow.Iterator).Next
	backwards direction = (*winnow.Iterator).Prev
)

// A valueCheck reports whether value belongs to key, and its version.
type valueCheck func(key, value []byte) (version uint64, ok bool)

// A thread is the state of one goroutine of a job. Only published is shared while it runs.
type thread struct {
	db          *winnow.DB
	spaces      []*winnow.Keyspace
	space       *winnow.Keyspace // the one that key belongs to
	id, quota   int64
	rng         workload.Rand
	keys        workload.Keys
	values      *workload.Values
	check       valueCheck  // nil if the store's values are unknown
	stored      expectation // for the key of a record
	missPercent float64

	versions  *versions
	inherited bool          // the store is older than versions, so a tracked key may have version 0
	readBegan uint64        // by the clock of versions
	writing   []*trackedKey // in the write that is under way

	key, value []byte // reused by every step
	iterator   *winnow.Iterator

	call                         call // of the last step
	ops, read, written           int64
	lookups, found, checked      int64
	merges, transactions, aborts int64
	added                        uint64 // by those, as the job's audit counts it
	began, ended                 time.Duration
	latencies                    [len(callNames)]*hdrhistogram.Histogram
	published                    atomic.Int64 // ops, a little behind
	_                            cpu.CacheLinePad
}

func (s *session) newThread(id, quota int64, values *workload.Values, check valueCheck) *thread {
	const room = 256 // enough that two threads' buffers do not share a cache line
	t := &thread{
		db: s.store.db, spaces: s.store.spaces, space: s.store.spaces[0],
		id: id, quota: quota, rng: workload.NewRand(s.seeds.Uint64()),
		keys: s.keys, values: values, check: check, missPercent: s.missPercent,
		versions: s.versions, inherited: s.useExisting,
		key: make([]byte, 0, room), value: make([]byte, 0, room),
	}
	if s.complete {
		t.stored = mustExist
	}
	return t
}

// valueCheck returns the check for the generated values that the store may hold, or nil.
func (s *session) valueCheck() valueCheck {
	c := s.home.contents
	if s.home.foreign || c.Dataset || c.Accumulated {
		return nil
	}
	values := workload.NewValues(int(min(c.LargestValue, winnow.MaxValueSize)), c.CompressionRatio)
	return func(key, value []byte) (uint64, bool) {
		if len(value) == 0 {
			return 0, c.EmptyValues
		}
		version, ok := values.Version(key, value)
		return version, ok || c.Transactions && isSetRecord(key, value)
	}
}

func (t *thread) recordLatency(took time.Duration) error {
	if t.latencies[t.call] == nil {
		t.latencies[t.call] = report.NewHistogram()
	}
	return t.latencies[t.call].RecordValue(int64(min(took, report.MaxLatency)))
}

// uniform returns a chooser of the thread's own over n records.
func (t *thread) uniform(n int64) *workload.Uniform {
	return workload.NewUniform(uint64(n), t.rng.Uint64())
}

// setKey makes t.key the key of a record.
func (t *thread) setKey(record uint64) {
	t.setSpace(record)
	t.key = t.keys.Append(t.key[:0], record)
}

// setMissingKey makes t.key the absent neighbour of a record's key.
func (t *thread) setMissingKey(record uint64) {
	t.setSpace(record)
	t.key = t.keys.AppendMissing(t.key[:0], record)
}

// setSpace deals the records out to the column families, as RocksDB does.
func (t *thread) setSpace(record uint64) {
	if len(t.spaces) > 1 {
		t.space = t.spaces[record%uint64(len(t.spaces))]
	}
}

// pickKey makes t.key the key of a record or, for --miss_percent of the calls, its absent neighbour.
func (t *thread) pickKey(record uint64) expectation {
	if t.missPercent > 0 && t.rng.Float64()*100 < t.missPercent {
		t.setMissingKey(record)
		return mustNotExist
	}
	t.setKey(record)
	return t.stored
}

// put writes t.key with its generated value.
func (t *thread) put() error { return t.putSized(t.values.Size()) }

func (t *thread) putSized(size int) error {
	t.beginPut(size)
	return t.endWrite(t.space.Put(t.key, t.value))
}

// beginPut makes t.value the next value of t.key. Call endWrite once it is written.
func (t *thread) beginPut(size int) {
	t.value = t.values.AppendVersion(t.value[:0], t.key, size, t.track(false))
	t.written += int64(len(t.key) + len(t.value))
}

// beginDelete is beginPut for a deletion.
func (t *thread) beginDelete() {
	t.track(true)
	t.written += int64(len(t.key))
}

func (t *thread) track(deletion bool) (version uint64) {
	k, version := t.versions.beginWrite(t.key, deletion)
	if k != nil {
		t.writing = append(t.writing, k)
	}
	return version
}

// endWrite passes on the outcome of a write. One that failed may yet take effect, so it never ends.
func (t *thread) endWrite(err error) error {
	if err == nil {
		for _, k := range t.writing {
			t.versions.endWrite(k)
		}
	}
	t.writing = t.writing[:0]
	return err
}

// beginRead goes before each call that takes a view of the store.
func (t *thread) beginRead() { t.readBegan = t.versions.now() }

// get looks up t.key and checks the answer.
func (t *thread) get(want expectation) error {
	t.beginRead()
	value, err := t.space.GetAppend(t.value[:0], t.key)
	if err != nil {
		if !errors.Is(err, winnow.ErrNotFound) {
			return err
		}
		return t.tally(t.key, false, want)
	}
	t.value = value
	if err := t.tally(t.key, true, want); err != nil {
		return err
	}
	return t.verify(t.key, value)
}

// tally counts a lookup, and fails if it contradicts what was written.
func (t *thread) tally(key []byte, found bool, want expectation) error {
	t.lookups++
	if found {
		t.found++
	}
	switch {
	case t.check == nil:
	case found && want == mustNotExist:
		return fmt.Errorf("found the key '%s', which was never written", report.Key(key))
	case !found && (want == mustExist || want == mayExist && t.versions.mustExist(key, t.readBegan)):
		return fmt.Errorf("did not find the key '%s', which was written", report.Key(key))
	}
	return nil
}

// verify counts a record that was read, and fails if its value is not the last one written.
func (t *thread) verify(key, value []byte) error {
	t.read += int64(len(key) + len(value))
	if t.check == nil {
		return nil
	}
	t.checked++
	version, ok := t.check(key, value)
	if !ok {
		return fmt.Errorf("the key '%s' has a wrong value, of %d bytes", report.Key(key), len(value))
	}
	mayBeTracked := version != 0 || t.inherited && len(value) >= workload.VersionedSize
	if mayBeTracked && t.versions.isStale(key, version, t.readBegan) {
		return fmt.Errorf("the key '%s' has a stale value, which was replaced or deleted before the read", report.Key(key))
	}
	return nil
}

// seek opens an iterator, as db_bench does for each seek, and reads up to n entries from t.key on.
func (t *thread) seek(want expectation, n int64, move direction) error {
	t.beginRead()
	it := t.space.NewIterator(winnow.Range{})
	valid := it.SeekGE(t.key)
	err := t.tally(t.key, valid && bytes.Equal(it.Key(), t.key), want)
	for ; valid && err == nil && n > 0; n-- {
		err = t.verify(it.Key(), it.Value())
		valid = n > 1 && move(it)
	}
	if failure := it.Close(); failure != nil {
		return failure // which also explains a key that was not found
	}
	return err
}

func (t *thread) closeIterator() error {
	if t.iterator == nil {
		return nil
	}
	return t.iterator.Close()
}
