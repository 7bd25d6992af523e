package winnow

import (
	"math"
	"time"

	"github.com/winnow/winnow/internal/base"
)

// PutOption sets when a key expires, to the millisecond. Of several, the last counts.
//
// From its expiry on a key reads as deleted, and its space comes back unaided.
type PutOption struct {
	expiry int64
	ttl    int64 // in milliseconds; if above 0, it stands in for expiry
	set    bool
}

// Times beyond these, millions of years away, count as the start and the end of time.
const (
	longAgo = -1 << 60
	farOff  = 1 << 60
)

// WithTTL makes the key expire d after the put is made, or added to a batch, transaction or
// load. With zero or less it has already expired.
func WithTTL(d time.Duration) PutOption {
	if d <= 0 {
		return PutOption{expiry: longAgo, set: true}
	}
	return PutOption{ttl: int64((d-1)/time.Millisecond) + 1, set: true}
}

// WithExpiry makes the key expire at t. The zero time means never.
func WithExpiry(t time.Time) PutOption {
	switch {
	case t.IsZero() || t.Unix() > farOff/1000:
		return PutOption{expiry: base.Never, set: true}
	case t.Unix() < longAgo/1000:
		return PutOption{expiry: longAgo, set: true}
	}
	return PutOption{expiry: t.UnixMilli(), set: true}
}

// KeepTTL keeps the expiry that the key has when the put is committed. A new key gets none.
// Given to Merge, it has the operand expire with the key.
func KeepTTL() PutOption { return PutOption{expiry: base.KeepExpiry, set: true} }

// Expiry returns what o asks for, to a [Writer] of your own: a time, or a TTL above zero, or to keep the
// key's expiry. With none of them the key never expires. The zero PutOption counts as not given.
func (o PutOption) Expiry() (at time.Time, ttl time.Duration, keep bool) {
	if !o.set || o.ttl > 0 {
		const longest = math.MaxInt64 / int64(time.Millisecond)
		return time.Time{}, time.Duration(min(o.ttl, longest)) * time.Millisecond, false
	}
	return expiryTime(o.expiry), 0, o.expiry == base.KeepExpiry
}

func last(opts []PutOption) PutOption {
	o := PutOption{expiry: base.Never}
	for _, next := range opts {
		if next.set {
			o = next
		}
	}
	return o
}

func (db *reader) expiry(opts []PutOption) int64 {
	o := last(opts)
	if o.ttl > 0 {
		return db.engine.Tree.Clock.Now() + o.ttl
	}
	return o.expiry
}

func expiryTime(expiry int64) time.Time {
	if expiry == base.Never || expiry == base.KeepExpiry {
		return time.Time{}
	}
	return time.UnixMilli(expiry)
}
