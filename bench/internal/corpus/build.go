package corpus

import (
	"crypto/sha256"
	"fmt"
	"hash/maphash"
	"math/rand/v2"
	"slices"
	"strings"
)

// MaxSize is the most bytes that Build can be asked for. Offsets of keys have 32 bits.
const MaxSize = 3 << 30

// A Kind is one way to make records.
type Kind struct {
	Name  string
	Title string

	records  func(f file, emit func(key string, value []byte))
	allFiles bool // or else only Go files that people wrote
	digests  bool // a key is the SHA-256 of what records gives
	random   int  // if not 0, values are this many random bytes, and there is no source
}

// Kinds returns every kind of corpus.
func Kinds() []Kind {
	return []Kind{
		{Name: "names", Title: "short names with a line of text each", records: namedLines},
		{Name: "text", Title: "text records of about 800 bytes", records: passages},
		{Name: "json", Title: "JSON documents", records: declarations},
		{Name: "urls", Title: "URLs with long shared prefixes", records: references},
		{Name: "hashes", Title: "hashes as keys", records: linePlaces, digests: true},
		{Name: "files", Title: "files of mixed sizes", records: wholeFile, allFiles: true},
		{Name: "random-4k", Title: "incompressible values of 4 KiB", random: 4 << 10},
		{Name: "random-32k", Title: "incompressible values of 32 KiB", random: 32 << 10},
		{Name: "random-1m", Title: "incompressible values of 1 MiB", random: 1 << 20},
		{Name: "random-50m", Title: "incompressible values of 50 MiB", random: 50 << 20},
	}
}

// LargeValues reports whether most of the kind's bytes are in values of 4 KiB or more.
func (k Kind) LargeValues() bool { return k.allFiles || k.random > 0 }

// Incompressible reports whether the values are random bytes.
func (k Kind) Incompressible() bool { return k.random > 0 }

// Find returns the kind with the given name.
func Find(name string) (Kind, error) {
	var names []string
	for _, k := range Kinds() {
		if k.Name == name {
			return k, nil
		}
		names = append(names, k.Name)
	}
	return Kind{}, fmt.Errorf("no corpus %q: use %s", name, strings.Join(names, ", "))
}

// Build returns a corpus whose keys and values reach size bytes with its last record.
func (k Kind) Build(size int64) (*Corpus, error) {
	if size < 1 || size > MaxSize {
		return nil, fmt.Errorf("a corpus of %d bytes: need 1 to %d", size, int64(MaxSize))
	}
	if k.random > 0 {
		return pack(randomRecords(k.random, size)), nil
	}
	source, err := k.read(size)
	if err != nil {
		return nil, err
	}
	return pack(k.extend(source, size)), nil
}

// read returns records of at least size bytes, or all that the source gives. It drops a record
// whose value it has seen, and numbers a key that it has seen.
func (k Kind) read(size int64) ([]record, error) {
	var (
		records []record
		seed    = maphash.MakeSeed()
		values  = map[uint64]bool{}
		keys    = map[string]int{}
	)
	emit := func(key string, value []byte) {
		sum := maphash.Bytes(seed, value)
		if len(value) == 0 || values[sum] {
			return
		}
		values[sum] = true
		keys[key]++
		r := record{[]byte(key), value}
		if n := keys[key]; n > 1 {
			r.key = fmt.Appendf(r.key, "~%d", n)
		}
		records = append(records, r)
		size -= k.inCopy(r, 0).size()
	}
	for f, err := range sourceFiles(k.allFiles) {
		if err != nil {
			return nil, err
		}
		if k.records(f, emit); size <= 0 {
			break
		}
	}
	if len(records) == 0 {
		return nil, fmt.Errorf("the Go toolchain's source has nothing for the %s corpus", k.Name)
	}
	return records, nil
}

// extend returns as many copies of source as make size bytes. The last may be a part.
func (k Kind) extend(source []record, size int64) []record {
	var records []record
	for n := 0; ; n++ {
		table := substitution(n)
		for _, r := range source {
			r = k.inCopy(r, n)
			if n > 0 {
				r.value = slices.Clone(r.value)
				for i, b := range r.value {
					r.value[i] = table[b]
				}
			}
			records = append(records, r)
			if size -= r.size(); size <= 0 {
				return records
			}
		}
	}
}

// inCopy gives a record the key that it has in copy n.
func (k Kind) inCopy(r record, n int) record {
	if n > 0 {
		r.key = fmt.Appendf(nil, "~%d/%s", n, r.key)
	}
	if k.digests {
		digest := sha256.Sum256(r.key)
		r.key = digest[:]
	}
	return r
}

// substitution returns the table of copy n, which shuffles small letters, capitals and digits,
// each among themselves.
func substitution(n int) (table [256]byte) {
	for i := range table {
		table[i] = byte(i)
	}
	rng := rand.New(rand.NewPCG(uint64(n), 0))
	for _, class := range [][]byte{table['a' : 'z'+1], table['A' : 'Z'+1], table['0' : '9'+1]} {
		rng.Shuffle(len(class), func(i, j int) { class[i], class[j] = class[j], class[i] })
	}
	return table
}
