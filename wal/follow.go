package wal

import "math"

// ToEnd is the limit for Resume that means all of the file.
const ToEnd = math.MaxInt64

// Resume has the reader go on from offset, which is 0 or an earlier Offset, in a log that may have grown
// since. It reads nothing from limit on. From now on Next takes zeros for the end without looking
// past them, so that a call costs what was appended and not what is reserved.
func (r *Reader) Resume(offset, limit int64) error {
	size, err := r.file.Size()
	if err != nil || r.nonce == 0 {
		return err
	}
	r.size, r.next = min(size, limit), max(offset, r.start())
	r.buf, r.chunk, r.following = r.buf[:0], firstChunk, true
	return nil
}

// SyncedTo returns the offset up to which the last marker that Next has passed shows the log durable.
func (r *Reader) SyncedTo() int64 { return r.syncedTo }

// SyncedTo returns the offset up to which the log is durable.
func (w *Writer) SyncedTo() int64 {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.synced
}
