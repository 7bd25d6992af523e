package trial

import (
	"bytes"
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/winnow/winnow/bench/internal/driver"
	"github.com/winnow/winnow/internal/workload"
)

var errWrongAnswer = errors.New("wrong answer")

// linePad keeps what two workers write on different cache lines.
const linePad = 128

// A worker is one goroutine's operations on a store. It checks every answer, and
// allocates nothing once its buffers have grown. Its first failure stops the whole task group.
type worker struct {
	_      [linePad]byte
	data   *dataset
	client driver.Client
	stop   *atomic.Bool
	err    error

	rng     workload.Rand
	zipfian workload.ScrambledZipfian

	key, value   []byte
	keys, values [][]byte

	// The state of a scan or a GetMany, and its callbacks, which are bound once.
	seen         int
	previous     []byte
	onEntry      func(key, value []byte)
	onAbsentItem func(key, value []byte)
	_            [linePad]byte
}

func newWorker(data *dataset, client driver.Client, seed uint64, stop *atomic.Bool) *worker {
	w := &worker{
		data:     data,
		client:   client,
		stop:     stop,
		rng:      workload.NewRand(seed),
		zipfian:  *workload.NewScrambledZipfian(uint64(data.count), ^seed),
		key:      make([]byte, 0, linePad),
		value:    make([]byte, 0, linePad),
		previous: make([]byte, 0, linePad),
	}
	w.onEntry = w.checkEntry
	w.onAbsentItem = w.checkAbsent
	return w
}

func (w *worker) stopped() bool { return w.stop.Load() }

// check keeps the first error.
func (w *worker) check(err error) {
	if err != nil && w.err == nil {
		w.err = err
		w.stop.Store(true)
	}
}

func (w *worker) wrong(key []byte, fault string) {
	w.check(fmt.Errorf("%w: key %q %s", errWrongAnswer, key, fault))
}

func (w *worker) uniform() uint64 { return w.rng.Below(uint64(w.data.count)) }

func (w *worker) keyOf(record uint64) []byte {
	w.key = w.data.keys.Append(w.key[:0], record)
	return w.key
}

func (w *worker) checkValue(key, value []byte) {
	switch {
	case value == nil:
		w.wrong(key, "is missing")
	case !w.data.values.Check(key, value):
		w.wrong(key, "has a value that was never written")
	}
}

func (w *worker) checkAbsent(key, value []byte) {
	w.seen++
	if value != nil {
		w.wrong(key, "was found but never written")
	}
}

func (w *worker) checkEntry(key, value []byte) {
	switch order := bytes.Compare(key, w.previous); {
	case w.seen == 0 && len(w.previous) > 0 && order != 0:
		w.wrong(w.previous, "was passed over by a seek")
	case w.seen > 0 && order <= 0:
		w.wrong(key, "is out of order")
	}
	w.checkValue(key, value)
	w.previous = append(w.previous[:0], key...)
	w.seen++
}

func (w *worker) get(record uint64) {
	key := w.keyOf(record)
	value, err := w.client.Get(key)
	w.check(err)
	w.checkValue(key, value)
}

func (w *worker) has(tester driver.Tester, record uint64) {
	key := w.keyOf(record)
	found, err := tester.Has(key)
	w.check(err)
	if !found {
		w.wrong(key, "is missing")
	}
}

func (w *worker) getAbsent(record uint64) {
	w.key = w.data.keys.AppendMissing(w.key[:0], record)
	value, err := w.client.Get(w.key)
	w.check(err)
	w.checkAbsent(w.key, value)
}

func (w *worker) getManyAbsent(n int) {
	w.resize(n)
	for i, key := range w.keys {
		w.keys[i] = w.data.keys.AppendMissing(key[:0], w.uniform())
	}
	w.seen = 0
	w.check(w.client.GetMany(w.keys, w.onAbsentItem))
	if w.seen != n {
		w.wrong(w.keys[0], "began a lookup that did not answer each key once")
	}
}

// scan reads limit entries from start, which is a stored key or nil, or all that remain.
func (w *worker) scan(start []byte, limit int) {
	w.seen = 0
	w.previous = append(w.previous[:0], start...)
	w.check(w.client.Scan(start, limit, w.onEntry))
	atEnd := w.seen > 0 && w.seen < limit && bytes.Equal(w.previous, w.data.lastKey())
	if w.seen != limit && !atEnd {
		w.wrong(w.previous, "ended a scan too early or too late")
	}
}

func (w *worker) put(record uint64) {
	key := w.keyOf(record)
	w.value = w.data.values.Append(w.value[:0], key)
	w.check(w.client.Put(key, w.value))
}

func (w *worker) putBatch(records workload.Chooser, n int) {
	w.resize(n)
	for i := range n {
		w.keys[i] = w.data.keys.Append(w.keys[i][:0], records.Next())
		w.values[i] = w.data.values.Append(w.values[i][:0], w.keys[i])
	}
	w.check(w.client.PutBatch(w.keys, w.values))
}

// resize gives keys and values n buffers each.
func (w *worker) resize(n int) {
	if n > cap(w.keys) {
		w.keys, w.values = make([][]byte, n), make([][]byte, n)
	}
	w.keys, w.values = w.keys[:n], w.values[:n]
}
