package background

import (
	"context"
	"errors"
	"math"
	"slices"

	"github.com/winnow/winnow/compaction"
	"github.com/winnow/winnow/internal/base"
	"github.com/winnow/winnow/internal/manifest"
)

// collectGarbage collects one batch of blob files, if a keyspace has more garbage than effort allows.
func (c *Compactor) collectGarbage(ctx context.Context, keyspace uint32, effort Effort) (collected bool, err error) {
	k := c.current(keyspace)
	v := k.Version
	wanted := compaction.ExcessGarbage(v, int64(effort))
	if effort == Full {
		wanted = math.MaxInt64
	}
	if wanted == 0 {
		return false, nil
	}
	var damaged []*manifest.Table
	for _, t := range v.Tables() {
		if t.Damage() != nil {
			damaged = append(damaged, t)
		}
	}
	held := manifest.BlobsOf(damaged)
	batch := c.batch(k, wanted, func(u manifest.BlobUse) bool {
		return u.Unused() > u.Size/int64(effort) && u.Damage() == nil && held.Find(u.Number) == nil
	})
	failed, err := c.collect(ctx, keyspace, batch)
	if failed != nil && failed.Damage() != nil { // Health tells of it, and the next batch goes around it
		err = nil
	}
	return len(batch) > 0, err
}

// collectRange leaves no blob file numbered below before that may hold a dead value of span, or whose
// values in it have another compression than new ones get.
func (c *Compactor) collectRange(ctx context.Context, keyspace uint32, span base.Range, before uint64) error {
	compression := c.parts.Writer.Job(c.current(keyspace)).Compression
	due := func(u manifest.BlobUse) bool {
		return u.Number < before && u.Bounds.Overlaps(span) && (u.Unused() > 0 || u.Compression != compression)
	}
	for _, u := range c.current(keyspace).Version.Blobs {
		if due(u) {
			u.MarkDamaged(nil) // its damaged value may be dead by now
		}
	}
	for {
		if err := c.freeRoom(ctx); err != nil {
			return err
		}
		k := c.current(keyspace)
		batch := c.batch(k, math.MaxInt64, func(u manifest.BlobUse) bool { return due(u) && u.Damage() == nil })
		if len(batch) == 0 {
			return whyLeft(slices.DeleteFunc(slices.Clone(k.Version.Blobs), func(u manifest.BlobUse) bool { return !due(u) }))
		}
		if _, err := c.collect(ctx, keyspace, batch); err != nil {
			return err
		}
	}
}

// whyLeft returns what has kept files from being collected, or nil if there are none.
func whyLeft(files manifest.Blobs) error {
	var errs []error
	for _, u := range files {
		if u.Damage() == nil {
			return errNoRoom
		}
		errs = append(errs, u.Damage())
	}
	return errors.Join(errs...)
}

// batch returns the files to collect next, among those of k that are eligible.
func (c *Compactor) batch(k *manifest.Keyspace, wanted int64, eligible func(manifest.BlobUse) bool) manifest.Blobs {
	files := slices.DeleteFunc(slices.Clone(k.Version.Blobs), func(u manifest.BlobUse) bool { return !eligible(u) })
	if len(files) == 0 {
		return nil
	}
	free, reserved := c.parts.Tree.Reserve.Room()
	return c.parts.Writer.Picker(k).Batch(compaction.Situation{Version: k.Version, Room: max(free+reserved, 1)}, files, wanted)
}

// collect rewrites tables until none refers to any of files, but for those that turn out to be damaged.
// With an error it returns the table that it failed on.
func (c *Compactor) collect(ctx context.Context, keyspace uint32, files manifest.Blobs) (failed *manifest.Table, err error) {
	for {
		t, moved := firstReferring(c.current(keyspace).Version, files)
		if t == nil {
			return nil, nil
		}
		if _, err := c.trim(ctx, t, t.Size+moved, files); err != nil {
			return t, err
		}
	}
}

// firstReferring returns a table that refers to those of files that are not damaged, and to how many bytes.
func firstReferring(v *manifest.Version, files manifest.Blobs) (t *manifest.Table, bytes int64) {
	for _, t := range v.Tables() {
		for _, u := range t.Blobs {
			if files.Find(u.Number) != nil && u.Damage() == nil {
				bytes += u.Bytes
			}
		}
		if bytes > 0 {
			return t, bytes
		}
	}
	return nil, 0
}
