package disk

import (
	"crypto/rand"
	"errors"
	"fmt"
	"math"
	"sync"
	"syscall"
	"time"

	"github.com/winnow/winnow/internal/manifest"
	"github.com/winnow/winnow/internal/vfs"
)

const (
	// A volume is nearly full with less than this free, beyond twice what the memtables hold.
	nearlyFull = 1 << 30
	// While it is not, its free space is asked for this seldom.
	spaceInterval = 100 * time.Millisecond
	// A store of smallStore bytes or more then keeps smallReserve, in case others fill the volume.
	smallStore   = 16 << 20
	smallReserve = 512 << 10
	// maxSlack is room for a log of deletions, their table and a manifest.
	maxSlack = 2 << 20
	// A table takes at most 1/tablesPerVolume of its volume, so that there is room to rewrite one.
	tablesPerVolume = 64
	minTableLimit   = 256 << 10
	maxTableLimit   = 64 << 20
)

// Reserve is a file that holds room on the volume, so that deleting is a way out of a full disk.
//
// Puts are taken only while the reserve is whole. Work that frees space may use it: a flush,
// which lets a log go, a deletion, and the rewrite of a table that has dead data. Where the
// volume's size is not known, there is no reserve.
type Reserve struct {
	dir   *Dir
	total int64 // the volume's size, or 0

	mu        sync.Mutex // guards what follows
	held      int64      // the file's length
	wanted    int64      // by the last Cover
	lent      int64
	free      int64
	freeKnown time.Time
}

// OpenReserve returns the reserve of a directory that is locked.
func (d *Dir) OpenReserve() *Reserve {
	r := &Reserve{dir: d}
	if _, total, err := d.Space(); err == nil {
		r.total = total
		if info, err := d.Stat(r.path()); err == nil {
			r.held = info.Size()
		}
	}
	return r
}

func (r *Reserve) path() string { return r.dir.Join(manifest.ReserveName) }

// Active reports whether the volume's size is known.
func (r *Reserve) Active() bool { return r.total > 0 }

// TableLimit returns the size at which tables are cut on this volume.
func (r *Reserve) TableLimit() int64 {
	if !r.Active() {
		return maxTableLimit
	}
	return min(max(r.total/tablesPerVolume, minTableLimit), maxTableLimit)
}

// Slack returns the part of the reserve that is for deletions.
func (r *Reserve) Slack() int64 { return min(maxSlack, r.total/8) }

// Room returns the volume's free bytes, and how many more the reserve holds.
func (r *Reserve) Room() (free, reserved int64) {
	if !r.Active() {
		return math.MaxInt64 / 2, 0
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.askVolume()
	return r.free, r.held
}

// askVolume needs mu. If the volume does not answer, the writes themselves will find its limit.
func (r *Reserve) askVolume() {
	free, _, err := r.dir.Space()
	if err != nil {
		free = math.MaxInt64 / 2
	}
	r.free = free
	r.freeKnown = time.Now()
}

// Cover sizes the reserve for a store with so many bytes in memtables and in tables. If the
// volume has no room for that and for spare bytes more, it returns ENOSPC and keeps what it has.
func (r *Reserve) Cover(unflushed, stored, spare int64) error {
	if !r.Active() {
		return nil
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	roomy := func() bool { return r.free+r.held >= nearlyFull+2*unflushed }
	if !roomy() || time.Since(r.freeKnown) >= spaceInterval {
		r.askVolume()
	}
	var want int64
	switch {
	case !roomy():
		want = max(unflushed+min(2*r.TableLimit(), stored)+r.Slack()-r.lent, 0)
	case stored >= smallStore:
		want = smallReserve
	}
	r.wanted = want
	if want-r.held+spare > r.free-r.lent { // a borrower may have yet to use its room
		return fmt.Errorf("winnow: the volume of %s is full, but for room that is kept for deletions: %w", r.dir.Path(), syscall.ENOSPC)
	}
	if err := r.resize(want); errors.Is(err, syscall.ENOSPC) {
		return err
	}
	return nil // any other failure is no reason to refuse a write
}

// Refill follows a Cover that failed, and takes what there is before others do. It leaves a little
// that deletions under way may be counting on.
func (r *Reserve) Refill() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.askVolume()
	if size := min(r.wanted, r.held+r.free-r.lent-r.Slack()/4); size > r.held {
		_ = r.resize(size) // Cover has reported the trouble
	}
}

// Lend frees up to n bytes of the reserve for work that needs them, until the returned function
// is called.
func (r *Reserve) Lend(n int64) (giveBack func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.held == 0 || r.free >= nearlyFull+n {
		return func() {}
	}
	_ = r.resize(max(r.held-n, 0)) // the work itself finds out whether there is room
	r.lent += n
	return func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.lent -= n
	}
}

// Lending reports whether some work has borrowed room.
func (r *Reserve) Lending() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.lent > 0
}

// Spend frees the whole reserve. Puts are refused until there is room for it again.
func (r *Reserve) Spend() {
	r.mu.Lock()
	defer r.mu.Unlock()
	_ = r.resize(0) // the work itself finds out whether there is room
}

// resize needs mu.
func (r *Reserve) resize(size int64) error {
	if size == r.held {
		return nil
	}
	if size == 0 {
		err := IgnoreMissing(r.dir.Remove(r.path()))
		if err == nil {
			r.held = 0
		}
		return err
	}
	file, err := r.dir.OpenWritable(r.path())
	if err != nil && IgnoreMissing(err) == nil {
		r.held = 0
		file, err = r.dir.Create(r.path())
	}
	if err != nil {
		return err
	}
	defer file.Close()
	if size < r.held {
		err = file.Truncate(size)
	} else if err = allocate(file, r.held, size); err != nil {
		return errors.Join(err, file.Truncate(r.held))
	}
	if err == nil {
		r.held = size
	}
	return err
}

// allocate gives file disk space between two offsets. Where that takes writing, the bytes are
// random, so that a file system which compresses keeps them all.
func allocate(file vfs.File, from, to int64) error {
	err := file.Reserve(from, to-from)
	if !errors.Is(err, errors.ErrUnsupported) {
		return err
	}
	noise := make([]byte, min(to-from, 1<<20))
	rand.Read(noise)
	for ; from < to; from += int64(len(noise)) {
		if _, err := file.WriteAt(noise[:min(int64(len(noise)), to-from)], from); err != nil {
			return err
		}
	}
	return nil
}
