package crash

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/winnow/winnow"
	. "github.com/winnow/winnow/internal/storetest"
)

// A ledger knows which contents a store may have after a crash.
type ledger struct {
	present Model
	// history holds the content after each acknowledged write, from the last that is known to
	// be durable up to the present.
	history [][]winnow.Entry
	// doubtful holds the present content plus one write that is under way or has failed.
	doubtful [][]winnow.Entry
}

// ledgerOf returns the ledger of a store that holds entries durably.
func ledgerOf(entries []winnow.Entry) ledger {
	l := ledger{present: Model{}, history: [][]winnow.Entry{entries}}
	for _, e := range entries {
		l.present[string(e.Key)] = e
	}
	return l
}

// propose notes a write that is about to be made, and returns what notes its success.
func (l *ledger) propose(ops []winnow.Op, now time.Time) (acknowledge func()) {
	next := maps.Clone(l.present)
	for _, op := range ops {
		next.Apply(op, now)
	}
	entries := next.Scan(winnow.Range{}, now)
	l.doubtful = append(l.doubtful, entries)
	return func() { l.present, l.history, l.doubtful = next, append(l.history, entries), nil }
}

// synced notes that every acknowledged write is durable.
func (l *ledger) synced() { l.history = l.history[len(l.history)-1:] }

// A crashKind is a way for a store to end without Close.
type crashKind string

const (
	processDeath crashKind = "process death"
	powerLoss    crashKind = "power loss"
)

// An outcome says how a content relates to the writes that were made.
type outcome string

const (
	keptAll      outcome = "every acknowledged write was kept"
	keptPrefix   outcome = "unsynced writes were lost"
	keptDoubtful outcome = "a write that had not succeeded appeared"
)

// judge returns an error if a crash of the given kind must not leave got.
func (l *ledger) judge(got []winnow.Entry, kind crashKind, now time.Time) (outcome, error) {
	matches := func(want []winnow.Entry) bool { return slices.EqualFunc(got, unexpiredAt(want, now), SameEntry) }
	last := len(l.history) - 1
	switch {
	case matches(l.history[last]):
		return keptAll, nil
	case slices.ContainsFunc(l.doubtful, matches):
		return keptDoubtful, nil
	case kind == powerLoss && slices.ContainsFunc(l.history[:last], matches):
		return keptPrefix, nil
	}
	return "", fmt.Errorf("%s left %d entries, where %d were acknowledged, and they are no prefix of the writes that it may leave (%d unsynced, %d in doubt)",
		kind, len(got), len(unexpiredAt(l.history[last], now)), last, len(l.doubtful))
}

func unexpiredAt(entries []winnow.Entry, now time.Time) []winnow.Entry {
	return slices.DeleteFunc(slices.Clone(entries), func(e winnow.Entry) bool { return !e.Expiry.IsZero() && !e.Expiry.After(now) })
}
