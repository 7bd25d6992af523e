package backup

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"github.com/winnow/winnow"
	"github.com/winnow/winnow/internal/engine"
	"github.com/winnow/winnow/internal/manifest"
)

// maxFormer is how many of the stores that a bucket had before are remembered, and refused.
const maxFormer = 256

// A history is one line of writes. Within it a sequence number names one write, so any of its bases
// goes with any of its segments. A store whose writes do not go on from the bucket's starts another.

// A tip is how far the bucket's latest history goes.
type tip struct {
	base    *record  // nil if the bucket has none
	chain   chain    // of its history
	segment *segment // the last of those, or nil
	damaged bool     // that cannot be read, so nothing can go on from it
}

// readTip refreshes a read-only store afterwards, so that it knows of all the writes in the bucket.
func readTip(ctx context.Context, store *engine.Engine, b Bucket) (t tip, err error) {
	for attempt := 1; ; attempt++ {
		if t.base, err = latestRecord(ctx, b); err != nil || t.base == nil {
			break
		}
		var chains map[uint64]chain
		chains, err = listChains(ctx, b)
		if t.chain, t.segment = chains[t.base.History], nil; err == nil && len(t.chain) > 0 {
			t.segment, err = readSegment(ctx, b, t.chain[len(t.chain)-1], true)
			if err == nil && t.base.Family == store.Family() {
				if err = t.segment.decrypt(store.Tree.Keys()); err != nil {
					t.segment = nil
				}
			}
			if t.damaged = errors.Is(err, winnow.ErrCorrupt); t.damaged {
				err = nil
			}
		}
		if !errors.Is(err, fs.ErrNotExist) || attempt == maxAttempts { // else it was pruned meanwhile
			break
		}
	}
	if err != nil {
		return t, err
	}
	return t, store.Refresh()
}

// end returns the position of the last write in the history.
func (t tip) end() manifest.Position {
	if t.segment != nil && t.segment.Last.Seq > t.base.Position.Seq {
		return t.segment.Last
	}
	return t.base.Position
}

// admit returns an error unless store may write to the bucket.
func (t tip) admit(store *engine.Engine) error {
	switch id := storeID(store); {
	case t.base == nil:
	case t.base.Family != store.Family():
		return fmt.Errorf("%w: this store is no copy of the one in its backups", ErrOtherStore)
	case id != t.base.Store && slices.Contains(t.base.Former, id):
		return fmt.Errorf("%w: a copy of this store has taken its place there", ErrOtherStore)
	default: // the next base takes over its word on the files
		return t.base.authenticate(baseName(t.base.Number), store.Tree.Keys())
	}
	return nil
}

// storeID returns 0 for a store of format 1, which cannot be told from its copies.
func storeID(store *engine.Engine) uint64 {
	if feed := store.Tree.Feed(); feed != nil {
		return feed.Store
	}
	return 0
}

// leadsTo reports whether store has all the writes of the history.
func (t tip) leadsTo(store *engine.Engine) bool {
	if t.base == nil || t.damaged || t.base.Store != storeID(store) || t.end().Seq > store.Tree.Visible() {
		return false
	}
	feed := store.Tree.Feed()
	return feed == nil || feed.Has(t.end())
}

// isForgotten reports whether store has had so many writers since the history's last write that it
// cannot tell if that was its own.
func (t tip) isForgotten(store *engine.Engine) bool {
	feed := store.Tree.Feed()
	return t.base.Store == feed.Store && t.end().Seq <= feed.Epochs[0].After
}

// successor starts the record of the next base.
func (t tip) successor(store *engine.Engine) *record {
	r := &record{layout: layout{Version: layoutVersion}, Number: 1, History: 1, Family: store.Family(), Store: storeID(store), Mode: store.Origin().Mode}
	latest := t.base
	if latest == nil {
		return r
	}
	r.Number, r.Parent, r.History, r.Former = latest.Number+1, latest.sum, latest.History, latest.Former
	if !t.leadsTo(store) {
		r.History = r.Number
	}
	if latest.Store != r.Store && latest.Store != 0 {
		r.Former = append(slices.Clone(r.Former[max(len(r.Former)+1-maxFormer, 0):]), latest.Store)
	}
	return r
}
