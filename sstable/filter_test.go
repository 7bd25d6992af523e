package sstable

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/winnow/winnow/internal/base"
	"github.com/winnow/winnow/internal/bloom"
)

func ownerPrefix(owner int) []byte { return fmt.Appendf(nil, "user/%d/", owner) }

func ownerRange(owner int) base.Range {
	return base.Range{Start: ownerPrefix(owner), End: base.PrefixEnd(ownerPrefix(owner))}
}

// ownedRows returns so many rows for each even owner below owners. Every seventh is a deletion.
func ownedRows(owners, rows int) (entries []base.Entry) {
	for owner := 0; owner < owners; owner += 2 {
		for row := range rows {
			e := base.Entry{Key: fmt.Append(ownerPrefix(owner), row), Expiry: base.Never}
			if len(entries)%7 > 0 {
				e.Kind = base.KindPut
			}
			entries = append(entries, e)
		}
	}
	slices.SortFunc(entries, func(a, b base.Entry) int { return bytes.Compare(a.Key, b.Key) })
	return entries
}

func format2(filter FilterOptions) WriterOptions {
	return WriterOptions{Format: base.Format2, Filter: filter}
}

func ask(t tester, r *Reader, key []byte) Verdict {
	pin, err := r.cache.Enter()
	must(t, err)
	defer pin.Leave()
	return r.Ask(r.Locate(key, new(Hashes)))
}

// passing returns the share of n questions that are not answered with Absent.
func passing(n int, ask func(i int) Verdict) float64 {
	passed := 0
	for i := range n {
		if ask(i) != Absent {
			passed++
		}
	}
	return float64(passed) / float64(n)
}

func TestADenseFilterHasItsSizeAndRate(t *testing.T) {
	if testing.Short() {
		t.Skip("needs much data")
	}
	for _, c := range []struct {
		keys int
		bits float64
	}{{600, 9}, {3000, 8}, {4500, 8}, {150_000, 8.5}, {20_000, 3}} {
		r := open(t, write(t, format2(FilterOptions{BitsPerKey: c.bits, Dense: true}), ownedRows(2*c.keys, 1)), ReaderOptions{})
		must(t, r.Verify(context.Background()))
		if bits := 8 * float64(r.props.FilterBytes) / float64(c.keys); r.props.FilterDense == 0 || bits > c.bits || bits < 0.99*c.bits {
			t.Errorf("%+v: %.2f bits per key in a filter that is %s", c, bits, r.filter.describe())
		}
		want := r.props.FilterRate()
		got := passing(int(600/want), func(i int) Verdict { return ask(t, r, ownerPrefix(i)) })
		if got > 1.25*want || got < want/1.25 || got > 0.7*bloom.BestRate(c.bits) {
			t.Errorf("%+v: %.4f of absent keys pass, want %.4f", c, got, want)
		}
	}
}

func TestADenseFilterLoadsOnePieceForAKey(t *testing.T) {
	r := open(t, write(t, format2(FilterOptions{BitsPerKey: 10, Dense: true}), ownedRows(10_000, 10)), ReaderOptions{})
	before := r.cache.Bytes()
	ask(t, r, []byte("user/5/"))
	if loaded := r.cache.Bytes() - before; loaded == 0 || loaded > pieceSize+256 || r.props.FilterBytes < 10*pieceSize {
		t.Errorf("%d bytes of %d were loaded", loaded, r.props.FilterBytes)
	}
}

func TestAutomaticPrefixesKeepToTheirBits(t *testing.T) {
	const owners = 8000
	secret := bloom.Keyed([16]byte{1})
	for _, c := range []struct {
		rows       int
		filter     FilterOptions
		low, worst float64 // the share of the empty prefixes that pass
	}{
		{10, FilterOptions{BitsPerKey: 10, PrefixBits: 2}, 0, 0.02},
		{10, FilterOptions{BitsPerKey: 10, PrefixBits: 2, Dense: true, Hasher: secret}, 0, 0.02},
		{2, FilterOptions{BitsPerKey: 10, PrefixBits: 2}, 0.03, 0.1},
		{2, FilterOptions{BitsPerKey: 10, PrefixBits: 1}, 0.2, 0.35},
		{2, FilterOptions{BitsPerKey: 10, PrefixBits: 0.5}, 1, 1},
	} {
		r := open(t, write(t, format2(c.filter), ownedRows(owners, c.rows)), ReaderOptions{Keyed: secret})
		must(t, r.Verify(context.Background()))
		if got := passing(owners/2, func(i int) Verdict { return r.AskRange(ownerRange(2 * i)) }); got != 1 {
			t.Errorf("%+v: only %g of the stored prefixes pass", c, got)
		}
		if got := passing(owners/2, func(i int) Verdict { return r.AskRange(ownerRange(2*i + 1)) }); got < c.low || got > c.worst {
			t.Errorf("%+v: %.3f of the empty prefixes pass", c, got)
		}
		if p := r.props; float64(8*p.PrefixBytes) > c.filter.PrefixBits*float64(p.Entries) || p.FilterKeys != p.Entries {
			t.Errorf("%+v: %d bytes of prefixes, and %d keys in the filter", c, p.PrefixBytes, p.FilterKeys)
		}
	}
}

func TestARangeFromOneNumberToTheNextIsFilteredWhereThatCarries(t *testing.T) {
	const carries = 600
	number := func(n int) []byte { return binary.BigEndian.AppendUint32(nil, uint32(n)) }
	before := func(i int) base.Range { return base.Range{Start: number((i+1)<<16 - 1), End: number((i + 1) << 16)} }
	var entries []base.Entry
	for i := range carries {
		var keys [][]byte
		for row := range 24 { // in groups of 6
			keys = append(keys, append(number(i<<16+5+row/6*2), number(row)...))
		}
		switch span := before(i); i % 6 { // half of the ranges have a key
		case 0:
			keys = append(keys, append(span.Start, number(1)...))
		case 1:
			keys = append(keys, span.End[:2])
		case 2:
			keys = append(keys, span.End[:3])
		}
		for _, key := range keys {
			entries = append(entries, base.Entry{Key: key, Seq: 1, Kind: base.KindDelete, Expiry: base.Never})
		}
	}
	for _, filter := range []FilterOptions{
		{BitsPerKey: 10, PrefixBits: 2},
		{BitsPerKey: 10, PrefixBits: 2, Dense: true},
		{BitsPerKey: 10, Prefix: base.PrefixRule{Count: 4}},
	} {
		r := open(t, write(t, format2(filter), entries), ReaderOptions{})
		stored := passing(carries/2, func(i int) Verdict { return r.AskRange(before(i/3*6 + i%3)) })
		empty := passing(carries/2, func(i int) Verdict { return r.AskRange(before(i/3*6 + i%3 + 3)) })
		if stored != 1 || empty > 0.1 {
			t.Errorf("%+v: %.3f of the ranges with a key pass, and %.3f of the empty ones", filter, stored, empty)
		}
	}
}

func TestAUsersRuleTakesThePlaceOfAutomaticPrefixes(t *testing.T) {
	rule := base.PrefixRule{Count: 2, Separator: '/', Delimited: true}
	r := open(t, write(t, format2(FilterOptions{BitsPerKey: 10, PrefixBits: 2, Dense: true, Prefix: rule}), ownedRows(2000, 10)), ReaderOptions{})
	must(t, r.Verify(context.Background()))
	if got := passing(1000, func(i int) Verdict { return r.AskRange(ownerRange(2*i + 1)) }); got > 0.01 || r.props.PrefixBytes > 0 {
		t.Errorf("%.3f of the empty prefixes pass, with %d bytes of automatic ones", got, r.props.PrefixBytes)
	}
}

func TestFormat1HasOnlyTheBloomFilter(t *testing.T) {
	entries := ownedRows(2000, 10)
	plain := write(t, WriterOptions{Filter: FilterOptions{BitsPerKey: 10}}, entries)
	data := write(t, WriterOptions{Filter: FilterOptions{BitsPerKey: 10, PrefixBits: 2, Dense: true}}, entries)
	header := newForger(t, data).find("filter header")
	if len(data) != len(plain) || !bytes.HasPrefix(data[header.Offset:], []byte{kindBloom, keysOnly}) {
		t.Errorf("%d bytes instead of %d, with a filter that is %s", len(data), len(plain), header.Detail)
	}
}

func TestDamageToAnyKindOfFilterFailsOpen(t *testing.T) {
	const owners = 300
	entries := ownedRows(owners, 5)
	data := write(t, format2(FilterOptions{BitsPerKey: 6, PrefixBits: 3, Dense: true}), entries)
	f := newForger(t, data)
	header := f.find("filter header")
	if want := "Ribbon, XXH64, 1 pieces, 750 keys, automatic prefixes through separator 2 of '/'"; header.Detail != want {
		t.Fatalf("the filter is %s", header.Detail)
	}
	for _, part := range []Region{f.find("filter"), f.find("prefix filter"), header} {
		for at := part.Offset; at < part.Offset+part.Size; at += 1 + part.Size/40 {
			damaged := bytes.Clone(data)
			damaged[at] ^= 1 << (at % 8)
			reports := 0
			r := open(t, damaged, ReaderOptions{FilterDamaged: func(error) { reports++ }})
			keys := passing(len(entries), func(i int) Verdict { return ask(t, r, entries[i].Key) })
			ranges := passing(owners/2, func(i int) Verdict { return r.AskRange(ownerRange(2 * i)) })
			if err := r.Verify(context.Background()); keys != 1 || ranges != 1 || reports != 1 || !errors.Is(err, base.ErrCorrupt) {
				t.Fatalf("a flip at %d of the %s: %g of keys and %g of prefixes pass, %d reports, %v", at-part.Offset, part.Kind, keys, ranges, reports, err)
			}
		}
	}
}

// A header that is wrong under a right checksum may not cause a panic, nor pass Verify if it hides a key.
func TestVerifyFindsAForgedFilterHeader(t *testing.T) {
	const owners = 300
	data := write(t, format2(FilterOptions{BitsPerKey: 6, PrefixBits: 3, Dense: true}), ownedRows(owners, 5))
	r := open(t, data, ReaderOptions{})
	header := r.filterHeader
	rejections := 0
	for at := range header.size - checksumSize {
		for _, b := range []byte{0, 1, 2, 5, 0x7F, 0xFF} {
			forged := bytes.Clone(data)
			forged[header.offset+int64(at)] = b
			sealer{salt: r.unsealer.salt}.seal(forged[header.offset:header.end()-checksumSize], 0, header.offset)
			r := open(t, forged, ReaderOptions{})
			ranges := passing(owners/2, func(i int) Verdict { return r.AskRange(ownerRange(2 * i)) })
			err := r.Verify(context.Background())
			if err == nil && ranges != 1 || err != nil && !errors.Is(err, base.ErrCorrupt) {
				t.Fatalf("with %d at %d, %g of the stored prefixes pass, and Verify gives %v", b, at, ranges, err)
			}
			if err != nil && strings.Contains(err.Error(), "the filter rejects a key") {
				rejections++
			}
		}
	}
	if rejections == 0 {
		t.Error("no forgery hid a key")
	}
}

func TestFiltersAreAskedWithoutAllocating(t *testing.T) {
	r := open(t, write(t, format2(FilterOptions{BitsPerKey: 10, PrefixBits: 2, Dense: true}), ownedRows(400, 10)), ReaderOptions{})
	span := ownerRange(7)
	var hashes Hashes
	allocs := testing.AllocsPerRun(10, func() {
		r.AskRange(span)
		r.Ask(r.Locate(span.Start, &hashes))
	})
	if allocs > 0 {
		t.Errorf("%g allocations", allocs)
	}
}

var filterKinds = []struct {
	name string
	FilterOptions
}{
	{"Bloom", FilterOptions{BitsPerKey: 10}},
	{"prefixes", FilterOptions{BitsPerKey: 10, PrefixBits: 2}},
	{"dense", FilterOptions{BitsPerKey: 9, Dense: true}},
}

func BenchmarkFilterBuild(b *testing.B) {
	entries := ownedRows(40_000, 10)
	for _, kind := range filterKinds {
		b.Run(kind.name, func(b *testing.B) {
			var builder filterBuilder
			for b.Loop() {
				builder.reset(kind.FilterOptions, base.Format2)
				var last []byte
				for i := range entries {
					builder.add(last, entries[i].Key)
					last = entries[i].Key
				}
				builder.finish(sealer{}, 0, new(Properties))
			}
			b.ReportMetric(float64(b.Elapsed())/float64(b.N*len(entries)), "ns/key")
		})
	}
}
