package backup_test

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/winnow/winnow"
	"github.com/winnow/winnow/backup"
	. "github.com/winnow/winnow/internal/storetest"
	"github.com/winnow/winnow/internal/vfs"
)

// fuzzedBucket returns the files of a bucket with a base and a segment, and the names of those two.
func fuzzedBucket(f *testing.F) (files map[string]DirImage, described []string) {
	fsys, rng, opts := vfs.NewMem(), rand.New(rand.NewPCG(1, 1)), Tiny()
	opts.FeedBytes = 1 << 20
	db := MemStore(f, opts, Stepped, MinBlobSize(200))
	for range 2 {
		for range 6 {
			Must(f, RandomCommit(db, rng))
		}
		Must(f, StreamOnce(db, BucketOn(fsys)))
	}
	files = map[string]DirImage{}
	for _, prefix := range everything {
		files[prefix] = ReadImage(f, fsys, "bucket/"+prefix)
	}
	return files, []string{"bases/" + files["bases/"].Names("")[0], "segments/" + files["segments/"].Names("")[0]}
}

func mount(t *testing.T, files map[string]DirImage) backup.Bucket {
	fsys := vfs.NewMem()
	for prefix, image := range files {
		image.WriteTo(t, fsys, "bucket/"+prefix)
	}
	return BucketOn(fsys)
}

// wantRefusedOrSound insists that each call names damage or succeeds, and that a restored store opens.
func wantRefusedOrSound(t *testing.T, b backup.Bucket) {
	fsys := vfs.NewMem()
	verified, restored := backup.Verify(t.Context(), b), RestoreBucketOn(t.Context(), fsys, "store", Tiny(), b)
	for _, err := range []error{verified, restored, ErrorOf(backup.List(t.Context(), b))} {
		if err != nil && !slices.ContainsFunc([]error{winnow.ErrCorrupt, winnow.ErrVersion, winnow.ErrKey}, func(e error) bool { return errors.Is(err, e) }) {
			t.Fatal(err)
		}
	}
	if restored == nil {
		db := OpenStore(t, "store", Tiny(), OnFS(fsys), Stepped)
		if err := errors.Join(db.Check(t.Context()), db.Close()); !errors.Is(err, winnow.ErrCorrupt) { // its manifest may now lie about a table
			Must(t, err)
		}
	}
}

// FuzzDescription replaces some of the JSON of a base, with its manifest, or of a segment, behind its checksum.
func FuzzDescription(f *testing.F) {
	files, described := fuzzedBucket(f)
	for at := uint16(0); at < 900; at += 61 {
		f.Add(uint8(at), at, uint8(1), []byte("7"))
	}
	f.Fuzz(func(t *testing.T, object uint8, at uint16, cut uint8, patch []byte) {
		b, name := mount(t, files), described[int(object)%len(described)]
		lines := bytes.SplitN(get(t, b, name), []byte("\n"), 3)
		from := int(at) % len(lines[1])
		body := slices.Concat(lines[1][:from], patch, lines[1][min(from+int(cut), len(lines[1])):])
		replace(t, b, name, fmt.Appendf(nil, "%x\n%s\n%s", sha256.Sum256(body), body, lines[2]))
		wantRefusedOrSound(t, b)
	})
}

// FuzzFrame changes the commits of a segment, or its record of a keyspace, behind their checksums.
func FuzzFrame(f *testing.F) {
	files, described := fuzzedBucket(f)
	for at := range uint16(12) {
		f.Add(uint8(at), at/2, []byte{2})
	}
	f.Fuzz(func(t *testing.T, part uint8, at uint16, patch []byte) {
		b := mount(t, files)
		forged, err := backup.Forged(t.Context(), b, described[1], func(parts [][]byte) {
			changed := parts[int(part)%len(parts)]
			copy(changed[int(at)%len(changed):], patch)
		})
		Must(t, err)
		replace(t, b, described[1], forged)
		wantRefusedOrSound(t, b)
	})
}
