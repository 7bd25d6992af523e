package winnowraft

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/winnow/winnow"
	"github.com/winnow/winnow/backup"
)

// outrunLog writes until no running node's log reaches back to the time of the call.
func (g *group) outrunLog(running ...*peer) {
	for i := range 3 {
		g.put(running[0], "round", fmt.Sprint(i))
		for _, p := range running {
			must(g.t, p.TakeSnapshot(g.ctx))
		}
	}
}

func TestARestartNeitherRewindsNorRestores(t *testing.T) {
	g := newGroup(t, 3, nil)
	g.put(g.peers[0], "k", "old")
	g.outrunLog(g.peers...)
	g.put(g.peers[0], "k", "new")
	must(t, g.peers[0].in("sums").Merge(g.ctx, []byte("n"), number(1)))
	for _, p := range g.peers {
		g.want(p, "", "k=new", "round=2")
		must(t, os.WriteFile(p.cfg.path(stateDir, ".witness"), nil, 0o600))
	}
	for _, p := range g.peers {
		p.close()
	}
	for _, p := range g.peers { // the first has no majority yet
		value, err := p.open().Local().Get([]byte("k"))
		must(t, err)
		wantEqual(t, "the value after a restart", string(value), "new")
	}
	for _, p := range g.peers {
		g.want(p, "sums", "n="+string(number(1)))
		for _, name := range []string{".witness", markerName} {
			_, err := os.Stat(p.cfg.path(stateDir, name))
			must(t, err)
		}
	}
}

func TestANodeFarBehindGetsASnapshot(t *testing.T) {
	g := newGroup(t, 3, nil)
	leader, followers := g.roles(g.peers[0])
	behind := followers[0]
	must(t, leader.in("gone").Put(g.ctx, []byte("k"), nil))
	g.want(behind, "gone", "k=")
	behind.close()
	large := strings.Repeat("large", 10_000)
	must(t, leader.DropKeyspace(g.ctx, "gone"))
	must(t, leader.in("large").Put(g.ctx, []byte("k"), []byte(large)))
	must(t, leader.in("sums").Merge(g.ctx, []byte("n"), number(1)))
	g.outrunLog(leader, followers[1])
	must(t, leader.in("sums").Merge(g.ctx, []byte("n"), number(1)))
	for range 2 {
		g.want(behind.open(), "", "round=2")
		g.want(behind, "gone")
		g.want(behind, "large", "k="+large)
		g.want(behind, "sums", "n="+string(number(2)))
		if s := behind.Stats(); s.SnapshotIndex == 0 || s.Snapshots != 0 {
			t.Fatalf("it has a snapshot at %d, and took %d", s.SnapshotIndex, s.Snapshots)
		}
		behind.close()
	}
}

func TestAStateThatIsLostComesBackFromTheSnapshotAndTheLog(t *testing.T) {
	g := newGroup(t, 1, func(c *Config) { c.SnapshotBytes = 1 })
	p := g.peers[0]
	g.put(p, "a", "1")
	eventually(t, func() error {
		if s := p.Stats(); s.SnapshotIndex < s.AppliedIndex {
			return fmt.Errorf("the snapshot is at %d of %d", s.SnapshotIndex, s.AppliedIndex)
		}
		return nil
	})
	g.put(p, "b", "2")
	p.close()
	must(t, os.RemoveAll(p.cfg.path(stateDir)))
	g.want(p.open(), "", "a=1", "b=2")
}

func TestSeeding(t *testing.T) {
	t.Parallel()
	expiry := time.Now().Add(time.Hour)
	want := []string{"a=1", fmt.Sprint("b=2@", expiry.Unix())}
	fill := func() *winnow.Batch {
		b := putBatch("a", "1")
		b.Put([]byte("b"), []byte("2"), winnow.WithExpiry(expiry))
		return b
	}
	plain := func(t *testing.T, format int) *winnow.DB {
		db := openDB(t, t.TempDir(), &winnow.Options{Format: format, MemoryBudget: 1 << 20})
		must(t, db.Write(fill()))
		return db
	}
	for name, seed := range map[string]func(*group, Config) error{
		"a store of format 1": func(g *group, cfg Config) error { return Seed(g.ctx, cfg, plain(g.t, 1)) },
		"the store of an FSM": func(g *group, cfg Config) error {
			db := memDB(g.t, new(clock))
			write(g.t, newFSM(g.t, db), fill())
			return Seed(g.ctx, cfg, db)
		},
		"a bucket": func(g *group, cfg Config) error {
			bucket, dir := backup.Dir(g.t.TempDir()), g.t.TempDir()
			_, err := backup.Create(g.ctx, plain(g.t, 2), bucket)
			must(g.t, err)
			must(g.t, backup.Restore(g.ctx, dir, bucket, nil))
			return Seed(g.ctx, cfg, openDB(g.t, dir, &winnow.Options{ReadOnly: true}))
		},
		"another cluster": func(g *group, cfg Config) error {
			old := startGroup(g.t, 1, nil).peers[0]
			g.put(old, "a", "1")
			g.put(old, "b", "2", winnow.WithExpiry(expiry))
			var stream bytes.Buffer
			must(g.t, old.Backup(g.ctx, &stream))
			wantError(g.t, Restore(g.ctx, cfg, bytes.NewReader(stream.Bytes()[:stream.Len()-1])), winnow.ErrCorrupt)
			return Restore(g.ctx, cfg, &stream)
		},
	} {
		t.Run(name, func(t *testing.T) {
			g := newGroup(t, 0, nil)
			first, second := g.add(), g.add()
			must(t, seed(g, first.config))
			wantError(t, Seed(g.ctx, first.config, plain(t, 2)), fs.ErrExist)
			must(t, second.open().Join(g.ctx, first.open().config.Addr))
			g.want(second, "", want...)
			first.skew.Store(int64(2 * time.Hour))
			second.skew.Store(int64(2 * time.Hour))
			g.put(second, "a", "3")
			eventually(t, func() error { // replies tell the leader of the new time
				if found, err := first.Has(g.ctx, []byte("b")); found || err != nil {
					return errors.Join(err, errors.New("the key has not expired"))
				}
				return nil
			})
			g.want(first, "", "a=3")
		})
	}
}

func TestOpenRefusesWhatItWouldHarm(t *testing.T) {
	g := newGroup(t, 1, nil)
	p, other := g.peers[0], g.add()
	must(t, p.in("sums").Merge(g.ctx, []byte("n"), number(1)))

	must(t, openDB(t, other.config.Dir, nil).Put([]byte("k"), nil))
	wantText(t, other.tryOpen(), "use Seed")
	other.config.Dir = p.config.Dir
	wantError(t, other.tryOpen(), winnow.ErrLocked)
	p.close()
	other.config.Keyspace = nil
	wantError(t, other.tryOpen(), winnow.ErrMerge)
	must(t, os.RemoveAll(filepath.Join(p.config.Dir, logDir)))
	wantText(t, p.tryOpen(), "no node's log")
}

// A node that has installed a snapshot holds a blank entry in the place of its last one. If that were
// the first of the log, the node would as leader send it to a newcomer instead of the snapshot.
func TestANodeThatJoinsUnderALaterLeaderGetsWhatWasSeeded(t *testing.T) {
	g := newGroup(t, 0, nil)
	a, b, c := g.add(), g.add(), g.add()
	source := memDB(t, new(clock))
	must(t, source.Put([]byte("k"), []byte("seeded")))
	must(t, Seed(g.ctx, a.config, source))
	must(t, b.open().Join(g.ctx, a.open().config.Addr))
	mustRemove(t, func() error { return a.Leave(g.ctx) })
	must(t, c.open().Join(g.ctx, b.config.Addr))
	g.want(c, "", "k=seeded")
}

func TestAnInstallThatACrashCutShortIsCompleted(t *testing.T) {
	g := newGroup(t, 1, nil)
	p, earlier := g.peers[0], t.TempDir()
	g.put(p, "k", "old")
	p.close()
	must(t, os.CopyFS(earlier, os.DirFS(p.cfg.path(stateDir))))
	g.put(p.open(), "k", "new")
	g.outrunLog(p)
	for _, left := range [][]string{{stateDir}, {stateDir, newStateDir}, {oldStateDir, newStateDir}, {oldStateDir}} {
		p.close()
		must(t, os.RemoveAll(p.cfg.path(stateDir)))
		for _, name := range append(left, filepath.Join(snapshotsDir, "unfinished")) {
			must(t, os.CopyFS(p.cfg.path(name), os.DirFS(earlier)))
		}
		value, err := p.open().Local().Get([]byte("k"))
		must(t, err)
		wantEqual(t, fmt.Sprint("the value, after a crash left ", left), string(value), "new")
		found, err := filepath.Glob(p.cfg.path("s*", "unfinished"))
		must(t, err)
		others, err := filepath.Glob(p.cfg.path(stateDir + ".*"))
		must(t, err)
		wantEqual(t, "directories left over", len(found)+len(others), 0)
	}
}
