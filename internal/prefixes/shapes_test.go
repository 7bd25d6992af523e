package prefixes

import (
	"bytes"
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"go/build"
	"io/fs"
	"math/rand/v2"
	"os"
	"slices"
	"testing"

	"github.com/winnow/winnow/internal/base"
)

var be = binary.BigEndian

// An exactFilter has what a Finder reported, with no false positives.
type exactFilter struct {
	regions  Regions
	prefixes map[string]bool
	reports  int
}

func addAll(f *Finder, keys [][]byte) {
	var last []byte
	for _, key := range keys {
		f.Add(last, key)
		last = key
	}
}

// find sorts keys, and gives the distinct ones to f.
func find(f *Finder, bitsPerKey float64, keys [][]byte) exactFilter {
	slices.SortFunc(keys, bytes.Compare)
	x := exactFilter{prefixes: map[string]bool{}}
	f.Reset(bitsPerKey, func(prefix []byte) {
		x.prefixes[string(prefix)] = true
		x.reports++
	})
	addAll(f, slices.CompactFunc(slices.Clone(keys), bytes.Equal))
	regions := f.Finish()
	var e base.Encoder
	regions.Encode(&e)
	x.regions = Decode(&base.Decoder{Rest: e})
	return x
}

func (x exactFilter) rejects(span base.Range) bool {
	for prefix := range x.regions.All(span) {
		if !x.prefixes[string(prefix)] {
			return true
		}
	}
	return false
}

func under(prefix []byte) base.Range { return base.Range{Start: prefix, End: base.PrefixEnd(prefix)} }

func digest(n int) []byte {
	sum := sha256.Sum256(be.AppendUint64(nil, uint64(n)))
	return sum[:]
}

func uuid(n int) []byte {
	d := digest(n)
	return fmt.Appendf(nil, "%x-%x-%x-%x-%x", d[:4], d[4:6], d[6:8], d[8:10], d[10:16])
}

func text(format string) func(int) []byte {
	return func(n int) []byte { return fmt.Appendf(nil, format, n) }
}

func number(tag string, size int) func(int) []byte {
	return func(n int) []byte { return append([]byte(tag), be.AppendUint64(nil, uint64(n))[8-size:]...) }
}

// A shape makes keys of an owner's prefix and a suffix for each of its rows.
type shape struct {
	prefix func(owner int) []byte
	suffix func(owner, row int) []byte
}

func rowOnly(suffix func(int) []byte) func(int, int) []byte {
	return func(_, row int) []byte { return suffix(row) }
}

func randomRow(size int) func(int, int) []byte {
	return func(owner, row int) []byte { return digest(owner<<20 + row)[:size] }
}

func timeRow(owner, row int) []byte {
	return be.AppendUint64(nil, uint64(1_700_000_000_123_456_789+int64(owner)*7e9+int64(row)*1e6))
}

var shapes = map[string]shape{
	"slashes":            {text("user/%d/"), rowOnly(text("post/%d"))},
	"colons, padded":     {text("order:%08d:"), rowOnly(text("%d"))},
	"two colons":         {text("ns::%x::"), rowOnly(text("f%d"))},
	"mixed separators":   {text("acct_%d|"), rowOnly(text("2026-01-%02d#x"))},
	"zero byte":          {text("name%d\x00"), rowOnly(text("column%d"))},
	"zero byte and time": {text("sensor%d\x00"), timeRow},
	"an arrow":           {text("é%d→"), rowOnly(text("%d"))},
	"e-mail":             {text("mail/u%d@example.com/"), rowOnly(text("%d"))},
	"UUIDs":              {func(n int) []byte { return append(uuid(n), '/') }, func(n, row int) []byte { return uuid(n<<20 + row) }},
	"digits alone":       {text("%09d"), rowOnly(text("%06d"))},
	"id and counter":     {number("", 8), rowOnly(number("", 8))},
	"id and one byte":    {number("\x01", 4), rowOnly(func(n int) []byte { return binary.AppendUvarint(nil, uint64(n)) })},
	"id and time":        {number("t", 8), timeRow},
	"id and hash":        {number("\x02", 8), randomRow(8)},
	"id and name":        {number("\x03", 8), rowOnly(text("name%d"))},
	"hash and counter":   {func(n int) []byte { return digest(n)[:16] }, rowOnly(number("", 4))},
	"hash and hash":      {func(n int) []byte { return digest(n)[:8] }, randomRow(12)},
	"little-endian id":   {func(n int) []byte { return binary.LittleEndian.AppendUint32(nil, uint32(n)) }, timeRow},
}

// fill returns about n keys, with rows for about half of the owners, and the others' prefixes.
func (s shape) fill(n int, rows func(*rand.Rand) int) (keys, empty [][]byte) {
	rng := rand.New(rand.NewPCG(1, 1))
	for owner := 0; len(keys) < n; owner++ {
		if rng.IntN(2) == 0 {
			empty = append(empty, s.prefix(owner))
			continue
		}
		for row := range rows(rng) {
			keys = append(keys, append(s.prefix(owner), s.suffix(owner, row)...))
		}
	}
	return keys, empty
}

// missed returns the share of the empty prefixes between stored ones that are not rejected.
func (x exactFilter) missed(keys, empty [][]byte) float64 {
	asked, missed := 0, 0
	for _, prefix := range empty {
		if bytes.Compare(keys[0], prefix) < 0 && bytes.Compare(prefix, keys[len(keys)-1]) < 0 {
			asked++
			if !x.rejects(under(prefix)) {
				missed++
			}
		}
	}
	return float64(missed) / float64(asked)
}

func TestEmptyPrefixesAreRejectedInKeysOfManyShapes(t *testing.T) {
	if testing.Short() {
		t.Skip("needs much data")
	}
	sizes := map[string]func(*rand.Rand) int{
		"3 rows":     func(*rand.Rand) int { return 3 },
		"1 to 20":    func(r *rand.Rand) int { return 1 + r.IntN(20) },
		"skewed":     func(r *rand.Rand) int { return int(min(1/(r.Float64()+1e-9), 3000)) },
		"1,500 rows": func(*rand.Rand) int { return 1500 },
	}
	var f Finder
	for name, s := range shapes {
		for size, rows := range sizes {
			keys, empty := s.fill(14_000, rows)
			x := find(&f, 2, keys)
			missed := x.missed(keys, empty)
			if !(missed <= 0.03) || x.reports*MinBits > 2*len(keys) {
				t.Errorf("%s, %s: %.3f of the empty prefixes pass, with %d prefixes under %v", name, size, missed, x.reports, x.regions.Rules())
			}
		}
	}
}

// A flush has a few of each owner's rows, most often one.
func TestASampleOfTheRowsShowsTheirShape(t *testing.T) {
	var f Finder
	for name, s := range shapes {
		all, empty := s.fill(40_000, func(*rand.Rand) int { return 10 })
		rng := rand.New(rand.NewPCG(2, 2))
		keys := slices.DeleteFunc(all, func([]byte) bool { return rng.IntN(10) > 0 })
		x := find(&f, 8, keys)
		if missed := x.missed(keys, empty); !(missed <= 0.03) {
			t.Errorf("%s: %.3f of the empty prefixes pass under %v", name, missed, x.regions.Rules())
		}
	}
}

func TestShapesShareATable(t *testing.T) {
	var keys, empty [][]byte
	for _, name := range []string{"slashes", "colons, padded", "zero byte", "id and time", "id and hash", "id and one byte"} {
		k, e := shapes[name].fill(30_000, func(r *rand.Rand) int { return 5 + r.IntN(10) })
		keys = append(keys, k...)
		empty = append(empty, e...)
	}
	x := find(new(Finder), 2, keys)
	if missed := x.missed(keys, empty); !(missed <= 0.03) || x.reports > len(keys)/8 {
		t.Errorf("%.3f of the empty prefixes pass, with %d prefixes in %d regions", missed, x.reports, x.regions.Len())
	}
}

func TestAShapeDoesNotPayForTheRulesOfItsNeighbour(t *testing.T) {
	const rows, each = 4, 400 // both shapes would fit in one window
	var keys, empty [][]byte
	for _, name := range []string{"id and hash", "slashes"} {
		k, e := shapes[name].fill(each, func(*rand.Rand) int { return rows })
		keys = append(keys, k...)
		empty = append(empty, e...)
	}
	x := find(new(Finder), 8, keys)
	if missed := x.missed(keys, empty); !(missed <= 0.03) || len(x.prefixes) > len(keys)/rows+2 {
		t.Errorf("%.3f of the empty prefixes pass, with %d prefixes for %d groups under %v", missed, len(x.prefixes), len(keys)/rows, x.regions.Rules())
	}
}

func TestEveryLevelOfRealPathsIsCovered(t *testing.T) {
	var keys, empty [][]byte
	err := fs.WalkDir(os.DirFS(build.Default.GOROOT), "src", func(path string, d fs.DirEntry, err error) error {
		if err == nil && d.IsDir() {
			empty = append(empty, []byte(path+"2x/"))
		} else {
			keys = append(keys, []byte(path))
		}
		return err
	})
	if err != nil {
		t.Skipf("the toolchain has no source: %v", err)
	}
	x := find(new(Finder), 2, keys)
	if missed := x.missed(keys, empty); !(missed <= 0.03) || x.reports*Bits > 2*len(keys) {
		t.Errorf("%.3f of the absent directories pass, with %d prefixes for %d files", missed, x.reports, len(keys))
	}
}

var unstructured = map[string]func(int) []byte{
	"hashes":           func(n int) []byte { return digest(n)[:16] },
	"hashes in hex":    func(n int) []byte { return fmt.Appendf(nil, "%x", digest(n)[:12]) },
	"hashes in base64": func(n int) []byte { return base64.StdEncoding.AppendEncode(nil, digest(n)[:18]) },
	"UUIDs":            uuid,
	"a counter":        number("", 8),
	"even numbers":     func(n int) []byte { return number("", 8)(2 * n) },
	"little-endian":    func(n int) []byte { return binary.LittleEndian.AppendUint64(nil, uint64(n)) },
	"padded digits":    text("%016d"),
	"padded hex":       text("key-%08x"),
	"plain digits":     text("user:%d"),
	"one for each":     text("user/%d/profile"),
	"a third of all":   func(n int) []byte { return text("%016d")(3*n + int(digest(n)[0])%3) },
	"random digits":    func(n int) []byte { return text("%016d")(int(be.Uint32(digest(n)) % 500_000)) },
	"hashed digits":    func(n int) []byte { return fmt.Appendf(nil, "user%d", be.Uint64(digest(n))) },
}

func generate(n int, key func(int) []byte) (keys [][]byte) {
	for i := range n {
		keys = append(keys, key(i))
	}
	return keys
}

func TestKeysWithNoStructureGetNoPrefixes(t *testing.T) {
	if testing.Short() {
		t.Skip("needs much data")
	}
	var f Finder
	for name, key := range unstructured {
		for _, n := range []int{30, 700, 5000, 70_000} {
			if x := find(&f, 8, generate(n, key)); x.reports > 0 {
				t.Errorf("%d keys, %s: %d prefixes under %v", n, name, x.reports, x.regions.Rules())
			}
		}
	}
}

func BenchmarkFinder(b *testing.B) {
	sets := map[string][][]byte{}
	for _, name := range []string{"hashes", "padded digits", "UUIDs"} {
		sets[name] = generate(100_000, unstructured[name])
	}
	for _, name := range []string{"slashes", "id and time"} {
		sets[name], _ = shapes[name].fill(100_000, func(*rand.Rand) int { return 10 })
	}
	for name, keys := range sets {
		slices.SortFunc(keys, bytes.Compare)
		for i, key := range keys { // in memory in their order, as a table's are
			keys[i] = bytes.Clone(key)
		}
		b.Run(name, func(b *testing.B) {
			var f Finder
			for b.Loop() {
				f.Reset(2, func([]byte) {})
				addAll(&f, keys)
				f.Finish()
			}
			b.ReportMetric(float64(b.Elapsed())/float64(b.N*len(keys)), "ns/key")
		})
	}
}
