package winnowraft

import (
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

// expiryOf returns what the last of opts asks for.
func expiryOf(opts []winnow.PutOption) (e expiry) {
	for _, opt := range opts {
		switch at, ttl, keep := opt.Expiry(); {
		case keep:
			e = expiry{kind: expiresAsBefore}
		case ttl > 0:
			e = expiry{expiresAfter, ttl.Milliseconds()}
		case !at.IsZero():
			e = expiry{expiresAtTime, at.UnixMilli()}
		case opt != winnow.PutOption{}:
			e = expiry{}
		}
	}
	return e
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
