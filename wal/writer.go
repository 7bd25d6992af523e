package wal

import (
	"cmp"
	"errors"
	"fmt"
	"math/rand/v2"
	"runtime"
	"sync"
	"time"

	"github.com/winnow/winnow/internal/base"
	"github.com/winnow/winnow/internal/crypt"
	"github.com/winnow/winnow/internal/vfs"
)

// Options says how a log will be used.
type Options struct {
	// Buffered holds records in memory until they are synced, so that a group of
	// them costs one write. Otherwise a record survives the process once appended.
	Buffered bool
	// FixedSize, if not zero, is the file's length for good, which lets a reader
	// see that it was cut. Records that do not fit are refused.
	FixedSize int64
	// ReserveStep, if not zero, is the least space that is reserved at once, instead of 1 MiB.
	ReserveStep int64
	// Format goes in the header, where it stops a reader that is too old for the records. 0 means 1.
	Format int
	// Secret, if not nil, encrypts the log, whose header then holds any Envelope. That needs format 2.
	Secret   *crypt.Secret
	Envelope *crypt.Envelope
}

// Writer appends to a log. It is safe for concurrent use.
//
// After a failed write or sync nobody knows what the file holds, and a second sync
// could succeed without writing anything. So the writer then refuses all further work.
type Writer struct {
	header
	name string

	mu      sync.Mutex // guards what follows
	out     output
	scratch []byte
	records int64
	written int64 // the end of the last record
	synced  int64
	syncing chan struct{} // closed when the running sync ends; nil if there is none
	arrived int           // callers of SyncTo since the last sync began
	group   int           // how many that sync served, with those who arrived while it ran
	err     error

	encrypter *crypt.Encrypter // nil for a plain log
	encrypted []byte
}

// Create makes a log whose header is durable. The caller syncs the directory.
func Create(fsys vfs.FS, name string, opts Options) (*Writer, error) {
	file, err := fsys.Create(name)
	if err != nil {
		return nil, err
	}
	w := &Writer{header: header{nonce: rand.Uint64() | 1, fixedSize: opts.FixedSize, format: uint32(max(opts.Format, base.Format1))}, name: name}
	encoded := w.encode(opts.Secret)
	if opts.Secret != nil {
		encoded = w.encrypt(encoded, opts)
	}
	w.out, w.synced = output{file: file, buffered: opts.Buffered, minStep: cmp.Or(opts.ReserveStep, minStep)}, w.start()
	if err := w.out.start(encoded, opts.FixedSize); err != nil {
		return nil, errors.Join(err, file.Close(), fsys.Remove(name))
	}
	return w, nil
}

// SizeFor returns a FixedSize that holds a first record of n bytes.
func SizeFor(n int) int64 { return headerSize + maxFraming + int64(n) + markerSize }

// Fits reports whether a record of n bytes, and the marker after it, would be accepted.
func (w *Writer) Fits(n int) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.fits(w.stored(n))
}

// stored returns the length that a payload of n bytes has in the file.
func (w *Writer) stored(n int) int {
	if w.encrypter != nil {
		return n + padding(n) + crypt.TagSize
	}
	return n
}

func (w *Writer) fits(n int) bool {
	return w.fixedSize == 0 || w.out.end+SizeFor(n)-headerSize <= w.fixedSize
}

// Append adds a record, which must not be empty, and returns the offset of its end.
// A failure to reserve space writes nothing and leaves the writer usable.
func (w *Writer) Append(payload []byte) (end int64, err error) { return w.AppendParts(nil, payload) }

// AppendParts is Append for a record that is head, which should be short, and then rest.
func (w *Writer) AppendParts(head, rest []byte) (end int64, err error) {
	w.mu.Lock()
	end, err = w.append(head, rest)
	w.mu.Unlock()
	return end, err
}

func (w *Writer) append(head, rest []byte) (int64, error) {
	if w.err != nil {
		return 0, w.err
	}
	length := len(head) + len(rest)
	if length == 0 || !w.fits(w.stored(length)) {
		return 0, fmt.Errorf("%s cannot hold a record of %d bytes", w.name, length)
	}
	err := w.out.reserve(maxFraming + int64(w.stored(length)) + markerSize)
	switch {
	case err != nil:
		return 0, err
	case w.encrypter != nil:
		err = w.writeEncrypted(head, rest)
	default:
		err = w.write(head, rest)
	}
	if err != nil {
		return 0, w.fail(err)
	}
	w.records++
	w.written = w.out.end
	return w.written, nil
}

func (w *Writer) write(head, rest []byte) error {
	w.scratch = w.appendFraming(w.scratch[:0], w.out.end, head, rest)
	return w.out.write(w.scratch, rest)
}

// Sync makes every record appended so far durable.
func (w *Writer) Sync() error {
	w.mu.Lock()
	end := w.written
	w.mu.Unlock()
	return w.SyncTo(end)
}

// SyncTo makes the log durable up to end. Concurrent callers share a sync: one
// performs it for all that has been appended, while the rest wait.
func (w *Writer) SyncTo(end int64) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.synced < end {
		w.arrived++
	}
	for w.synced < end {
		switch {
		case w.syncing != nil:
			w.follow(nil)
		case w.err != nil:
			return w.err
		default:
			w.syncing = make(chan struct{})
			w.gather()
			w.group, w.arrived = w.arrived, 0
			w.sync()
			w.group += w.arrived
			close(w.syncing)
			w.syncing = nil
		}
	}
	return nil
}

// Join waits while other callers sync, unless done is closed first. It reports whether they have
// made the log durable up to end.
func (w *Writer) Join(done <-chan struct{}, end int64) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.synced < end && w.syncing != nil {
		w.arrived++
		for w.synced < end && w.syncing != nil && w.follow(done) {
		}
		if w.synced < end {
			w.arrived = max(w.arrived-1, 0) // it comes again, in SyncTo
		}
	}
	return w.synced >= end
}

// follow releases mu until the running sync ends, or else until done is closed, which gives false.
func (w *Writer) follow(done <-chan struct{}) bool {
	ended := w.syncing
	w.mu.Unlock()
	defer w.mu.Lock()
	select {
	case <-ended:
		return true
	case <-done:
		return false
	}
}

// gather lets the writers that the last sync released come back with their next records. Without
// it they split into two groups that take turns. It gives up once nobody has come for a moment, or
// more records have come than they can account for.
func (w *Writer) gather() {
	const maxYields, patience = 200, 40 * time.Microsecond
	most := w.records + int64(w.group)
	for seen := -1; seen < w.arrived && w.arrived < w.group; {
		seen = w.arrived
		began := time.Now()
		for yields := 0; seen == w.arrived && yields < maxYields && w.records <= most && time.Since(began) < patience; yields++ {
			w.mu.Unlock()
			runtime.Gosched()
			w.mu.Lock()
		}
	}
}

// sync releases mu while it waits for the disk.
func (w *Writer) sync() {
	if w.err != nil {
		return
	}
	end := w.out.end
	err := w.out.prepareSync()
	if err == nil {
		w.mu.Unlock()
		err = w.out.file.Sync()
		w.mu.Lock()
	}
	if err == nil {
		w.synced = end
		err = w.mark()
	}
	if err != nil {
		_ = w.fail(err) // every waiter reads w.err
	}
}

// mark appends a marker, which is only evidence. So one that cannot be written is left out,
// unless records were to go with it: nobody waits for it, and the error would fall on a later
// caller, when the fault may have cleared.
func (w *Writer) mark() error {
	if w.err != nil || w.out.reserve(markerSize) != nil {
		return nil
	}
	at, alone := w.out.end, len(w.out.pending) == 0
	w.scratch = w.appendMarker(w.scratch[:0], at, w.synced)
	err := w.out.write(w.scratch, nil)
	if err == nil {
		err = w.out.flush()
	}
	if err != nil && alone {
		w.out.end, err = at, nil
	}
	return err
}

// Seal syncs the log and gives up the space that was reserved beyond it, after which the file never
// changes. It returns the file's length. No Append may follow or be under way.
func (w *Writer) Seal() (size int64, err error) {
	if err := w.Sync(); err != nil {
		return 0, err
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	for w.syncing != nil {
		w.follow(nil)
	}
	if w.err != nil {
		return 0, w.err
	}
	w.out.unmap()
	size, w.syncing = w.out.end, make(chan struct{})
	w.mu.Unlock()
	if err = w.out.file.Truncate(size); err == nil {
		err = w.out.file.Sync()
	}
	w.mu.Lock()
	close(w.syncing)
	w.syncing = nil
	if err != nil {
		return 0, w.fail(err)
	}
	w.out.reserved = size
	return size, nil
}

func (w *Writer) fail(err error) error {
	if w.err == nil {
		w.err = fmt.Errorf("writing %s: %w", w.name, err)
	}
	return w.err
}

// Size returns how many bytes have been appended, and how many the file takes on disk.
func (w *Writer) Size() (used, allocated int64) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.out.end, max(w.out.end, w.out.reserved, w.fixedSize)
}

// Err returns the failure after which the writer refuses work, or nil.
func (w *Writer) Err() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.err
}

// Close releases the file without syncing it. Later calls that would need the file
// return ErrClosed.
func (w *Writer) Close() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	for w.syncing != nil {
		w.follow(nil)
	}
	if errors.Is(w.err, base.ErrClosed) {
		return nil
	}
	w.err = base.ErrClosed
	return w.out.close()
}
