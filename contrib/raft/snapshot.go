package winnowraft

import (
	"bufio"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/hashicorp/raft"
	"github.com/klauspost/compress/s2"

	"github.com/winnow/winnow"
)

// A snapshot is an S2 stream, which compresses it and has a checksum for every block, of:
//
//	snapshot: header | applied index | record... | 0 | number of records
//	record: size | key | value | expiry
//
// The last two fields show that no part is missing.
const snapshotHeader header = "WnS\x01"

const maxRecordSize = winnow.MaxKeySize + winnow.MaxValueSize + 64

type snapshot struct {
	view    *winnow.Snapshot
	applied uint64
}

// Snapshot pins the present state and returns at once. The snapshot is streamed later, while
// entries go on being applied.
func (f *FSM) Snapshot() (raft.FSMSnapshot, error) {
	if err := f.Err(); err != nil {
		return nil, err
	}
	return &snapshot{f.db.NewSnapshot(), f.Applied()}, nil
}

func (s *snapshot) Release() { s.view.Close() }

func (s *snapshot) Persist(sink raft.SnapshotSink) error {
	w := s2.NewWriter(sink, s2.WriterConcurrency(1))
	if err := errors.Join(s.writeTo(w), w.Close()); err != nil {
		return errors.Join(err, sink.Cancel())
	}
	return sink.Close()
}

func (s *snapshot) writeTo(w io.Writer) error {
	if _, err := w.Write(binary.AppendUvarint([]byte(snapshotHeader), s.applied)); err != nil {
		return err
	}
	it := s.view.NewIterator(userRange(winnow.Range{}))
	defer it.Close()
	var record, framed []byte
	var count uint64
	for ok := it.First(); ok; ok = it.Next() {
		record = appendTime(appendBytes(appendBytes(record[:0], it.Key()), it.Value()), it.Expiry())
		framed = appendBytes(framed[:0], record)
		if _, err := w.Write(framed); err != nil {
			return err
		}
		count++
	}
	if err := it.Err(); err != nil {
		return err
	}
	_, err := w.Write(binary.AppendUvarint([]byte{0}, count))
	return err
}

// Restore replaces the state with a snapshot's, in one durable step, and ends a halt. Until
// then reads see the old state, and after an error it stays. A snapshot that is cut or damaged
// gives [winnow.ErrCorrupt]. The caller closes source, as Raft does.
func (f *FSM) Restore(source io.ReadCloser) error {
	loader := f.db.NewLoader(winnow.ReplaceAll())
	defer loader.Close()
	applied, err := load(loader, bufio.NewReader(s2.NewReader(source)))
	if isDamage(err) {
		return fmt.Errorf("winnowraft: the snapshot is cut or damaged: %w: %w", err, winnow.ErrCorrupt)
	} else if err != nil {
		return err
	}
	if err := loader.Commit(context.Background()); err != nil {
		return err
	}
	f.applied.Store(applied)
	f.halt.Store(nil)
	return nil
}

func isDamage(err error) bool {
	signs := []error{io.EOF, io.ErrUnexpectedEOF, s2.ErrCorrupt, s2.ErrCRC, s2.ErrUnsupported, s2.ErrTooLarge}
	return slices.ContainsFunc(signs, func(sign error) bool { return errors.Is(err, sign) })
}

// load puts the whole state into loader, in ascending order of key.
func load(loader *winnow.Loader, r *bufio.Reader) (applied uint64, err error) {
	head := make([]byte, len(snapshotHeader))
	if _, err := io.ReadFull(r, head); err != nil {
		return 0, err
	}
	if err := snapshotHeader.check(head); err != nil {
		return 0, err
	}
	if applied, err = binary.ReadUvarint(r); err != nil {
		return 0, err
	}
	if err := errors.Join(loader.Put(appliedKey, encodeUint64(applied)), loader.Put(roleKey, []byte(stateRole))); err != nil {
		return 0, err
	}
	count, err := loadRecords(loader, r)
	if err != nil {
		return 0, err
	}
	written, err := binary.ReadUvarint(r)
	if err == nil && written != count {
		err = fmt.Errorf("winnowraft: the snapshot has %d of its %d keys: %w", count, written, winnow.ErrCorrupt)
	}
	return applied, err
}

func loadRecords(loader *winnow.Loader, r *bufio.Reader) (count uint64, err error) {
	for record := []byte(nil); ; count++ {
		size, err := binary.ReadUvarint(r)
		if err != nil || size == 0 {
			return count, err
		}
		if size > maxRecordSize {
			return 0, errMalformed
		}
		record = slices.Grow(record[:0], int(size))[:size]
		if _, err := io.ReadFull(r, record); err != nil {
			return 0, err
		}
		d := decoder{rest: record}
		key := d.userKey()
		value := d.bytes()
		expiry := d.time()
		if err := d.finish(); err != nil {
			return 0, err
		}
		if err := loader.Put(key, value, winnow.WithExpiry(expiry)); err != nil {
			return 0, err
		}
	}
}
