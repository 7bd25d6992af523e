package admin

import (
	"context"
	"errors"
	"io/fs"
	"slices"

	"github.com/winnow/winnow/internal/base"
	"github.com/winnow/winnow/internal/blob"
	"github.com/winnow/winnow/internal/engine/disk"
	"github.com/winnow/winnow/internal/manifest"
	"github.com/winnow/winnow/memtable"
	"github.com/winnow/winnow/sstable"
	"github.com/winnow/winnow/wal"
)

func (s *salvage) gather(ctx context.Context, files disk.Listing) error {
	state, err := s.dir.LoadManifest(s.tables)
	s.format = state.Format
	if err == nil && slices.ContainsFunc(files.Numbered, func(f disk.NumberedFile) bool {
		return f.Ext == manifest.LogExt && errors.Is(files.CheckUnnamedLog(f, state), base.ErrCorrupt)
	}) {
		err = base.Corrupt(s.dir.Join(manifest.FileName), 0, "it has lost its end")
	}
	if err != nil {
		// Without a manifest nobody can say which files are missing, or obsolete.
		if err := s.lose(err); err != nil {
			return err
		}
		return s.addUnnamed(ctx, files, 0)
	}
	s.keyspaces.setKnown(state)
	// A manifest that names missing files may have lost the edits that replaced them.
	if files.CheckWhole(state) != nil {
		if err := s.addUnnamed(ctx, files, state.NextFile); err != nil {
			return err
		}
	}
	for _, t := range state.Keyspaces.Tables() {
		if err := errors.Join(context.Cause(ctx), s.addTable(t)); err != nil {
			return err
		}
	}
	s.tableSeq = max(s.tableSeq, state.LastSeq)
	return s.addLogs(ctx, state.Logs, state.LastSeq)
}

// addUnnamed takes the files numbered from first on for live. Since they may not have been,
// every key that they could affect is reported.
func (s *salvage) addUnnamed(ctx context.Context, files disk.Listing, first uint64) error {
	var logs []uint64
	for _, f := range slices.Backward(files.Numbered) {
		info, err := s.dir.Stat(files.Path(f))
		if err = errors.Join(context.Cause(ctx), err); err != nil {
			return err
		}
		switch {
		case f.Number < first || !info.Mode().IsRegular():
		case f.Ext == manifest.BlobExt: // it is read when a table leads to it
		case f.Ext == manifest.LogExt:
			logs = slices.Insert(logs, 0, f.Number)
		default:
			err = s.addUnnamedTable(files.Path(f), info.Size(), first == 0)
		}
		if err != nil {
			return err
		}
	}
	if first > 0 {
		return nil // such logs have no records
	}
	return s.addLogs(ctx, logs, 0)
}

func (s *salvage) addUnnamedTable(path string, size int64, allReported bool) error {
	r, err := s.openTable(path, size, 0)
	switch {
	case err == nil:
		if s.addReader(r, 0); !allReported {
			return s.loseIn(uint32(r.Properties().Keyspace), r.Properties().Bounds, base.Corrupt(path, 0, "the manifest does not name it"))
		}
	case allReported:
		return s.lose(err)
	case !errors.Is(err, base.ErrCorrupt): // or else it was never finished
		return err
	}
	return nil
}

func (s *salvage) addTable(t *manifest.Table) error {
	r, err := s.openTable(t.Path(), t.Size, t.BaseSeq)
	if err == nil && r.Properties().Salt != t.Salt {
		err = base.Corrupt(t.Path(), 0, "not the table that the manifest names")
	}
	if err != nil {
		return s.loseIn(t.KeyspaceID(), t.Bounds, err)
	}
	s.addReader(r, t.BaseSeq)
	return nil
}

func (s *salvage) openTable(path string, size int64, baseSeq uint64) (*sstable.Reader, error) {
	file := s.tables.Files.File(path, size)
	s.files = append(s.files, file)
	return sstable.Open(file, s.tables.Cache, sstable.ReaderOptions{BaseSeq: baseSeq, Secret: s.tables.Options.Secret, Unmapped: true})
}

func (s *salvage) addReader(r *sstable.Reader, baseSeq uint64) {
	it := &salvageIterator{salvage: s, keyspace: uint32(r.Properties().Keyspace), loss: -1}
	it.Init(r, base.MaxSeq)
	k := s.keyspaces.get(it.keyspace)
	k.describe(r.Properties().KeyspaceRecord)
	k.newest.add(it, r.Tombstones())
	s.format = max(s.format, int(r.Properties().Format))
	s.tableSeq = max(s.tableSeq, baseSeq+uint64(r.Properties().MaxSeq))
}

// readBlob appends to dst the value that e refers to. If that is damaged it reports the key as lost, and
// returns nil: no older value takes its place.
func (s *salvage) readBlob(keyspace uint32, dst []byte, e *base.Entry) ([]byte, error) {
	ref, _ := blob.ParseRef(e.Value) // one that is malformed leads to no file
	r, err := s.blobReader(ref.File)
	if err == nil {
		dst, err = r.Read(dst, ref)
	}
	if err != nil {
		return nil, s.loseIn(keyspace, base.Range{Start: e.Key, End: base.Successor(e.Key)}, err)
	}
	return dst, nil
}

// blobReader goes by the directory, since references say all else that it needs.
func (s *salvage) blobReader(number uint64) (*blob.Reader, error) {
	if r := s.blobs[number]; r != nil {
		return r, nil
	}
	path := manifest.Path(s.dir.Path(), number, manifest.BlobExt)
	info, err := s.dir.Stat(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, base.Corrupt(path, 0, "the file is missing")
	} else if err != nil {
		return nil, err
	}
	file := s.tables.Files.File(path, info.Size())
	s.files = append(s.files, file)
	secret := s.dir.Keys.Blobs()
	if err := blob.CheckHeader(file, secret); errors.Is(err, base.ErrVersion) {
		return nil, err
	}
	s.blobs[number] = blob.NewReader(file, blob.NewKey(secret))
	return s.blobs[number], nil
}

// addLogs replays every whole record, past any damage. Their order is still that of the
// file, and a lost one may have been about any key.
func (s *salvage) addLogs(ctx context.Context, logs []uint64, lastSeq uint64) error {
	r := disk.NewRefill(s.pool, lastSeq, func(m *memtable.Table, _ uint64) error {
		for id, t := range m.Keyspaces() {
			s.keyspaces.get(id).newest.add(dumpIterator{t.NewDump(base.MaxSeq)}, t.Tombstones())
		}
		return context.Cause(ctx)
	})
	r.Salvage = func(damage error) { s.losses = append(s.losses, Loss{Cause: damage}) }
	r.SalvageSeq = s.tableSeq // a log is most likely newer than the tables
	for _, number := range logs {
		_ = s.dir.ReadLog(number, func(log *wal.Reader) error { // the replay meets any error again
			s.format = max(s.format, log.Format())
			return nil
		})
		if err := r.Logs(s.dir, []uint64{number}); err != nil {
			if err := s.lose(err); err != nil {
				return err
			}
		}
	}
	s.keyspaces.dropped = r.Dropped
	return r.Finish()
}
