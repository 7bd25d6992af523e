// Package dataset turns a user's own files into records for db-bench: a directory gives a record
// for each file, and a text file a record for each line. Keys are held in memory; values are not.
package dataset

import (
	"context"
	"errors"
	"os"
	"strconv"

	"github.com/winnow/winnow/internal/workload"
)

// Limits are the longest key and value that the store takes.
type Limits struct{ Key, Value int }

// A Set is a numbered list of records with distinct keys. Goroutines may use it at once, as long as
// only one of them asks for the value of any one record.
type Set struct {
	// Summary describes the records, and what was left out, in one line.
	Summary string

	keys    []string
	unused  byte // a byte that is in no key
	longest int  // the limit on a key
	source
}

// A source makes the value of a record, and later recognises it.
type source interface {
	// AppendValue appends the value of record i, which has the given key, to dst.
	AppendValue(dst []byte, i int, key []byte) ([]byte, error)
	// Check reports whether value belongs to record i, which has the given key.
	Check(i int, key, value []byte) bool
}

// Load reads a directory or a text file. The lines of a text file take their values from values.
func Load(ctx context.Context, path string, limits Limits, values *workload.Values) (*Set, error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	if info.IsDir() {
		return loadFiles(ctx, path, limits)
	}
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	set, err := loadLines(ctx, f, limits, values)
	return set, errors.Join(err, f.Close())
}

// Len returns the number of records, which is at least 1.
func (s *Set) Len() int { return len(s.keys) }

// AppendKey appends the key of record i to dst.
func (s *Set) AppendKey(dst []byte, i int) []byte { return append(dst, s.keys[i]...) }

// AppendAbsent appends the nth of an endless list of keys that no record has. Each extends a real
// key, so it falls among the stored ones and only a filter can rule it out.
func (s *Set) AppendAbsent(dst []byte, n int64) []byte {
	const suffixRoom = 20
	key := s.keys[n%int64(len(s.keys))]
	round := n / int64(len(s.keys))
	dst = append(dst, key[:min(len(key), s.longest-suffixRoom)]...)
	return strconv.AppendInt(append(dst, s.unused), round, 10)
}
