package admin

import (
	"context"
	"errors"
	"fmt"
	"io/fs"

	"github.com/winnow/winnow/internal/base"
	"github.com/winnow/winnow/internal/blob"
	"github.com/winnow/winnow/internal/cache"
	"github.com/winnow/winnow/internal/engine/disk"
	"github.com/winnow/winnow/internal/manifest"
	"github.com/winnow/winnow/memtable"
)

// Loss is something that a repair could not read, and the keys that it may have been about.
type Loss struct {
	base.Range
	Cause    error
	Keyspace string

	keyspace uint32
}

// A salvage is what can be read of a damaged store. It trusts no level, and orders the
// versions of a key by sequence number alone.
type salvage struct {
	dir       *disk.Dir
	tables    *manifest.TableSet
	pool      *memtable.Pool
	files     []*cache.File
	blobs     map[uint64]*blob.Reader
	keyspaces salvagedKeyspaces
	losses    []Loss
	// tableSeq is the highest sequence number in the tables.
	tableSeq uint64
	// format is the highest that a file was seen to have.
	format int
}

// Repair builds a store at dst from what can be read at src, in the same format or that of dst, and
// returns how many keys it has. It writes nothing at src.
func Repair(ctx context.Context, src, dst Place) (keys int64, losses []Loss, err error) {
	dir, err := disk.Open(src.FS, src.Dir)
	if err != nil {
		return 0, nil, err
	}
	defer dir.Close()
	files, err := listLocked(dir)
	if err == nil {
		dir.Keys, err = manifest.UnlockDamaged(dir, dir.Path(), src.Key)
	}
	if err != nil {
		return 0, nil, err
	}
	if mode := disk.ModeOf(dir, dir.Path()); mode != 0 && !dst.OwnMode {
		dst.FS = dst.FS.WithMode(mode)
	}
	s := &salvage{dir: dir, tables: src.newTableSet(dir), pool: memtable.NewPool(src.Tables.MemtableSize, 2)}
	s.blobs = map[uint64]*blob.Reader{}
	s.keyspaces = salvagedKeyspaces{found: map[uint32]*salvagedKeyspace{}, readBlob: s.readBlob}
	defer s.close()
	err = build(ctx, dst, dst.newState(base.FormatVersion), func(b *builder) error {
		if err := s.gather(ctx, files); err != nil {
			return err
		}
		b.state.Format = dst.atLeast(s.format)
		b.writer.Format = b.state.Format
		if err := dst.Tables.Check(b.state.Format); err != nil {
			return err
		}
		for _, k := range s.keyspaces.live(s.loseName) {
			if err := b.load(ctx, k.Keyspace, &k.newest); err != nil {
				return err
			}
			keys += k.newest.keys
			b.state.LastSeq = max(b.state.LastSeq, k.newest.lastSeq)
		}
		return nil
	})
	if err != nil {
		return 0, nil, err
	}
	for i, loss := range s.losses {
		s.losses[i].Keyspace = s.keyspaces.get(loss.keyspace).Name
	}
	return keys, s.losses, nil
}

// listLocked keeps writers out of the store in dir, without creating a file, and lists it. Any other
// failure to lock, as on a disk that is mounted read-only, is no sign of a writer.
func listLocked(dir *disk.Dir) (disk.Listing, error) {
	err := dir.Exclude()
	if _, statErr := dir.Stat(dir.Join(manifest.LockName)); statErr == nil && !errors.Is(err, base.ErrLocked) {
		err = dir.LockFile()
	}
	if errors.Is(err, base.ErrLocked) {
		return disk.Listing{}, err
	}
	files, err := dir.Listing()
	if err == nil && !files.HasManifest && len(files.Numbered) == 0 {
		err = fmt.Errorf("no store in %s: %w", dir.Path(), fs.ErrNotExist)
	}
	return files, err
}

func (s *salvage) close() {
	s.tables.Close()
	s.pool.Close()
	for _, file := range s.files {
		file.Close()
	}
}

// lose records damage, and passes any other error on: a repair must not give up data
// because the disk or the process had a bad moment.
func (s *salvage) lose(err error) error { return s.loseIn(0, base.Range{}, err) }

// loseName reports a keyspace that has writes, and of which nothing else is known.
func (s *salvage) loseName(k *manifest.Keyspace) {
	_ = s.loseIn(k.ID, base.Range{}, base.Corrupt(s.dir.Join(manifest.FileName), 0, "the name and options of a keyspace are lost"))
}

func (s *salvage) loseIn(keyspace uint32, span base.Range, err error) error {
	if !errors.Is(err, base.ErrCorrupt) && !unreadable(err) {
		return err
	}
	s.losses = append(s.losses, Loss{Range: span.Clone(), Cause: err, keyspace: keyspace})
	return nil
}
