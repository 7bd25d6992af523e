package model

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/winnow/winnow"
	. "github.com/winnow/winnow/internal/storetest"
	"github.com/winnow/winnow/internal/vfs"
)

// groupedKeys draws keys in groups of several shapes, among which some are cut short or odd.
type groupedKeys struct{ *rand.Rand }

func (g groupedKeys) prefix(owner int) []byte {
	switch g.IntN(5) {
	case 0:
		return fmt.Appendf(nil, "user/%d/", owner)
	case 1:
		return binary.BigEndian.AppendUint32([]byte{0xff, 0xff}, uint32(owner)<<1|0xff00)
	case 2:
		return fmt.Appendf(nil, "name%d\x00", owner)
	case 3:
		return fmt.Appendf(nil, "z%s%d:", strings.Repeat("y", 251), owner) // around the longest that is filtered
	}
	return fmt.Appendf(nil, "/%d/%d/", owner%14, owner)
}

func (g groupedKeys) key(owner int) []byte {
	key := g.prefix(owner)
	switch g.IntN(40) {
	case 0:
		return key[:g.IntN(len(key)+1)]
	case 1:
		return append(key[:len(key)-g.IntN(2)], keyParts[g.IntN(len(keyParts))]...)
	}
	return binary.BigEndian.AppendUint16(key, uint16('a'+g.IntN(12)))
}

func (g groupedKeys) span(owner int) winnow.Range {
	key := g.key(owner)
	switch g.IntN(8) {
	case 0:
		return winnow.Prefix(key[:max(len(key)-g.IntN(5), 0)])
	case 1:
		return winnow.Range{Start: key, End: append(key[:len(key):len(key)], 0)}
	case 2:
		prefix := g.prefix(owner)
		return winnow.Range{Start: prefix[:len(prefix)-1], End: append(prefix, 0xff)}
	case 3:
		r := winnow.Prefix(g.prefix(owner))
		return winnow.Range{Start: r.Start, End: append(r.End, 0)}
	}
	return winnow.Prefix(g.prefix(owner))
}

// The tables of TestStoreMatchesModel are mostly too small for either kind of filter.
func TestDenseFiltersAndAutomaticPrefixesChangeNoAnswer(t *testing.T) {
	SkipUnderRace(t)
	t.Parallel()
	const owners = 200
	for seed := range uint64(Sized(3, 1)) {
		g, fsys, want := groupedKeys{rand.New(rand.NewPCG(seed, 1))}, vfs.NewMem(), Model{}
		var skips, dense int64
		for _, f := range []winnow.FilterOptions{
			{Dense: true}, {Keyed: true}, {Prefix: winnow.DelimitedPrefix('/', 2), Dense: true}, {Dense: true, Keyed: true, BitsPerKey: 20},
		} {
			opts := &winnow.Options{MemoryBudget: 4 << 20, MemtableSize: 256 << 10, Filter: f}
			db := OpenStore(t, "store", opts, OnFS(fsys), Stepped, OpenTables(3))
			for _, writes := range []int{Sized(4000, 2000), 300, 5} {
				snapshot, before := db.NewSnapshot(), want.Scan(winnow.Range{}, Epoch)
				for i := range writes {
					op := winnow.Op{Kind: winnow.OpPut, Key: g.key(g.IntN(owners) &^ 1), Value: Key(i)}
					if i%300 == 3 {
						op = winnow.Op{Kind: winnow.OpDeleteRange, Range: winnow.Prefix(g.prefix(g.IntN(owners) &^ 1))}
					} else if i%8 == 0 {
						op = winnow.Op{Kind: winnow.OpDelete, Key: op.Key}
					}
					Must(t, Perform(db, op))
					want.Apply(op, Epoch)
				}
				Must(t, db.Flush())
				Must(t, db.WaitForCompaction(t.Context()))
				now := want.Scan(winnow.Range{}, Epoch)
				for i := range owners * 3 {
					wantRange(t, db, now, g.span(i%owners), i%2 == 0)
					wantRange(t, snapshot, before, g.span(i%owners), i%2 == 1)
					key := g.key(i % owners)
					WantValue(t, db, key, string(want[string(key)].Value))
				}
				Must(t, snapshot.Close())
			}
			Must(t, db.Check(t.Context()))
			stats := db.Stats().Filter
			if dense += stats.DenseBytes; f.Prefix == (winnow.PrefixRule{}) {
				skips += stats.ScanSkips
			}
			Must(t, db.Close())
		}
		if skips < 1000 || dense == 0 {
			t.Errorf("seed %d: scans skipped %d tables, and dense filters had %d bytes", seed, skips, dense)
		}
	}
}

// wantRange checks a scan of r against all the entries, which are sorted.
func wantRange(t *testing.T, db Readable, all []winnow.Entry, r winnow.Range, reverse bool) {
	t.Helper()
	place := func(key []byte) int {
		i, _ := slices.BinarySearchFunc(all, key, func(e winnow.Entry, key []byte) int { return bytes.Compare(e.Key, key) })
		return i
	}
	want := all[place(r.Start):]
	if r.End != nil {
		want = all[place(r.Start):place(r.End)]
	}
	got, err := ScanAll(db.Scan(r, ReverseIf(reverse)))
	if Must(t, err); reverse {
		slices.Reverse(got)
	}
	WantEntries(t, got, want)
}
