package engine

import (
	"context"
	"errors"
	"syscall"

	"github.com/winnow/winnow/internal/engine/background"
	"github.com/winnow/winnow/internal/engine/disk"
	"github.com/winnow/winnow/internal/engine/tree"
	"github.com/winnow/winnow/internal/manifest"
	"github.com/winnow/winnow/memtable"
)

// recover brings a store to a state that is all in tables or, on a full disk, that can take deletions.
//
// What it reads may be in the page cache only, left by a process that died or by a sync
// that failed. So it writes a new manifest before it removes what an older one may name, and
// it writes the logs' content out again before anyone can read it.
func (e *Engine) recover(files disk.Listing, state manifest.State) error {
	orphans, err := files.Orphans(state)
	if err != nil {
		return err
	}
	// Files that are newer than any manifest go first, since they may be what fills the disk.
	var older, newer []string
	for _, f := range orphans {
		if f.Number < state.NextFile {
			older = append(older, files.Path(f))
		} else {
			newer = append(newer, files.Path(f))
		}
	}
	e.Tree.Remove(newer)
	err = e.withReserve(e.Tree.RollOver)
	if errors.Is(err, syscall.ENOSPC) && files.HasManifest && !e.Tree.InDoubt() {
		err = e.rewriteManifest()
	}
	if err != nil {
		return err
	}
	e.Tree.Remove(older)
	if err := e.raiseFormat(); err != nil {
		return err
	}
	err = e.withReserve(func() error { return e.flushLogs(state) })
	if errors.Is(err, syscall.ENOSPC) && !e.Tree.InDoubt() {
		e.cfg.Logger.Warn("the disk is too full to turn the logs into tables", "error", err)
		return e.keepLogs(state)
	}
	return err
}

// raiseFormat comes before any file of the new format is made, so that an older release stops
// at the manifest, or else finds nothing that it does not know.
func (e *Engine) raiseFormat() error {
	format := e.cfg.Format
	if format <= e.Tree.Format() {
		return nil
	}
	if err := e.withReserve(func() error { return e.Tree.Commit(&manifest.Edit{Format: format}, nil, nil) }); err != nil {
		return err
	}
	e.writer.Format = format
	e.cfg.Logger.Info("raised the format", "to", format)
	return nil
}

// withReserve runs write again with the room of the reserve, if the disk is full.
func (e *Engine) withReserve(write func() error) error {
	err := write()
	if errors.Is(err, syscall.ENOSPC) {
		e.Tree.Reserve.Spend()
		return write()
	}
	return err
}

// rewriteManifest makes the manifest durable where it is, which needs no room.
func (e *Engine) rewriteManifest() error {
	dir := e.Tree.Dir
	if err := dir.Rewrite(dir.Join(manifest.FileName)); err != nil {
		return err
	}
	return dir.SyncDir(dir.Path())
}

func (e *Engine) flushLogs(state manifest.State) error {
	if len(state.Logs) == 0 {
		return nil
	}
	all := &manifest.Edit{DropLogsTo: state.Logs[len(state.Logs)-1]}
	var created []*manifest.Table
	keyspaces := e.Keyspaces()
	refill := disk.NewRefill(e.pool, state.LastSeq, func(m *memtable.Table, lastSeq uint64) error {
		defer m.Release()
		flush := background.Flush{Memtable: m, LastSeq: lastSeq, Keyspaces: keyspaces, Readers: background.KeepExpired}
		e.backgroundParts().SpreadAwaited(&flush)
		edit, tables, err := e.writer.Flush(context.Background(), flush)
		if err != nil {
			return err
		}
		e.counters.Wrote(tables)
		created = append(created, tables...)
		all.AddTables = append(all.AddTables, edit.AddTables...)
		all.LastSeq = lastSeq
		keyspaces, err = keyspaces.With(edit)
		return err
	})
	if err := e.replayAll(refill, state); err != nil {
		e.Tree.Discard(created)
		return err
	}
	if e.Tree.KeepsHistory() {
		all.PastLogs = e.Tree.Dir.SecureLogs(refill.Used)
	}
	if err := e.Tree.Commit(all, manifest.Paths(created), nil); err != nil {
		if !e.Tree.InDoubt() {
			e.Tree.Discard(created) // now, since no worker runs yet and the room may be needed
		}
		return err
	}
	if all.LastSeq > 0 {
		e.cfg.Logger.Info("recovered from the log", "operations", all.LastSeq-state.LastSeq)
	}
	return nil
}

func (e *Engine) replayAll(refill *disk.Refill, state manifest.State) error {
	if err := refill.Logs(e.Tree.Dir, state.Logs); err != nil {
		return err
	}
	if err := refill.Finish(); err != nil {
		return err
	}
	return e.settleKeyspaces(&refill.Replay, state)
}

// settleKeyspaces follows a replay, and completes the drops that it has met.
func (e *Engine) settleKeyspaces(replay *disk.Replay, state manifest.State) error {
	if err := replay.CheckKeyspaces(e.Tree.Dir, state); err != nil {
		return err
	}
	for _, id := range replay.Dropped {
		e.Tree.Drop(id)
	}
	return nil
}

// keepLogs makes the logs durable where they are, and goes on with their writes in memtables.
func (e *Engine) keepLogs(state manifest.State) error {
	dir := e.Tree.Dir
	contents, replay, err := dir.LoadLogs(e.pool, state.Logs, state.LastSeq)
	if err == nil {
		err = e.settleKeyspaces(replay, state)
	}
	if err != nil {
		return err
	}
	for _, number := range state.Logs {
		if err := dir.Rewrite(dir.LogPath(number)); err != nil {
			return err
		}
	}
	// The last memtable answers for any later logs too, so that its flush drops them. One that
	// stayed until after a bulk load would pass for a gap.
	if !replay.Gap() {
		if len(contents) == 0 {
			contents = []disk.LogContent{{Table: e.pool.NewSmall(0, 0), LastSeq: state.LastSeq}}
		}
		contents[len(contents)-1].Number = state.Logs[len(state.Logs)-1]
	}
	var used []uint64
	for _, c := range contents {
		used = append(used, c.Number)
		e.pushRecovered(c.Table, c.Number, c.LastSeq)
	}
	if replay.Gap() {
		e.Tree.KeepLogs(used)
	}
	return nil
}

func (e *Engine) pushRecovered(table *memtable.Table, log, lastSeq uint64) {
	m := &tree.Memtable{Table: table, LogNumber: log, After: e.Tree.Visible()}
	m.Freeze(lastSeq)
	e.Tree.Push(m)
	e.Tree.SetVisible(lastSeq)
}
