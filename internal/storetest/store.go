package storetest

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"

	"github.com/winnow/winnow"
	"github.com/winnow/winnow/internal/manifest"
	"github.com/winnow/winnow/internal/vfs"
)

// Tiny returns options under which a few hundred writes make a tree of several levels.
func Tiny() *winnow.Options { return &winnow.Options{MemoryBudget: 256 << 10, MemtableSize: 4 << 10} }

// OpenStore opens a store that is checked and closed when the test ends, if it is still open.
func OpenStore(t Tester, dir string, opts *winnow.Options, tweaks ...Tweak) *winnow.DB {
	t.Helper()
	db, err := TryOpen(dir, opts, tweaks...)
	Must(t, err)
	t.Cleanup(func() {
		err := db.Check(context.Background())
		if errors.Is(err, winnow.ErrClosed) {
			return
		}
		Must(t, errors.Join(err, db.Close()))
	})
	return db
}

// MemStore opens a store on a file system of its own in memory.
func MemStore(t Tester, opts *winnow.Options, tweaks ...Tweak) *winnow.DB {
	t.Helper()
	return OpenStore(t, "store", opts, append([]Tweak{OnFS(vfs.NewMem())}, tweaks...)...)
}

// Key returns keys that sort as their numbers do.
func Key(i int) []byte { return fmt.Appendf(nil, "key%09d", i) }

// Noise returns size bytes that do not compress, and that follow from seed.
func Noise(seed, size int) []byte {
	var key [32]byte
	binary.LittleEndian.PutUint64(key[:], uint64(seed))
	b := make([]byte, size)
	_, _ = rand.NewChaCha8(key).Read(b) // it cannot fail
	return b
}

// Prose returns size bytes of made-up words, which follow from seed. Symbols suit them better than S2 does.
// The fixture of format 2 depends on it, and on Noise.
func Prose(seed, size int) []byte {
	rng := rand.New(rand.NewPCG(uint64(seed), 0))
	var text []byte
	for len(text) < size {
		word := uint64(1+rng.IntN(1+rng.IntN(300))) * 0x9E3779B97F4A7C15
		for range 3 + word>>61 {
			text, word = append(text, 'a'+byte(word%26)), word/26
		}
		text = append(text, ' ')
	}
	return text[:size]
}

// FakeClock is an Options.Now that moves only when told to.
type FakeClock struct{ elapsed atomic.Int64 }

// Now returns the clock's time.
func (c *FakeClock) Now() time.Time { return Epoch.Add(time.Duration(c.elapsed.Load())) }

// Advance moves the clock by d.
func (c *FakeClock) Advance(d time.Duration) { c.elapsed.Add(int64(d)) }

// PutRange puts value under every step'th key from and below to.
func PutRange(t Tester, db *winnow.DB, from, to, step int, value []byte, opts ...winnow.PutOption) {
	t.Helper()
	for i := from; i < to; i += step {
		Must(t, db.Put(Key(i), value, opts...))
	}
}

// LayeredKeys is the range that PutLayers covers. Only its even keys are stored.
const LayeredKeys = 24_000

// PutLayers makes three runs that overlap, in a stepped store.
func PutLayers(t *testing.T, db *winnow.DB) {
	for layer := range 3 {
		PutRange(t, db, 2*layer, LayeredKeys, 6, []byte("value"))
		Must(t, db.Flush())
	}
}

// FileSizes counts and measures the files in the directory "store" whose names match pattern.
func FileSizes(t testing.TB, fsys vfs.FS, pattern string) (count int, total int64) {
	names, err := fsys.List("store")
	Must(t, err)
	for _, name := range names {
		// A file may go between the two calls.
		if info, err := fsys.Stat(filepath.Join("store", name)); err == nil {
			if ok, _ := filepath.Match(pattern, name); ok {
				count++
				total += info.Size()
			}
		}
	}
	return count, total
}

// StoredBytes returns the size of the tables and blob files in the directory "store".
func StoredBytes(t testing.TB, fsys vfs.FS) int64 {
	_, tables := FileSizes(t, fsys, "*"+manifest.TableExt)
	_, blobs := FileSizes(t, fsys, "*"+manifest.BlobExt)
	return tables + blobs
}

// BackupOf returns the backup of a store or a snapshot.
func BackupOf(t Tester, source interface {
	Backup(context.Context, io.Writer) error
},
) []byte {
	var stream bytes.Buffer
	Must(t, source.Backup(context.Background(), &stream))
	return stream.Bytes()
}

// ReverseIf returns Reverse, or else the option that changes nothing.
func ReverseIf(reverse bool) winnow.IterOption {
	if reverse {
		return winnow.Reverse()
	}
	return winnow.IterOption{}
}
