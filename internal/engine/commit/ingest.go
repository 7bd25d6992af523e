package commit

import (
	"context"
	"slices"

	"github.com/winnow/winnow/internal/base"
	"github.com/winnow/winnow/internal/engine/background"
	"github.com/winnow/winnow/internal/manifest"
)

// Ingest adds a sorted run of tables to a keyspace as the newest write, or else removes them. If replace is set,
// a deletion of all its keys comes just before it, which writer turns into a table.
//
// Everything earlier is flushed first, so the tables belong on top of level 0, and no log holds an
// older write that a crash could lose while the load survives.
func (c *Committer) Ingest(ctx context.Context, writer *background.Writer, keyspace uint32, tables []*manifest.Table, replace bool) error {
	p := &c.parts
	if len(tables) == 0 && !replace {
		_, err := p.Tree.Peek().Keyspace(keyspace)
		return err
	}
	err := c.Flush(ctx) // most of the work, before writers are held up
	if err == nil {
		err = c.lock(ctx)
	}
	if err != nil {
		p.Tree.Discard(tables)
		return err
	}
	defer c.mu.Unlock()
	if _, err = p.Tree.Peek().Keyspace(keyspace); err == nil {
		err = c.flushLocked(ctx)
	}
	edit, seq := new(manifest.Edit), c.lastSeq+2
	var eraser []*manifest.Table
	if err == nil && replace {
		edit, eraser, err = c.writeEraser(ctx, writer, keyspace, seq-1)
	}
	if err == nil {
		err = context.Cause(ctx)
	}
	all := slices.Concat(eraser, tables)
	if err != nil {
		p.Tree.Discard(all)
		return err
	}
	for _, t := range tables {
		t.BaseSeq, t.NewestWrite = seq, seq
	}
	edit.Add(manifest.Place{Order: seq}, tables...)
	edit.LastSeq = seq
	if err := p.Tree.Commit(edit, manifest.Paths(all), nil); err != nil {
		// The edit may be on disk. A new log is named only by a manifest that settles that.
		c.logs.discard()
		return err
	}
	c.lastSeq = seq
	for _, w := range c.watches {
		w.missed = true
	}
	for _, t := range tables {
		p.Counters.UserBytes.Add(t.RawBytes + t.Written.ValueBytes)
	}
	p.Compactor.Worker.Kick()
	p.Reclaimer.Added(all)
	return nil
}

// flushLocked returns when there is no memtable, and level 0 can take another run.
func (c *Committer) flushLocked(ctx context.Context) error {
	p := &c.parts
	c.freezeLocked()
	flushed := func() bool { return len(p.Tree.Peek().Mems) == 0 }
	if !flushed() || !c.level0HasRoom() {
		p.Counters.Stall.Begin()
		defer p.Counters.Stall.End()
	}
	if err := p.Flusher.Worker.Await(ctx, flushed); err != nil {
		return err
	}
	return p.Compactor.Worker.Await(ctx, c.level0HasRoom)
}

// writeEraser writes a table that deletes everything before seq.
func (c *Committer) writeEraser(ctx context.Context, writer *background.Writer, keyspace uint32, seq uint64) (*manifest.Edit, []*manifest.Table, error) {
	keyspaces, _ := c.parts.Tree.Survey()
	defer c.parts.Tree.EndSurvey(keyspaces)
	k := keyspaces.Find(keyspace)
	// A snapshot may be taken at any moment until the load is visible.
	readers := background.KeepExpired
	readers.Snapshots = []uint64{c.lastSeq}
	plan := writer.Picker(k).Flush(k.Version, base.Range{}, 0, seq)
	tables, err := writer.Job(k).Write(ctx, plan, readers, noEntries{}, []base.RangeTombstone{{Seq: seq}})
	for _, t := range tables {
		t.NewestWrite = seq
	}
	c.parts.Counters.Wrote(tables)
	return plan.Edit(tables), tables, err
}

type noEntries struct{}

func (noEntries) SeekGE([]byte) *base.Entry { return nil }
func (noEntries) Next() *base.Entry         { return nil }
func (noEntries) Err() error                { return nil }
