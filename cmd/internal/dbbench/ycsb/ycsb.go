// Package ycsb describes the core workloads of the Yahoo! Cloud Serving Benchmark, reads its
// workload files, and draws the operations that a workload asks for.
package ycsb

import (
	"sync"
	"sync/atomic"

	"github.com/winnow/winnow/internal/workload"
)

// An Op is a kind of operation.
type Op int

// The operations of YCSB's core workload.
const (
	Read Op = iota
	Update
	Insert
	Scan
	ReadModifyWrite
	opCount
)

// A Distribution says which records, or which scan lengths, are popular.
type Distribution string

// The distributions, as workload files spell them.
const (
	Uniform     Distribution = "uniform"
	Zipfian     Distribution = "zipfian"
	Latest      Distribution = "latest"
	Hotspot     Distribution = "hotspot"
	Sequential  Distribution = "sequential"
	Exponential Distribution = "exponential"
)

// A Workload is a mix of operations over numbered records.
type Workload struct {
	// These are 0 where a file leaves them to the command line.
	Records, Operations, Threads, Seconds int64

	Target                    int64            // operations a second, of all threads; 0 is no limit
	Mix                       [opCount]float64 // relative weights
	FieldCount, FieldLength   int64
	Requests                  Distribution
	Ordered                   bool // keys hold the record number and not its hash
	MinScan, MaxScan          int64
	ScanLengths               Distribution
	HotData, HotOps           float64
	RecentData, RecentPercent float64 // Exponential gives this percentage of requests to this newest fraction
}

// defaults returns what YCSB assumes for the properties that a file leaves out.
func defaults() Workload {
	return Workload{
		Mix:        [opCount]float64{Read: 0.95, Update: 0.05},
		FieldCount: 10, FieldLength: 100,
		Requests: Uniform,
		MinScan:  1, MaxScan: 1000, ScanLengths: Uniform,
		HotData: 0.2, HotOps: 0.8,
		RecentData: 0.8571428571, RecentPercent: 95,
	}
}

// Core returns one of the stock workloads, 'a' to 'f'.
func Core(letter byte) Workload {
	w := defaults()
	w.Requests = Zipfian
	w.MaxScan = 100
	w.Mix = map[byte][opCount]float64{
		'a': {Read: 0.5, Update: 0.5},
		'b': {Read: 0.95, Update: 0.05},
		'c': {Read: 1},
		'd': {Read: 0.95, Insert: 0.05},
		'e': {Scan: 0.95, Insert: 0.05},
		'f': {Read: 0.5, ReadModifyWrite: 0.5},
	}[letter]
	if letter == 'd' {
		w.Requests = Latest
	}
	return w
}

// RecordSize returns the bytes in a record, which the store holds as one value.
func (w Workload) RecordSize() int64 { return w.FieldCount * w.FieldLength }

// Records hands out the numbers of new records to concurrent inserts, and knows how many records
// can be read: those before the first insert that has not finished.
type Records struct {
	loaded         uint64 // how many there were at first
	next, readable atomic.Uint64
	turns          atomic.Uint64 // the Sequential requests of all clients

	mu    sync.Mutex
	early map[uint64]bool // inserts that finished before an earlier one
}

// NewRecords returns the count for a store that holds records 0 to n-1, where n is at least 1.
func NewRecords(n uint64) *Records {
	r := &Records{loaded: n, early: map[uint64]bool{}}
	r.next.Store(n)
	r.readable.Store(n)
	return r
}

// Readable returns how many records, from 0 on, are surely in the store.
func (r *Records) Readable() uint64 { return r.readable.Load() }

// Inserted notes that the record of an [Insert] is in the store.
func (r *Records) Inserted(record uint64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.early[record] = true
	for n := r.readable.Load(); r.early[n]; n++ {
		delete(r.early, n)
		r.readable.Store(n + 1)
	}
}

// A Client draws the operations of one thread.
type Client struct {
	rng      workload.Rand
	upTo     [opCount]float64 // the running sum of the mix
	records  *Records
	requests workload.Chooser
	lengths  workload.Chooser
	minScan  int64
}

// NewClient returns a client of the workload. Only [Latest] and [Exponential] requests choose
// records that were inserted after this call.
func (w Workload) NewClient(records *Records, seed uint64) *Client {
	c := &Client{rng: workload.NewRand(seed), records: records, minScan: w.MinScan}
	sum := 0.0
	for op, weight := range w.Mix {
		sum += weight
		c.upTo[op] = sum
	}
	switch n, seed := records.Readable(), c.rng.Uint64(); w.Requests {
	case Uniform:
		c.requests = workload.NewUniform(n, seed)
	case Zipfian:
		c.requests = workload.NewScrambledZipfian(n, seed)
	case Latest:
		c.requests = workload.NewLatest(&records.readable, seed)
	case Hotspot:
		c.requests = workload.NewHotspot(n, w.HotData, w.HotOps, seed)
	case Sequential:
		c.requests = inTurn{&records.turns, records.loaded}
	case Exponential:
		c.requests = workload.NewExponential(&records.readable, w.RecentData, w.RecentPercent/100, seed)
	}
	if n, seed := uint64(w.MaxScan-w.MinScan+1), c.rng.Uint64(); w.ScanLengths == Zipfian {
		c.lengths = workload.NewZipfian(n, seed)
	} else {
		c.lengths = workload.NewUniform(n, seed)
	}
	return c
}

// inTurn counts through n records together with the other clients, as in YCSB.
type inTurn struct {
	turns *atomic.Uint64
	n     uint64
}

func (c inTurn) Next() uint64 { return (c.turns.Add(1) - 1) % c.n }

// Next returns an operation and its record. After an [Insert], call [Records.Inserted].
func (c *Client) Next() (Op, uint64) {
	op := Read
	x := c.rng.Float64() * c.upTo[opCount-1]
	for op < opCount-1 && x >= c.upTo[op] {
		op++
	}
	if op == Insert {
		return op, c.records.next.Add(1) - 1
	}
	return op, c.requests.Next()
}

// ScanLength returns how many records the next [Scan] reads.
func (c *Client) ScanLength() int64 { return c.minScan + int64(c.lengths.Next()) }
