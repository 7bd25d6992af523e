package backup

import (
	"context"
	"fmt"
	"slices"
	"time"
)

// Prune removes what is needed only to restore to times earlier than before, and what failed
// backups have left. The latest backup always stays. It returns how many bytes it has freed.
//
// It may be interrupted at any point, and may run beside any other call. A Restore to a time that
// it gives up fails, and leaves nothing behind.
func Prune(ctx context.Context, b Bucket, before time.Time) (freed int64, err error) {
	if err := checkBucket(b); err != nil {
		return 0, err
	}
	kept, err := recordsBackTo(ctx, b, func(r *record) bool { return !r.Time.After(before) })
	if err != nil {
		return 0, err
	}
	if len(kept) == 0 {
		return 0, emptyBucket(b)
	}
	p := pruner{bucket: b, kept: kept}
	// No base may be left without what it needs, so the bases go first.
	for _, remove := range []func(context.Context) error{p.bases, p.objects, p.segments} {
		if err := remove(ctx); err != nil {
			return p.freed, err
		}
	}
	return p.freed, nil
}

type pruner struct {
	bucket Bucket
	kept   []*record // newest first
	freed  int64
}

// bases go one at a time from the oldest, so that no time is ever restored from too old a base.
func (p *pruner) bases(ctx context.Context) error {
	entries, err := list(ctx, p.bucket, basesPrefix)
	if err != nil {
		return err
	}
	for i, e := range entries {
		if e.number < p.kept[len(p.kept)-1].Number || e.partial && e.number <= p.kept[0].Number {
			if err := p.remove(ctx, entries[i:i+1]); err != nil {
				return err
			}
		}
	}
	return nil
}

func (p *pruner) objects(ctx context.Context) error {
	needed := map[string]bool{}
	for _, r := range p.kept {
		for _, f := range r.Files {
			needed[f.object()] = true
		}
	}
	entries, err := list(ctx, p.bucket, objectsPrefix)
	if err != nil {
		return err
	}
	return p.remove(ctx, slices.DeleteFunc(entries, func(e entry) bool { return e.number > p.kept[0].Number || needed[e.Name] }))
}

// segments keeps the last of each history that stays, since a stream goes on from there.
func (p *pruner) segments(ctx context.Context) error {
	entries, err := list(ctx, p.bucket, segmentsPrefix)
	if err != nil {
		return err
	}
	first := map[uint64]uint64{} // the last write in the oldest base of each history
	for _, r := range p.kept {
		if seq, ok := first[r.History]; !ok || r.Position.Seq < seq {
			first[r.History] = r.Position.Seq
		}
	}
	needed := map[uint64]uint64{} // where its first segment that is needed begins
	for _, e := range entries {
		if !e.partial && e.after <= first[e.number] {
			needed[e.number] = e.after
		}
	}
	return p.remove(ctx, slices.DeleteFunc(entries, func(e entry) bool {
		_, stays := first[e.number]
		return e.number > p.kept[0].Number || stays && e.after >= needed[e.number]
	}))
}

func (p *pruner) remove(ctx context.Context, entries []entry) error {
	sizes := make([]int64, len(entries))
	err := forEach(ctx, len(entries), func(ctx context.Context, i int) error {
		if err := p.bucket.Delete(ctx, entries[i].Name); err != nil {
			return fmt.Errorf("removing %s: %w", entries[i].Name, err)
		}
		sizes[i] = entries[i].Size
		return nil
	})
	for _, size := range sizes {
		p.freed += size
	}
	return err
}
