package tree

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/winnow/winnow/compaction"
	"github.com/winnow/winnow/internal/base"
	"github.com/winnow/winnow/internal/manifest"
)

// Survey returns the current keyspaces, which the caller gives to EndSurvey, and the readers
// that a compaction of them must respect. It takes the time as the clock last gave it.
// It is for work that ends by itself, since AwaitSurveys waits for it.
func (t *Tree) Survey() (*manifest.Keyspaces, compaction.Readers) {
	t.mu.Lock()
	view, now := t.view.Load(), t.Clock.Latest()
	view.Keyspaces.Ref()
	t.surveys[view.Keyspaces]++
	open := make([]*Snapshot, 0, t.snapshots.Len())
	for e := t.snapshots.Front(); e != nil; e = e.Next() {
		s := e.Value.(*Snapshot)
		s.awaited = s.awaited || s.Seq < view.FlushedSeq || s.Time < now
		open = append(open, s)
	}
	t.mu.Unlock()
	return view.Keyspaces, readersOf(open, now)
}

func readersOf(open []*Snapshot, now int64) compaction.Readers {
	r := compaction.Readers{Time: now, Times: []int64{now}, Validated: base.MaxSeq}
	slices.SortFunc(open, func(a, b *Snapshot) int { return cmp.Compare(b.Seq, a.Seq) })
	for _, s := range open {
		r.Time = min(r.Time, s.Time)
		if n := len(r.Snapshots); n > 0 && r.Snapshots[n-1] == s.Seq {
			r.Times[n] = r.Time
		} else {
			r.Snapshots, r.Times = append(r.Snapshots, s.Seq), append(r.Times, r.Time)
		}
		if s.validates {
			r.Validated = s.Seq
		}
	}
	slices.Reverse(r.Snapshots)
	slices.Reverse(r.Times)
	return r
}

// EndSurvey ends the reference that Survey took.
func (t *Tree) EndSurvey(ks *manifest.Keyspaces) {
	t.mu.Lock()
	if t.surveys[ks]--; t.surveys[ks] == 0 {
		delete(t.surveys, ks)
	}
	t.Unref(ks) // under mu, so that whoever sees the survey ended finds the cleaner with work to do
	t.mu.Unlock()
}

// Unref ends a reference to ks. The files that nothing else holds are freed in the background.
func (t *Tree) Unref(ks *manifest.Keyspaces) { t.cleaner.add(cleanup{holder: ks}) }

// AwaitSurveys returns when no survey holds a file that is obsolete now. A survey holds the files of all
// keyspaces, so that may take as long as the longest compaction that is running. Sweep then frees them.
func (t *Tree) AwaitSurveys(ctx context.Context) error {
	t.mu.Lock()
	surveyed := slices.Collect(maps.Keys(t.surveys))
	t.mu.Unlock()
	surveyed = slices.DeleteFunc(surveyed, func(ks *manifest.Keyspaces) bool { return !t.cleaner.anyObsolete(ks.Files()) })
	for {
		changed := t.group.Changed.Next() // the cleaner's step follows each EndSurvey
		t.mu.Lock()
		open := slices.ContainsFunc(surveyed, func(ks *manifest.Keyspaces) bool { return t.surveys[ks] > 0 })
		t.mu.Unlock()
		if !open {
			return nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}
