package manifest

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/winnow/winnow/internal/base"
	"github.com/winnow/winnow/internal/blob"
	"github.com/winnow/winnow/internal/vfs"
	"github.com/winnow/winnow/sstable"
)

func sampleBlobFile(set *TableSet, number uint64) *BlobFile {
	f := set.NewBlobFile(number)
	f.Size = blob.HeaderSize + 1000
	f.Compression = sstable.Zstd
	f.Bounds = base.Range{Start: []byte("a"), End: fmt.Append(nil, "b", number)}
	return f
}

func referring(number uint64, uses ...BlobUse) *Table {
	t := sampleTable(number, "a", "b")
	t.Format = base.Format2
	t.Blobs = uses
	t.BlobFiles = t.Blobs.Encode()
	return t
}

func blobEdit(t *Table, drop ...uint64) *Edit {
	e := &Edit{DropTables: drop}
	e.Add(Place{Order: t.Number}, t)
	return e
}

func liveBytes(b Blobs) map[uint64]int64 {
	live := map[uint64]int64{}
	for _, u := range b {
		live[u.Number] += u.Bytes
	}
	return live
}

func TestLiveBytesFollowTheTablesThroughEditsAndRollOvers(t *testing.T) {
	fsys, set := vfs.NewMem(), &TableSet{Dir: "."}
	f := NewFile(fsys, ".", State{Format: base.Format2, Keyspaces: NoKeyspaces()}, 2000)
	rng := rand.New(rand.NewPCG(1, 2))
	for n := uint64(10); n < 200; n += 2 {
		v := f.State().Keyspaces.Find(0).Version
		uses := slices.DeleteFunc(slices.Clone(v.Blobs), func(BlobUse) bool { return rng.IntN(2) == 0 })
		uses = append(uses, BlobUse{BlobFile: sampleBlobFile(set, n+1)})
		for i := range uses {
			uses[i].Bytes = 1 + rng.Int64N(100)
		}
		e := blobEdit(referring(n, uses...), n-6)
		if n%10 == 0 && len(v.Runs) > 0 { // a move
			e = blobEdit(v.Runs[0].Tables[0], v.Runs[0].Tables[0].Number, n-6)
		}
		err := f.Commit(e)
		stored, loadErr := Load(fsys, set)
		if err = errors.Join(err, loadErr); err != nil || !stored.Equal(f.State()) {
			t.Fatalf("after edit %d the manifest holds %+v: %v", n, stored, err)
		}
		for _, v := range []*Version{f.State().Keyspaces.Find(0).Version, stored.Keyspaces.Find(0).Version} {
			var all Blobs
			for _, table := range v.Tables() {
				for _, u := range table.Blobs {
					if all = append(all, u); v.Blobs.Find(u.Number) != u.BlobFile {
						t.Fatalf("after edit %d, table %d has a blob file %d of its own", n, table.Number, u.Number)
					}
				}
			}
			if got, want := liveBytes(v.Blobs), liveBytes(all); !maps.Equal(got, want) {
				t.Fatalf("after edit %d the live bytes are %v, want %v", n, got, want)
			}
		}
	}
}

func TestABlobFileIsGivenUpOnlyByTheLastVersionThatRefersToIt(t *testing.T) {
	shared, own := sampleBlobFile(nil, 1), sampleBlobFile(nil, 2)
	first, second := referring(3, BlobUse{shared, 5}), referring(4, BlobUse{shared, 5}, BlobUse{own, 5})
	old, _ := new(Version).With(nil, blobEdit(first).AddTables)
	old.Ref()
	if got := Uncommitted([]*Table{second}); !slices.Equal(got, []Stored{second, own}) {
		t.Errorf("a failed edit would remove %v", got)
	}
	next, _ := old.With([]uint64{3}, blobEdit(second).AddTables)
	next.Ref()
	if got := old.Unref(); !slices.Equal(got, []Stored{first}) {
		t.Errorf("the old version gives up %v", got)
	}
	if got := next.Unref(); !slices.Equal(got, []Stored{second, shared, own}) {
		t.Errorf("the last version gives up %v", got)
	}
}

func TestAMalformedListOfBlobFilesIsRefused(t *testing.T) {
	for name, list := range map[string][]byte{
		"an unknown file": {3, 10},
		"no bytes":        {2, 0},
		"a repeated file": {2, 10, 2, 10},
		"cut":             {2},
	} {
		table := referring(1, BlobUse{sampleBlobFile(nil, 2), 10})
		table.BlobFiles = list
		if _, ok := DecodeEdit(blobEdit(table).Encode(), nil); ok {
			t.Errorf("%s was accepted", name)
		}
	}
	if _, err := new(Version).With(nil, blobEdit(referring(1, BlobUse{sampleBlobFile(nil, 2), 1001})).AddTables); err == nil {
		t.Error("more live bytes than the file has were accepted")
	}
}

func TestTheFormatIsRaisedOnlyWhenAskedAndNeverLowered(t *testing.T) {
	fsys, set := vfs.NewMem(), &TableSet{Dir: "."}
	f := NewFile(fsys, ".", State{Keyspaces: NoKeyspaces()}, 1000)
	for i, step := range []struct {
		edit    *Edit
		refused bool
		want    int
	}{
		{&Edit{NextFile: 2}, false, 1},
		{blobEdit(referring(1)), true, 1},
		{&Edit{NextFile: 3, Format: 2}, false, 2},
		{&Edit{NextFile: 4, Format: 1}, false, 2},
		{blobEdit(referring(1)), false, 2},
	} {
		err := f.Commit(step.edit)
		stored, loadErr := Load(fsys, set)
		if (err != nil) != step.refused || loadErr != nil || stored.Format != step.want || !stored.Equal(f.State()) {
			t.Fatalf("edit %d returns %v, and leaves format %d: %v", i, err, stored.Format, loadErr)
		}
	}
}

func TestAReferenceIsReadThroughItsFileAndNoOther(t *testing.T) {
	f := newFixture(t, 1<<20)
	file := f.NewBlobFile(5)
	out, err := f.fsys.Create(file.Path())
	f.must(err)
	w := blob.NewWriter(out, file.Number, sstable.S2, nil)
	value := bytes.Repeat([]byte("value"), 1000)
	ref, err := w.Add(value)
	f.must(err)
	file.Size, err = w.Finish()
	f.must(err)
	blobs := Blobs{{file, ref.Stored}}
	if got, err := blobs.Read(nil, ref.Append(nil)); err != nil || !bytes.Equal(got, value) {
		t.Errorf("read %d bytes: %v", len(got), err)
	}
	other := ref
	other.File++
	for _, encoded := range [][]byte{nil, ref.Append(nil)[:5], other.Append(nil)} {
		if _, err := blobs.Read(nil, encoded); !errors.Is(err, base.ErrCorrupt) {
			t.Errorf("%x gives %v", encoded, err)
		}
	}
	f.Close()
	if _, err := blobs.Read(nil, ref.Append(nil)); !errors.Is(err, base.ErrClosed) {
		t.Errorf("after Close: %v", err)
	}
}
