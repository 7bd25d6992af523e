package winnowraft

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"sync"

	"github.com/hashicorp/raft"

	"github.com/winnow/winnow"
)

// A snapshotStore keeps a node's snapshot, which is a checkpoint in a directory of its own. What
// Raft takes for the content is only that directory's name: the transport sends the files.
//
// A directory counts from when the log store names it. Any other is removed once nothing holds it.
type snapshotStore struct {
	cfg *Config
	log *LogStore

	mu      sync.Mutex
	meta    raft.SnapshotMeta // its Index is 0 if there is no snapshot
	holders map[string]int
}

var _ raft.SnapshotStore = (*snapshotStore)(nil)

func openSnapshots(cfg *Config, log *LogStore) (*snapshotStore, error) {
	s := &snapshotStore{cfg: cfg, log: log, holders: map[string]int{}}
	record, err := log.lookup(snapshotKey)
	if record != nil {
		d := decoder{rest: record}
		s.meta = d.snapshotMeta()
		err = d.finish()
	}
	if err != nil {
		return nil, err
	}
	if err := cfg.makeDir(cfg.path(snapshotsDir)); err != nil {
		return nil, err
	}
	entries, err := os.ReadDir(cfg.path(snapshotsDir))
	for _, e := range entries {
		if e.Name() != s.meta.ID {
			err = errors.Join(err, os.RemoveAll(s.path(e.Name())))
		}
	}
	return s, err
}

func appendSnapshotMeta(dst []byte, m raft.SnapshotMeta) []byte {
	dst = appendNumbers(appendText(dst, m.ID), m.Index, m.Term, m.ConfigurationIndex)
	return appendBytes(dst, raft.EncodeConfiguration(m.Configuration))
}

func (d *decoder) snapshotMeta() raft.SnapshotMeta {
	return raft.SnapshotMeta{
		Version: raft.SnapshotVersionMax, ID: d.text(), Index: d.number(), Term: d.number(),
		ConfigurationIndex: d.number(), Configuration: d.configuration(d.bytes()),
	}
}

func (s *snapshotStore) path(name string) string { return s.cfg.path(snapshotsDir, name) }

func (s *snapshotStore) newest() raft.SnapshotMeta {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.meta
}

// reserve returns a new name, which the caller holds until release.
func (s *snapshotStore) reserve() string {
	name := rand.Text()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.holders[name]++
	return name
}

func (s *snapshotStore) release(name string) {
	s.mu.Lock()
	s.holders[name]--
	unused := s.holders[name] == 0 && name != s.meta.ID
	if s.holders[name] == 0 {
		delete(s.holders, name)
	}
	s.mu.Unlock()
	if unused && name != "" {
		_ = os.RemoveAll(s.path(name)) // or else at the next start
	}
}

// seal makes the names in a directory durable, and its own.
func (s *snapshotStore) seal(name string) error {
	return errors.Join(s.cfg.mark(s.path(name)), syncDir(s.cfg.path(snapshotsDir)))
}

// adopt makes the directory meta.ID the snapshot, unless there is a later one.
func (s *snapshotStore) adopt(meta raft.SnapshotMeta) error {
	if err := s.seal(meta.ID); err != nil {
		return err
	}
	s.mu.Lock()
	old := s.meta.ID
	s.holders[old]++
	defer s.release(old)
	defer s.mu.Unlock()
	if meta.Index < s.meta.Index {
		return nil
	}
	if err := s.log.Set([]byte(snapshotKey), appendSnapshotMeta(nil, meta)); err != nil {
		s.holders[meta.ID]++ // for good: the record may yet appear after a crash
		return err
	}
	s.meta = meta
	return nil
}

// read runs use on a snapshot, in which nothing has expired that its files still hold.
func (s *snapshotStore) read(name string, use func(*winnow.DB) error) error {
	opts := s.cfg.stateOptions(func() int64 { return 0 })
	opts.ReadOnly, opts.MustExist = true, true
	db, err := winnow.Open(s.path(name), opts)
	if err != nil {
		return err
	}
	return errors.Join(use(db), db.Close())
}

// verify checks all of a snapshot that was received, so that damage does not spread among nodes.
func (s *snapshotStore) verify(ctx context.Context, name string, index uint64) error {
	return s.read(name, func(db *winnow.DB) error {
		reserved, err := db.Keyspace(reservedKeyspace, nil)
		if err != nil {
			return err
		}
		p, err := readProgress(reserved)
		if err != nil {
			return err
		} else if p.applied < index {
			return fmt.Errorf("winnowraft: the snapshot for entry %d ends at %d: %w", index, p.applied, winnow.ErrCorrupt)
		}
		return db.Check(ctx)
	})
}

func (s *snapshotStore) List() ([]*raft.SnapshotMeta, error) {
	if meta := s.newest(); meta.Index > 0 {
		return []*raft.SnapshotMeta{&meta}, nil
	}
	return nil, nil
}

func (s *snapshotStore) Open(id string) (*raft.SnapshotMeta, io.ReadCloser, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if id != s.meta.ID {
		return nil, nil, fmt.Errorf("winnowraft: snapshot %s has been replaced", id)
	}
	s.holders[id]++
	meta := s.meta
	meta.Size = int64(len(id))
	return &meta, snapshotReader{strings.NewReader(id), sync.OnceFunc(func() { s.release(id) })}, nil
}

type snapshotReader struct {
	io.Reader
	release func()
}

func (r snapshotReader) Close() error {
	r.release()
	return nil
}

func (s *snapshotStore) Create(version raft.SnapshotVersion, index, term uint64, members raft.Configuration, membersIndex uint64, _ raft.Transport) (raft.SnapshotSink, error) {
	return &snapshotSink{s, raft.SnapshotMeta{Version: version, Index: index, Term: term, Configuration: members, ConfigurationIndex: membersIndex}}, nil
}

// A snapshotSink is written the name of a directory, which the writer holds until after Close.
type snapshotSink struct {
	store *snapshotStore
	meta  raft.SnapshotMeta
}

func (s *snapshotSink) Write(p []byte) (int, error) {
	s.meta.ID += string(p)
	return len(p), nil
}

func (s *snapshotSink) ID() string    { return s.meta.ID }
func (s *snapshotSink) Cancel() error { return nil }
func (s *snapshotSink) Close() error  { return s.store.adopt(s.meta) }

// A checkpoint is a snapshot that this node takes of its own state.
type checkpoint struct {
	ctx       context.Context
	db        *winnow.DB
	snapshots *snapshotStore
	name      string
}

func (c *checkpoint) Persist(sink raft.SnapshotSink) error {
	// With the sync the state is never behind its own snapshot, so a restart need not restore.
	synced := make(chan error, 1)
	go func() { synced <- c.db.Sync() }()
	if err := errors.Join(c.db.Checkpoint(c.ctx, c.snapshots.path(c.name)), <-synced); err != nil {
		return err
	}
	_, err := io.WriteString(sink, c.name)
	return err
}

func (c *checkpoint) Release() { c.snapshots.release(c.name) }
