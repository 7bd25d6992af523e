package sstable

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/winnow/winnow/internal/base"
)

func TestLayoutCoversEveryByteOnce(t *testing.T) {
	for _, opts := range []WriterOptions{sampleOptions(None), sampleOptions(columnar), {}} {
		data := write(t, opts, sample(5000, 100), sampleSpans)
		regions, err := open(t, data, ReaderOptions{}).Layout()
		must(t, err)
		at := int64(0)
		for _, r := range regions {
			if r.Offset != at {
				t.Fatalf("the %s is at %d, want %d", r.Kind, r.Offset, at)
			}
			at += r.Size
		}
		if at != int64(len(data)) {
			t.Errorf("the regions end at %d, and the file at %d", at, len(data))
		}
	}
}

func TestEveryFlippedByteIsFoundAndNoneIsReturned(t *testing.T) {
	entries, stride := sample(40, 60), 1
	if testing.Short() {
		stride = 5
	}
	for c := range columnar + 1 {
		data := write(t, sampleOptions(c), entries, sampleSpans)
		for at := 0; at < len(data); at += stride {
			damaged := bytes.Clone(data)
			damaged[at] ^= 1 << (at % 8)
			r, err := tryOpen(t, damaged, ReaderOptions{})
			if err == nil {
				for i := 0; i < len(entries); i += 4 {
					got, err := get(t, r, entries[i].Key, entries[i].Seq)
					if !errors.Is(err, base.ErrCorrupt) && !same(got, &entries[i]) {
						t.Fatalf("after a flip at %d, entry %d is %v (error: %v)", at, i, got, err)
					}
				}
				err = r.Verify(context.Background())
			}
			if !errors.Is(err, base.ErrCorrupt) {
				t.Fatalf("a flip at %d of %d gives %v", at, len(data), err)
			}
		}
	}
}

func TestGoodBytesInTheWrongPlaceAreDamage(t *testing.T) {
	entries := slices.DeleteFunc(sample(20, 3000), func(e base.Entry) bool { return e.Kind != base.KindPut || e.Expiry != base.Never })
	data := write(t, WriterOptions{}, entries)
	regions, err := open(t, data, ReaderOptions{}).Layout()
	must(t, err)
	a, b := regions[1], regions[2]
	if a.Size != b.Size {
		t.Fatalf("the blocks have %d and %d bytes", a.Size, b.Size)
	}
	for _, stray := range [][]byte{data[b.Offset:], write(t, WriterOptions{}, entries)[a.Offset:]} {
		damaged := bytes.Clone(data)
		copy(damaged[a.Offset:], stray[:a.Size])
		if _, err := get(t, open(t, damaged, ReaderOptions{}), entries[0].Key, base.MaxSeq); !errors.Is(err, base.ErrCorrupt) {
			t.Errorf("got %v", err)
		}
	}
}

// A forger changes a table and makes its checksums right again.
type forger struct {
	data    []byte
	regions []Region
	sealer  sealer
}

func newForger(t tester, data []byte) forger {
	r := open(t, data, ReaderOptions{})
	regions, err := r.Layout()
	must(t, err)
	return forger{data, regions, sealer{salt: r.unsealer.salt}}
}

func (f forger) find(kind string) Region {
	return f.regions[slices.IndexFunc(f.regions, func(r Region) bool { return r.Kind == kind })]
}

func (f forger) patched(offset int64, patch []byte) []byte {
	data := bytes.Clone(f.data)
	copy(data[offset:], patch)
	for _, r := range f.regions {
		part := data[r.Offset:][:r.Size]
		switch r.Kind {
		case "filter": // of one piece, whose checksum ends the header
			header := f.find("filter header")
			le.PutUint32(data[header.Offset+header.Size-2*checksumSize:], f.sealer.salt.sum(r.Offset, part))
		case "footer":
			le.PutUint32(part[16:], base.Checksum(0, part[:16]))
		case "data", "index", "symbols", "filter header", "metadata":
			f.sealer.seal(part[:r.Size-checksumSize], 0, r.Offset)
		}
	}
	return data
}

func TestVerifyFindsWhatChecksumsCannot(t *testing.T) {
	f := newForger(t, write(t, sampleOptions(None), sample(100, 60), sampleSpans))
	at := func(kind, text string) int64 {
		r := f.find(kind)
		return r.Offset + int64(bytes.LastIndex(f.data[r.Offset:][:r.Size], []byte(text)))
	}
	unordered := sample(100, 60)
	unordered[3], unordered[4] = unordered[4], unordered[3]
	for want, data := range map[string][]byte{
		"out of order":               write(t, WriterOptions{}, unordered),
		"the filter rejects a key":   f.patched(f.find("filter").Offset, make([]byte, f.find("filter").Size)),
		"does not lead to a key":     f.patched(f.find("index").Offset+8, []byte{0xFF, 0xFF, 0xFF, 0xFF}),
		"outside the table's bounds": f.patched(at("metadata", "\x019\x00\x02")+3, []byte{127}), // a deletion's sequence number
	} {
		err := open(t, data, ReaderOptions{}).Verify(context.Background())
		if !errors.Is(err, base.ErrCorrupt) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestVerifyCountsOldVersions(t *testing.T) {
	r := open(t, write(t, WriterOptions{}, sample(100, 60)), ReaderOptions{})
	r.props.OldVersions++
	if err := r.Verify(context.Background()); !errors.Is(err, base.ErrCorrupt) || !strings.Contains(err.Error(), "the metadata says") {
		t.Errorf("got %v", err)
	}
}

func TestAFilterOfAnUnknownKindIsIgnored(t *testing.T) {
	entries := sample(10, 1)
	f := newForger(t, write(t, sampleOptions(None), entries))
	r := open(t, f.patched(f.find("filter header").Offset, []byte{kindRibbon + 1}), ReaderOptions{
		FilterDamaged: func(err error) { t.Errorf("it was taken for damage: %v", err) },
	})
	got, err := get(t, r, entries[1].Key, base.MaxSeq)
	if must(t, errors.Join(err, r.Verify(context.Background()))); !same(got, &entries[1]) {
		t.Errorf("got %v", got)
	}
}

func TestPropertiesOfALaterReleaseAreIgnored(t *testing.T) {
	var e base.Encoder
	e.Range(base.Range{Start: []byte("a")})
	e.Uint(20)
	for i := range int64(20) {
		e.Int(i + 1)
	}
	e.Uint(2)
	e.Bytes([]byte("files"))
	e.Bytes([]byte("unknown"))
	var p Properties
	d := base.Decoder{Rest: e}
	if p.Decode(&d); d.Failed || d.More() || p.Salt != 1 || p.FilterBudget != 14 || string(p.BlobFiles) != "files" {
		t.Errorf("decoded %+v, and left %+v", p, d)
	}
}

func TestVerifyFindsAWrongKindFenceOrProfile(t *testing.T) {
	large := make([]byte, 2*largeValue)
	f := newForger(t, write(t, WriterOptions{}, []base.Entry{put("a", 1, nil), put("b", 1, nil), put("c", 2, large), put("c", 1, large)}))
	kinds, meta := f.find("index").Offset+int64(suffixesAt(3)), f.find("metadata")
	for i, data := range [][]byte{
		f.patched(kinds, []byte{byte(largeNewest)}),
		f.patched(kinds+1, []byte{byte(largeOlder)}),
		f.patched(kinds+2, []byte{byte(largeNewest)}),
		f.patched(meta.Offset+meta.Size-checksumSize-1, []byte{0}),
		f.patched(kinds+2, []byte("\x00acc\x01")), // an ordinary block, whose fence is above the successor
	} {
		if err := open(t, data, ReaderOptions{}).Verify(context.Background()); !errors.Is(err, base.ErrCorrupt) {
			t.Errorf("forgery %d gives %v", i, err)
		}
	}
}
