package winnowraft

import (
	"bytes"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/winnow/winnow"
)

// partsWith returns those of log, snapshots and state in which some file of a closed node has the text.
func partsWith(t *testing.T, dir, text string) (parts []string) {
	must(t, fs.WalkDir(os.DirFS(dir), ".", func(path string, e fs.DirEntry, err error) error {
		if err != nil || e.IsDir() {
			return err
		}
		data, err := os.ReadFile(filepath.Join(dir, path))
		if part, _, _ := strings.Cut(path, "/"); bytes.Contains(data, []byte(text)) && !slices.Contains(parts, part) {
			parts = append(parts, part)
		}
		return err
	}))
	return parts
}

// The plain cluster shows that the search would find what is there.
func TestAKeyHidesTheLogTheSnapshotsAndTheState(t *testing.T) {
	t.Parallel()
	for name, key := range map[string][]byte{"plain": nil, "encrypted": bytes.Repeat([]byte{7}, 32)} {
		t.Run(name, func(t *testing.T) {
			g := newGroup(t, 0, func(c *Config) { c.Options.EncryptionKey, c.Options.Compression = key, winnow.NoCompression })
			source := openDB(t, t.TempDir(), &winnow.Options{MemoryBudget: 1 << 20})
			sums, err := source.Keyspace("sums", &winnow.KeyspaceOptions{Merge: winnow.SumInt64()})
			must(t, err)
			must(t, sums.Merge([]byte("seeded"), number(1)))
			a, b := g.add(), g.add()
			must(t, Seed(g.ctx, a.config, source))
			must(t, b.open().Join(g.ctx, a.open().config.Addr)) // which sends a snapshot
			must(t, b.in("sums").Merge(g.ctx, []byte("seeded"), number(1)))
			must(t, b.in("secret space").Put(g.ctx, []byte("secret key"), []byte("secret value")))
			g.want(b, "sums", "seeded="+string(number(2)))
			must(t, a.TakeSnapshot(g.ctx))
			must(t, b.TakeSnapshot(g.ctx))
			a.close()
			b.close()

			var want []string
			if key == nil {
				want = []string{logDir, snapshotsDir, stateDir}
			}
			for _, text := range []string{"seeded", "secret space", "secret key", "secret value"} {
				for _, p := range g.peers {
					if got := partsWith(t, p.config.Dir, text); !slices.Equal(got, want) {
						t.Errorf("%q is in %v, want %v", text, got, want)
					}
				}
			}
			a.open()
			g.want(b.open(), "secret space", "secret key=secret value")
		})
	}
}

func TestANodeWithAnotherKeyIsRefused(t *testing.T) {
	g := newGroup(t, 1, func(c *Config) { c.Options.EncryptionKey = bytes.Repeat([]byte{1}, 32) })
	a := g.peers[0]
	for _, key := range [][]byte{nil, bytes.Repeat([]byte{7}, 32)} {
		b := g.add()
		b.config.Options.EncryptionKey = key
		wantText(t, b.open().Join(g.ctx, a.config.Addr), "another Options.EncryptionKey")
	}
	a.close()
	a.config.Options.EncryptionKey = nil
	wantError(t, a.tryOpen(), winnow.ErrKey)
}
