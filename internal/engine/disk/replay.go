package disk

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"

	"github.com/winnow/winnow/internal/base"
	"github.com/winnow/winnow/internal/batch"
	"github.com/winnow/winnow/internal/manifest"
	"github.com/winnow/winnow/internal/vfs"
	"github.com/winnow/winnow/wal"
)

func (d *Dir) openLog(number uint64) (vfs.File, error) {
	file, err := d.Open(d.LogPath(number))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, base.Corrupt(d.LogPath(number), 0, "the file is missing")
	}
	return file, err
}

// ReadLog gives read a reader of a log.
func (d *Dir) ReadLog(number uint64, read func(*wal.Reader) error) error {
	file, err := d.openLog(number)
	if err != nil {
		return err
	}
	defer file.Close()
	r, err := wal.NewReaderWith(file, d.LogPath(number), d.Keys.Log(number))
	if err != nil {
		return err
	}
	return read(r)
}

// A Replay reads the writes in logs, in order.
//
// A log begins by saying where the one before it ended. If that is further than the replay got,
// power was lost before the earlier log was synced, and what follows the gap must not be kept.
// But logs are synced in order, so after a gap a marker means damage.
type Replay struct {
	// LastSeq is the number of the last write before the batch that Apply is given.
	LastSeq uint64
	// Apply gets each batch, whose bytes hold until it returns, and the number of its log.
	Apply func(log uint64, b batch.Batch) error
	// Salvage, if set, is given each damage, and the replay goes on past damage and gaps. A log
	// that no longer says where it starts is taken to follow the write numbered SalvageSeq.
	Salvage    func(damage error)
	SalvageSeq uint64
	// Dropped gathers the keyspaces that the writes drop, and LastKeyspace is the highest that they name.
	Dropped      []uint32
	LastKeyspace uint32

	gap bool
	// Where the last log before the gap ended.
	endPath   string
	endOffset int64
	// The same for the last that has begun, which is where Resume goes on.
	resumeLog    uint64
	resumeOffset int64
}

// Logs replays logs. It opens them all first, since a writer beside a read-only store may soon
// remove them.
func (r *Replay) Logs(d *Dir, numbers []uint64) error { return r.logs(d, numbers, false) }

// Resume replays what a writer has added to the logs since the last call. That may be one that failed.
func (r *Replay) Resume(d *Dir, numbers []uint64) error {
	r.gap = false // the writer may have finished one log and begun the next between two reads
	first, _ := slices.BinarySearch(numbers, r.resumeLog)
	return r.logs(d, numbers[first:], true)
}

func (r *Replay) logs(d *Dir, numbers []uint64, resume bool) error {
	files := make([]vfs.File, len(numbers))
	for i, number := range numbers {
		file, err := d.openLog(number)
		if err != nil {
			return err
		}
		defer file.Close()
		files[i] = file
	}
	for i, number := range numbers {
		log, err := wal.NewReaderWith(files[i], d.LogPath(number), d.Keys.Log(number))
		var offset int64
		if resume && number == r.resumeLog {
			offset = r.resumeOffset
		}
		if err == nil && resume {
			err = log.Resume(offset, wal.ToEnd)
		}
		if err == nil {
			err = r.log(log, number, d.LogPath(number), offset == 0)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// Gap reports whether the writes have ended at a gap, after which logs hold some that must not be kept.
func (r *Replay) Gap() bool { return r.gap }

// CheckKeyspaces returns an error if the writes are in a keyspace that state is too old to know of.
func (r *Replay) CheckKeyspaces(d *Dir, state manifest.State) error {
	if r.LastKeyspace > state.LastKeyspace {
		return base.Corrupt(d.Join(manifest.FileName), 0, fmt.Sprintf("it does not name keyspace %d, which the logs have", r.LastKeyspace))
	}
	return nil
}

func (r *Replay) log(log *wal.Reader, number uint64, path string, first bool) error {
	for ; ; first = false {
		record, err := r.next(log)
		if !first && !r.gap {
			r.resumeLog, r.resumeOffset = number, log.Offset()
		}
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return err
		}
		wellFormed, err := r.record(record, first, number, path)
		if err == nil && !wellFormed {
			err = r.damaged(base.Corrupt(path, log.Offset(), "a record is malformed"))
		}
		if err != nil {
			return err
		}
	}
	if !r.gap || r.endPath == "" {
		r.endPath, r.endOffset = path, log.Offset()
	}
	if r.gap && log.Synced() {
		return base.Corrupt(r.endPath, r.endOffset, "writes are missing before those that were synced in "+path)
	}
	return nil
}

func (r *Replay) next(log *wal.Reader) ([]byte, error) {
	for {
		record, err := log.Next()
		if !errors.Is(err, base.ErrCorrupt) || r.damaged(err) != nil {
			return record, err
		}
		if err := log.Skip(); err != nil {
			return nil, err
		}
	}
}

// damaged returns err, unless the replay is a salvage.
func (r *Replay) damaged(err error) error {
	if r.Salvage == nil {
		return err
	}
	r.Salvage(err)
	return nil
}

func (r *Replay) record(record []byte, first bool, number uint64, path string) (wellFormed bool, err error) {
	if first {
		if after, ok := batch.ParseStart(record); ok {
			r.start(after, path)
			return true, nil
		} else if r.Salvage == nil {
			return false, nil
		}
		r.LastSeq = max(r.LastSeq, r.SalvageSeq)
	}
	if r.gap {
		return true, nil
	}
	b, ok := batch.Parse(record)
	if !ok {
		return false, nil
	}
	for _, id := range b.Keyspaces {
		r.LastKeyspace = max(r.LastKeyspace, id)
	}
	if id := b.Dropped(); id != 0 {
		r.Dropped = append(r.Dropped, id)
	}
	err = r.Apply(number, b)
	r.LastSeq += uint64(b.Count)
	return true, err
}

// start takes note of a log that follows the write numbered after.
func (r *Replay) start(after uint64, path string) {
	switch {
	case after == r.LastSeq:
	case r.Salvage == nil:
		r.gap = true
	default:
		r.Salvage(base.Corrupt(cmp.Or(r.endPath, path), r.endOffset, "writes are missing before those in "+path))
		r.LastSeq = max(r.LastSeq, after)
	}
}
