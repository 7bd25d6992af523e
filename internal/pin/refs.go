package pin

import "sync/atomic"

const (
	refStripeBits = 5
	refStripes    = 1 << refStripeBits
)

// Refs is a striped reference count, for holds that last too long for a pin.
// Its owner holds one reference in every stripe until Disown.
type Refs struct {
	emptied atomic.Int32
	stripes [refStripes]struct {
		extra atomic.Int64 // references, less the one that the owner starts with
		_     [56]byte
	}
}

// Hold adds a reference. It must happen before Disown.
func (r *Refs) Hold(stripe int) { r.stripes[stripe%refStripes].extra.Add(1) }

// Release drops a reference taken in the same stripe, and reports whether it was the last.
func (r *Refs) Release(stripe int) bool {
	return r.stripes[stripe%refStripes].extra.Add(-1) < 0 && r.emptied.Add(1) == refStripes
}

// Disown drops the owner's references, and reports whether they were the last.
func (r *Refs) Disown() (last bool) {
	for stripe := range refStripes {
		last = r.Release(stripe)
	}
	return last
}
