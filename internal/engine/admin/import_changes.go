package admin

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/winnow/winnow/internal/base"
	"github.com/winnow/winnow/internal/batch"
	"github.com/winnow/winnow/internal/engine/background"
	"github.com/winnow/winnow/internal/engine/disk"
	"github.com/winnow/winnow/internal/manifest"
	"github.com/winnow/winnow/memtable"
)

// Changes adds to an Import the commits that followed its export. They go straight to tables, so
// the store appears only with the last of them, and needs no merge operator.
type Changes struct {
	ctx     context.Context
	builder *builder
	refill  *disk.Refill
	// announced has the keyspaces that the commits may write to, and nil for those that they have dropped.
	announced map[uint32]*manifest.Keyspace
	exported  uint32 // a keyspace up to this one that is not in the state has been dropped
}

// AddChanges has fill give the commits. It comes after all files are written.
func (im *Import) AddChanges(ctx context.Context, fill func(*Changes) error) error {
	b := im.builder
	pool := memtable.NewPool(im.memtableSize, 1)
	defer pool.Close()
	c := &Changes{ctx: ctx, builder: b, announced: map[uint32]*manifest.Keyspace{}, exported: b.state.LastKeyspace}
	c.refill = disk.NewRefill(pool, b.state.LastSeq, c.flush)
	if err := fill(c); err != nil {
		return err
	}
	if err := c.refill.Finish(); err != nil {
		return err
	}
	// An announcement may be ahead of the commits, and so of the drop that frees its name.
	for _, id := range slices.Sorted(maps.Keys(c.announced)) {
		if k := c.announced[id]; k != nil && !c.isDropped(id) && !c.nameIsTaken(k) {
			if err := c.set(k); err != nil {
				return err
			}
		}
	}
	return nil
}

// Announce gives the name and options of a keyspace. An operator stays for good, so a record that lacks
// it is an older one, or is from a feed that knew only the name.
func (c *Changes) Announce(k *manifest.Keyspace) {
	known := cmp.Or(c.announced[k.ID], c.builder.state.Keyspaces.Find(k.ID))
	if !c.isDropped(k.ID) && (known == nil || known.Operator == nil || k.Operator != nil) {
		c.announced[k.ID] = k
	}
}

// Apply adds the commit that ends with the write numbered last, unless the store has it already.
func (c *Changes) Apply(b batch.Batch, last uint64) error {
	if id := b.Dropped(); id != 0 {
		if err := c.drop(id); err != nil {
			return err
		}
	}
	if last <= c.refill.LastSeq {
		return nil
	}
	if last-uint64(b.Count) != c.refill.LastSeq {
		return base.Corrupt("the changes", 0, "they do not go on from the store's last write")
	}
	for _, id := range b.Keyspaces {
		if c.builder.state.Keyspaces.Find(id) != nil || c.isDropped(id) {
			continue
		}
		k := c.announced[id]
		if k == nil || c.nameIsTaken(k) {
			return base.Corrupt("the changes", 0, "they write to a keyspace that cannot exist")
		}
		if err := c.set(k); err != nil {
			return err
		}
	}
	err := c.refill.Apply(0, b)
	c.refill.LastSeq = last
	return err
}

func (c *Changes) isDropped(id uint32) bool {
	k, known := c.announced[id]
	return known && k == nil || id <= c.exported && c.builder.state.Keyspaces.Find(id) == nil
}

func (c *Changes) nameIsTaken(k *manifest.Keyspace) bool {
	other := c.builder.state.Keyspaces.Named(k.Name)
	return other != nil && other.ID != k.ID
}

func (c *Changes) set(k *manifest.Keyspace) error {
	return c.builder.apply(&manifest.Edit{SetKeyspaces: []*manifest.Keyspace{k}})
}

func (c *Changes) drop(id uint32) error {
	b := c.builder
	c.announced[id] = nil
	k := b.state.Keyspaces.Find(id)
	if k == nil {
		return nil
	}
	errs := []error{b.apply(&manifest.Edit{DropKeyspace: id})}
	for f := range k.Version.Files() {
		f.Close()
		errs = append(errs, b.dir.Remove(f.Path()))
	}
	return errors.Join(errs...)
}

func (c *Changes) flush(m *memtable.Table, lastSeq uint64) error {
	defer m.Release()
	b := c.builder
	edit, _, err := b.writer.Flush(c.ctx, background.Flush{Memtable: m, LastSeq: lastSeq, Keyspaces: b.state.Keyspaces, Readers: background.KeepExpired})
	if err != nil {
		return err
	}
	return b.apply(edit)
}
