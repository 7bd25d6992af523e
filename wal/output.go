package wal

import (
	"errors"
	"syscall"

	"github.com/winnow/winnow/internal/vfs"
)

const (
	// Space is reserved in steps that grow with the log.
	minStep = 1 << 20
	maxStep = 4 << 20
	// A record this long gains nothing from being copied to a mapping or a buffer.
	longRecord = 32 << 10
	// Syncing a mapping writes whole folios, of up to megabytes. So after a sync the
	// mapping is left alone until this much has been appended without another.
	unmappedAfterSync = 256 << 10
)

// output puts bytes at the end of a file, by the cheapest way that is safe: a store
// into a shared mapping, a pwrite, or a buffer if nothing matters before the next sync.
type output struct {
	file     vfs.File
	buffered bool
	end      int64  // includes pending
	pending  []byte // not yet written to the file

	minStep       int64
	reserved      int64
	cannotReserve bool
	zeroed        int64 // the reserved space has been written up to here
	lastSync      int64 // what end was then

	mapping   vfs.Mapping
	window    []byte // the mapping's bytes, which end at windowEnd
	windowEnd int64
	mapFrom   int64 // no mapping is used below this offset
	cannotMap bool
}

func (o *output) start(header []byte, fixedSize int64) error {
	if err := o.writeAt(header, 0); err != nil {
		return err
	}
	o.end = int64(len(header))
	var err error
	if fixedSize > 0 {
		o.cannotReserve = true
		if err = o.file.Reserve(0, fixedSize); errors.Is(err, errors.ErrUnsupported) {
			err = o.file.Truncate(fixedSize)
		}
	} else {
		err = o.reserve(1)
	}
	if err != nil {
		return err
	}
	return o.file.Sync()
}

// reserve makes sure that n more bytes will not run out of space, if the file system can.
func (o *output) reserve(n int64) error {
	if o.end+n <= o.reserved || o.cannotReserve {
		return nil
	}
	step := min(max(o.reserved, o.minStep), maxStep)
	limit := (o.end + n + step - 1) / step * step
	err := o.file.Reserve(o.reserved, limit-o.reserved)
	if errors.Is(err, syscall.ENOSPC) { // there may be room for the record, if not for a step
		limit = (o.end + n + vfs.MapAlignment - 1) / vfs.MapAlignment * vfs.MapAlignment
		err = o.file.Reserve(o.reserved, limit-o.reserved)
	}
	switch {
	case err == nil:
		o.reserved = limit
	case errors.Is(err, errors.ErrUnsupported):
		o.cannotReserve, err = true, nil
	}
	return err
}

// write appends framing and payload, for which space has been reserved.
func (o *output) write(framing, payload []byte) error {
	at := o.end
	o.end += int64(len(framing) + len(payload))
	if len(payload) < longRecord && o.mapped(at) {
		room := o.window[int64(len(o.window))-(o.windowEnd-at):]
		return vfs.Guard(func() { copy(room[copy(room, framing):], payload) })
	}
	o.pending = append(o.pending, framing...)
	if len(payload) >= longRecord {
		if err := o.flushTo(o.end - int64(len(payload))); err != nil {
			return err
		}
		return o.writeAt(payload, o.end-int64(len(payload)))
	}
	if o.pending = append(o.pending, payload...); o.buffered && len(o.pending) < longRecord {
		return nil
	}
	return o.flush()
}

// mapped reports whether the window holds the bytes from at to o.end, moving it if that helps.
func (o *output) mapped(at int64) bool {
	if o.end <= o.windowEnd {
		return true
	}
	if o.buffered || o.cannotMap || o.cannotReserve || at < o.mapFrom {
		return false
	}
	o.unmap()
	from := at / vfs.MapAlignment * vfs.MapAlignment
	mapping, err := o.file.MapWritable(from, o.reserved-from)
	if err != nil {
		o.cannotMap = true // pwrite does the same job
		return false
	}
	o.mapping, o.window, o.windowEnd = mapping, mapping.Bytes(), o.reserved
	return true
}

func (o *output) unmap() {
	if o.mapping != nil {
		_ = o.mapping.Close() // the pages stay in the file either way
		o.mapping, o.window, o.windowEnd = nil, nil, 0
	}
}

func (o *output) flush() error { return o.flushTo(o.end) }

// flushTo writes the pending bytes, which end at the given offset.
func (o *output) flushTo(end int64) error {
	if len(o.pending) == 0 {
		return nil
	}
	err := o.writeAt(o.pending, end-int64(len(o.pending)))
	o.pending = o.pending[:0]
	return err
}

func (o *output) writeAt(b []byte, at int64) error {
	_, err := o.file.WriteAt(b, at)
	return err
}

func (o *output) prepareSync() error {
	o.unmap()
	small := o.end-o.lastSync < longRecord
	o.lastSync, o.mapFrom = o.end, o.end+unmappedAfterSync
	if err := o.flush(); err != nil || !small {
		return err
	}
	return o.zeroAhead()
}

var zeros [128 << 10]byte

// zeroAhead serves a log with small, frequent syncs. The first write to a reserved block changes
// the file's metadata, which makes its sync half as slow again. This pays that once for many.
func (o *output) zeroAhead() error {
	from := max(o.end, o.zeroed)
	to := min(from+int64(len(zeros)), o.reserved)
	if from-o.end > longRecord/4 || from >= to {
		return nil
	}
	o.zeroed = to
	return o.writeAt(zeros[:to-from], from)
}

func (o *output) close() error {
	o.unmap()
	o.pending = nil
	return o.file.Close()
}
