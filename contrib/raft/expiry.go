package winnowraft

import (
	"math"
	"time"

	"github.com/winnow/winnow"
)

// An expiry is a winnow.PutOption in a form that can be sent. A TTL stays a duration until it is
// applied, so that no node's own clock has a part in it.
type expiry struct {
	kind   expiryKind
	millis int64
}

type expiryKind uint64

const (
	expiresNever  expiryKind = iota
	expiresAtTime            // millis is a Unix time
	expiresAfter             // millis is a TTL
	expiresAsBefore
	expiryKinds
)

const maxTTLMillis = math.MaxInt64 / int64(time.Millisecond)

// expiryOf returns what the last of opts asks for. A PutOption is opaque, but a batch shows the time
// that it leads to, and comparison shows which call made it.
func expiryOf(opts []winnow.PutOption) expiry {
	var opt winnow.PutOption
	for _, next := range opts {
		if next != (winnow.PutOption{}) {
			opt = next
		}
	}
	if opt == (winnow.PutOption{}) {
		return expiry{}
	}
	var ttl int64
	for range 8 { // again if the millisecond changed meanwhile
		now := time.Now().UnixMilli()
		switch op := putWith(opt); {
		case op.KeepTTL:
			return expiry{kind: expiresAsBefore}
		case op.Expiry.IsZero():
			return expiry{}
		case opt == winnow.WithExpiry(op.Expiry):
			return expiry{expiresAtTime, op.Expiry.UnixMilli()}
		default:
			ttl = min(max(op.Expiry.UnixMilli()-now, 1), maxTTLMillis)
		}
		if opt == winnow.WithTTL(time.Duration(ttl)*time.Millisecond) {
			break
		}
	}
	return expiry{expiresAfter, ttl}
}

func putWith(opt winnow.PutOption) (op winnow.Op) {
	var b winnow.Batch
	b.Put(nil, nil, opt)
	for op = range b.All() {
		break
	}
	return op
}

// at returns the option for a write that is applied at now, and the time that it sets, or 0.
func (e expiry) at(now int64) (winnow.PutOption, int64) {
	switch e.kind {
	case expiresAtTime:
		return winnow.WithExpiry(time.UnixMilli(e.millis)), e.millis
	case expiresAfter:
		return winnow.WithExpiry(time.UnixMilli(now + e.millis)), now + e.millis
	case expiresAsBefore:
		return winnow.KeepTTL(), 0
	}
	return winnow.PutOption{}, 0
}
