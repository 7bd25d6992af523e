package model

import (
	"bytes"
	"maps"
	"slices"
	"time"

	"github.com/winnow/winnow"
	. "github.com/winnow/winnow/internal/storetest"
)

// chains is a Model that knows merges. It never folds anything ahead of a read.
type chains struct {
	operator *winnow.MergeOperator
	parts    map[string][]part // the last put and the operands since
}

type part struct {
	value  []byte
	expiry time.Time
	own    bool // a transaction's, which has not committed
}

func newChains(operator *winnow.MergeOperator) chains { return chains{operator, map[string][]part{}} }

func (c chains) clone() chains { return chains{c.operator, maps.Clone(c.parts)} }

func (c chains) live(key []byte, now time.Time) []part {
	return slices.DeleteFunc(slices.Clone(c.parts[string(key)]), func(p part) bool { return !p.expiry.IsZero() && !p.expiry.After(now) })
}

func (c chains) Get(key []byte, now time.Time) (e winnow.Entry, found bool) {
	for _, p := range c.live(key, now) {
		if !found {
			e, found = winnow.Entry{Key: key, Value: p.value, Expiry: p.expiry}, true
			continue
		}
		e.Value, _ = c.operator.Merge(nil, e.Value, p.value)
		if !e.Expiry.IsZero() && (p.expiry.IsZero() || p.expiry.After(e.Expiry)) {
			e.Expiry = p.expiry
		}
	}
	return e, found
}

func (c chains) apply(op winnow.Op, now time.Time, own bool) {
	if op.KeepTTL {
		old, _ := c.Get(op.Key, now)
		op.Expiry = old.Expiry
	}
	key, p := string(op.Key), part{bytes.Clone(op.Value), op.Expiry, own}
	switch op.Kind {
	case winnow.OpPut:
		c.parts[key] = []part{p}
	case winnow.OpMerge:
		c.parts[key] = append(slices.Clip(c.parts[key]), p)
	case winnow.OpDelete:
		delete(c.parts, key)
	case winnow.OpDeleteRange:
		maps.DeleteFunc(c.parts, func(k string, _ []part) bool { return InRange(op.Range, k) })
	}
}

func (c chains) Scan(r winnow.Range, now time.Time) (entries []winnow.Entry) {
	for _, k := range slices.Sorted(maps.Keys(c.parts)) {
		if !InRange(r, k) {
			continue
		}
		if e, ok := c.Get([]byte(k), now); ok {
			entries = append(entries, e)
		}
	}
	return entries
}
