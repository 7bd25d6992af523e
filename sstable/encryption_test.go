package sstable

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"testing"

	"github.com/winnow/winnow/internal/base"
	"github.com/winnow/winnow/internal/crypt"
)

func newSecret(t tester) *crypt.Secret {
	key, err := crypt.NewKey(bytes.Repeat([]byte{1}, crypt.KeySize))
	must(t, err)
	return crypt.NewKeyring(key).Tables()
}

func encrypting(c Compression, secret *crypt.Secret) WriterOptions {
	opts := sampleOptions(c)
	opts.Format, opts.Secret = base.Format2, secret
	return opts
}

func TestAnEncryptedTableGivesItsEntriesAndShowsNoPart(t *testing.T) {
	secret, entries := newSecret(t), sample(6000, 40)
	for c := range columnar + 1 {
		opts := encrypting(c, secret)
		opts.Filter.Dense = c == S2
		data, again := write(t, opts, entries, sampleSpans), write(t, opts, entries, sampleSpans)
		r := open(t, data, ReaderOptions{Secret: secret, Unmapped: c == None})
		must(t, r.Verify(context.Background()))
		for i := 0; i < len(entries); i += 13 {
			if got, err := get(t, r, entries[i].Key, entries[i].Seq); !same(got, &entries[i]) {
				t.Fatalf("entry %d is %v (error: %v)", i, got, err)
			}
		}
		// Whatever followed from the entries alone, as a plain filter does, would be the same in both.
		regions, err := r.Layout()
		must(t, err)
		end := int64(0)
		for _, region := range regions {
			if end += region.Size; slices.Contains([]string{"magic", "padding", "footer"}, region.Kind) {
				continue
			}
			for at := region.Offset; at+8 <= end; at += 8 {
				if bytes.Equal(data[at:at+8], again[at:at+8]) {
					t.Fatalf("two tables have the same bytes at %d, in the %s", at, region.Kind)
				}
			}
		}
		if end != int64(len(data)) {
			t.Errorf("the regions end at %d, and the file at %d", end, len(data))
		}
	}
}

func TestATableIsReadOnlyWithItsOwnSecret(t *testing.T) {
	secret := newSecret(t)
	encrypted, plain := write(t, encrypting(S2, secret), sample(9, 9)), write(t, encrypting(S2, nil), sample(9, 9))
	for _, c := range []struct {
		data   []byte
		secret *crypt.Secret
		want   error
	}{{encrypted, nil, crypt.ErrKey}, {encrypted, newSecret(t), base.ErrCorrupt}, {plain, secret, base.ErrCorrupt}} {
		if _, err := tryOpen(t, c.data, ReaderOptions{Secret: c.secret}); !errors.Is(err, c.want) {
			t.Errorf("got %v, want %v", err, c.want)
		}
	}
}

// wantDamage mends the footer's checksum, the only one in an encrypted table.
func wantDamage(t *testing.T, data []byte, secret *crypt.Secret, entries []base.Entry) {
	footer := data[len(data)-footerSize:]
	le.PutUint32(footer[16:], base.Checksum(0, footer[:16]))
	r, err := tryOpen(t, data, ReaderOptions{Secret: secret})
	if err == nil {
		for i := 0; i < len(entries); i += 4 {
			if got, err := get(t, r, entries[i].Key, entries[i].Seq); !errors.Is(err, base.ErrCorrupt) && !same(got, &entries[i]) {
				t.Fatalf("entry %d is %v (error: %v)", i, got, err)
			}
		}
		err = r.Verify(context.Background())
	}
	if !errors.Is(err, base.ErrCorrupt) && !errors.Is(err, base.ErrVersion) {
		t.Fatalf("got %v", err)
	}
}

// FuzzEncryptedTable flips bits, and then moves bytes within the table.
func FuzzEncryptedTable(f *testing.F) {
	secret, entries := newSecret(f), sample(60, 70)
	data := write(f, encrypting(columnar, secret), entries, sampleSpans)
	regions, err := open(f, data, ReaderOptions{Secret: secret}).Layout()
	must(f, err)
	for _, r := range regions {
		f.Add(uint16(r.Offset), []byte{1}, uint16(0), uint16(0))
		f.Add(uint16(r.Offset+r.Size-1), []byte{0x80}, uint16(0), uint16(0))
		f.Add(uint16(r.Offset), []byte{}, uint16(regions[1].Offset), uint16(r.Size))
	}
	for at := len(data) - footerSize; at < len(data); at++ {
		f.Add(uint16(at), []byte{1}, uint16(0), uint16(0))
	}
	f.Fuzz(func(t *testing.T, at uint16, flips []byte, from, length uint16) {
		changed := bytes.Clone(data)
		to, moved := changed[int(at)%len(data):], data[int(from)%len(data):]
		for i, b := range flips[:min(len(flips), len(to))] {
			to[i] ^= b
		}
		copy(to, moved[:min(int(length), len(moved))])
		sumAt := len(data) - len(Magic) - checksumSize
		if copy(changed[sumAt:][:checksumSize], data[sumAt:]); !bytes.Equal(changed, data) {
			wantDamage(t, changed, secret, entries)
		}
	})
}

// A repair without the manifest takes a table's length from its file. That could be cut after a block
// whose content a user of the store has chosen, and be given the seed and a footer again.
func TestNoOtherPartPassesForTheMetadata(t *testing.T) {
	secret := newSecret(t)
	r := open(t, write(t, encrypting(None, secret), sample(10, 40), sampleSpans), ReaderOptions{Secret: secret})
	chosen, err := r.readSealed(r.meta, "the metadata")
	must(t, err)
	s, at := newSealer(secret, base.Format2), int(r.meta.offset)
	cut := s.seal(append(make([]byte, at), chosen...), at, r.meta.offset)
	cut = appendFooter(append(cut, s.encrypter.Seed[:]...), r.meta.size, 0, secret.Version(base.Format2))
	if _, err := tryOpen(t, cut, ReaderOptions{Secret: secret}); !errors.Is(err, base.ErrCorrupt) {
		t.Errorf("got %v", err)
	}
}
