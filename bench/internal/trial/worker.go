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
	viewer driver.Viewer // the client, if it is one
	stop   *atomic.Bool
	err    error

	rng     workload.Rand
	zipfian workload.ScrambledZipfian
	ahead   *lookahead // the uniform draws from a corpus
	stale   bool       // puts store the next record's value, to be overwritten

	key, value   []byte
	keys, values [][]byte

	// The state of a call that takes a callback, and the callbacks, which are bound once.
	first        uint64 // the record that the call starts at
	seen         int
	previous     []byte
	onEntry      func(key, value []byte)
	onValue      func(key, value []byte)
	onKey        func(key []byte)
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
	w.onValue = w.checkValue
	w.onKey = w.checkKey
	w.onAbsentItem = w.checkAbsent
	w.viewer, _ = client.(driver.Viewer)
	if data.corpus != nil {
		w.ahead = newLookahead(data.corpus, workload.NewUniform(uint64(data.count), w.rng.Uint64()), false)
		w.onEntry = w.checkCorpusEntry
	}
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

func (w *worker) uniform() uint64 {
	if w.ahead != nil {
		return w.ahead.Next()
	}
	return w.rng.Below(uint64(w.data.count))
}

func (w *worker) keyOf(record uint64) []byte {
	w.key = w.data.keys.Append(w.key[:0], record)
	return w.key
}

// valueOf returns what a put of the record stores.
func (w *worker) valueOf(buffer, key []byte, record uint64) []byte {
	if w.stale {
		record = (record + 1) % uint64(w.data.count)
	}
	return w.data.value(buffer, key, record)
}

// checkValue checks and counts the next value of a call.
func (w *worker) checkValue(key, value []byte) {
	switch {
	case value == nil:
		w.wrong(key, "is missing")
	case !w.data.check(key, value, w.first+uint64(w.seen)):
		w.wrong(key, "does not have the value that was written last")
	}
	w.seen++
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
}

// checkCorpusEntry knows which key must come, since a corpus is numbered in order.
func (w *worker) checkCorpusEntry(key, value []byte) {
	record := int(w.first) + w.seen
	if record >= w.data.count || !bytes.Equal(key, w.data.corpus.Key(record)) {
		w.wrong(key, "is not the next of a scan")
		return
	}
	w.checkValue(key, value)
}

// checkKey checks the order of a listing.
func (w *worker) checkKey(key []byte) {
	if bytes.Compare(key, w.previous) <= 0 {
		w.wrong(key, "is out of order")
	}
	w.previous = append(w.previous[:0], key...)
	w.seen++
}

func (w *worker) get(record uint64) {
	key := w.keyOf(record)
	w.first = record
	w.seen = 0
	if w.viewer != nil {
		w.check(w.viewer.View(key, w.onValue))
		return
	}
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

// seek reads limit entries from a record on, or all that remain.
func (w *worker) seek(record uint64, limit int) { w.scan(w.keyOf(record), record, limit) }

// scan is seek from start, which is the record's key, or nil with record 0.
func (w *worker) scan(start []byte, record uint64, limit int) {
	w.first = record
	w.seen = 0
	w.previous = append(w.previous[:0], start...)
	w.check(w.client.Scan(start, limit, w.onEntry))
	if w.seen != limit && (w.seen > limit || !w.atEnd()) {
		w.wrong(w.previous, "ended a scan too early or too late")
	}
}

// atEnd reports whether the last scan reached the last key.
func (w *worker) atEnd() bool {
	if w.data.corpus != nil {
		return int(w.first)+w.seen == w.data.count
	}
	return w.seen > 0 && bytes.Equal(w.previous, w.data.lastKey())
}

// list expects n keys, all longer than the prefix, between it and its end.
func (w *worker) list(prefix, end []byte, n int) {
	w.seen = 0
	w.previous = append(w.previous[:0], prefix...)
	w.check(w.client.(driver.Lister).List(prefix, end, w.onKey))
	if w.seen != n {
		w.wrong(prefix, "is the prefix of a listing that missed or invented keys")
	}
}

func (w *worker) put(record uint64) {
	key := w.keyOf(record)
	w.value = w.valueOf(w.value, key, record)
	w.check(w.client.Put(key, w.value))
}

func (w *worker) putBatch(records workload.Chooser, n int) {
	w.resize(n)
	for i := range n {
		record := records.Next()
		w.keys[i] = w.data.keys.Append(w.keys[i][:0], record)
		w.values[i] = w.valueOf(w.values[i], w.keys[i], record)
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
