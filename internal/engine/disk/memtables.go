package disk

import (
	"errors"
	"io"

	"github.com/winnow/winnow/internal/batch"
	"github.com/winnow/winnow/internal/manifest"
	"github.com/winnow/winnow/memtable"
	"github.com/winnow/winnow/wal"
)

// A Refill turns the batches of a Replay back into memtables.
type Refill struct {
	Replay
	// Used has the logs that had writes, without their sizes.
	Used []manifest.PastLog

	pool *memtable.Pool
	full func(m *memtable.Table, lastSeq uint64) error
	mem  *memtable.Table
}

// NewRefill returns a replay of the writes after lastSeq that hands each memtable to full.
func NewRefill(pool *memtable.Pool, lastSeq uint64, full func(m *memtable.Table, lastSeq uint64) error) *Refill {
	r := &Refill{pool: pool, full: full}
	r.Replay = Replay{LastSeq: lastSeq, Apply: r.add}
	return r
}

func (r *Refill) add(log uint64, b batch.Batch) error {
	if len(r.Used) == 0 || r.Used[len(r.Used)-1].Number != log {
		r.Used = append(r.Used, manifest.PastLog{Number: log, After: r.LastSeq})
	}
	r.Used[len(r.Used)-1].Last = r.LastSeq + uint64(b.Count)
	if r.mem == nil || !r.mem.Fits(b.Count, len(b.Data)) {
		if err := r.Finish(); err != nil {
			return err
		}
		r.mem = r.pool.NewSmall(b.Count, len(b.Data))
	}
	batch.Insert(r.mem, b.Data, r.LastSeq)
	return nil
}

// Finish hands over the last memtable.
func (r *Refill) Finish() error {
	m := r.mem
	if m == nil {
		return nil
	}
	r.mem = nil
	return r.full(m, r.LastSeq)
}

// SecureLogs makes replayed logs durable, to be kept as history. It returns them with their sizes, or
// after an error none: a store can do without its history.
func (d *Dir) SecureLogs(logs []manifest.PastLog) []manifest.PastLog {
	for i, l := range logs {
		path := d.LogPath(l.Number)
		err := d.ReadLog(l.Number, func(r *wal.Reader) (err error) {
			for err == nil {
				_, err = r.Next()
			}
			logs[i].Size = r.Offset()
			return err
		})
		if !errors.Is(err, io.EOF) || d.truncate(path, logs[i].Size) != nil || d.Rewrite(path) != nil {
			return nil
		}
	}
	return logs
}

// truncate gives up what was reserved beyond a log's records, which no limit on history counts.
func (d *Dir) truncate(path string, size int64) error {
	file, err := d.OpenWritable(path)
	if err != nil {
		return err
	}
	return errors.Join(file.Truncate(size), file.Close())
}

// LogContent is the writes of one log.
type LogContent struct {
	Number  uint64
	Table   *memtable.Table
	LastSeq uint64
	Bytes   int

	operations int
}

// LoadLogs returns a memtable for each log that has writes after lastSeq, whatever its size. A
// store that goes on with such memtables can flush them one at a time, and let their logs go.
// It also returns the replay, for what that has found.
func (d *Dir) LoadLogs(pool *memtable.Pool, logs []uint64, lastSeq uint64) (contents []LogContent, measure *Replay, err error) {
	measure = &Replay{LastSeq: lastSeq, Apply: func(log uint64, b batch.Batch) error {
		if len(contents) == 0 || contents[len(contents)-1].Number != log {
			contents = append(contents, LogContent{Number: log})
		}
		c := &contents[len(contents)-1]
		c.operations += b.Count
		c.Bytes += len(b.Data)
		return nil
	}}
	if err := measure.Logs(d, logs); err != nil {
		return nil, nil, err
	}
	for i := range contents {
		c := &contents[i]
		c.Table = pool.NewSmall(c.operations, c.Bytes)
		c.LastSeq = lastSeq
		fill := Replay{LastSeq: lastSeq, Apply: func(_ uint64, b batch.Batch) error {
			batch.Insert(c.Table, b.Data, c.LastSeq)
			c.LastSeq += uint64(b.Count)
			return nil
		}}
		if err := fill.Logs(d, []uint64{c.Number}); err != nil {
			return nil, nil, err
		}
		lastSeq = c.LastSeq
	}
	return contents, measure, nil
}
