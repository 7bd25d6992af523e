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
	// No base may be left without its objects, so they go first.
	if err = p.bases(ctx); err == nil {
		err = p.objects(ctx)
	}
	return p.freed, err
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
