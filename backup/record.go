package backup

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"time"

	"github.com/winnow/winnow/internal/crypt"
	"github.com/winnow/winnow/internal/engine/admin"
	"github.com/winnow/winnow/internal/manifest"
)

// A record describes one base.
type record struct {
	layout
	Number   uint64            `json:"number"`
	Parent   digest            `json:"parent"`  // the checksum of the record before it
	History  uint64            `json:"history"` // the number of the history's first base
	Family   string            `json:"family"`
	Store    uint64            `json:"store,string"`
	Former   []uint64          `json:"former,omitempty"` // the stores whose place this one has taken
	Position manifest.Position `json:"position"`         // in format 1, without an epoch
	Time     time.Time         `json:"time"`             // no write in it is later
	Mode     fs.FileMode       `json:"mode"`
	Files    []file            `json:"files"`
	Manifest []byte            `json:"manifest"`
}

// A file is a table or a blob file of a base.
type file struct {
	Name  string `json:"name"`
	Size  int64  `json:"size"`
	Hash  digest `json:"sha256"`
	Base  uint64 `json:"base"`            // for which it was uploaded
	Stamp string `json:"stamp,omitempty"` // spares the next base from hashing it
}

func (f file) object() string { return objectName(f.Base, f.Hash) }

// newImport reads the manifest, which must name exactly the record's files.
func (r *record) newImport(key *crypt.Key) (*admin.Import, error) {
	im, err := admin.NewImport(r.Manifest, key)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", baseName(r.Number), err)
	}
	if err := r.authenticate(baseName(r.Number), im.Keys()); err != nil {
		return nil, err
	}
	seen := map[string]bool{}
	for _, f := range r.Files {
		if size, ok := im.Sizes[f.Name]; !ok || size != f.Size || seen[f.Name] {
			return nil, damaged(baseName(r.Number), "its manifest has no such file as %q", f.Name)
		}
		seen[f.Name] = true
	}
	if len(seen) != len(im.Sizes) || im.Seq() != r.Position.Seq {
		return nil, damaged(baseName(r.Number), "it does not agree with its manifest")
	}
	return im, nil
}

func readRecord(ctx context.Context, b Bucket, number uint64) (*record, error) {
	name := baseName(number)
	object, err := b.Get(ctx, name)
	if err != nil {
		return nil, fmt.Errorf("reading %s: %w", name, err)
	}
	defer object.Close()
	r := new(record)
	if _, err = unseal(name, object, r); err != nil {
		return nil, err
	}
	if r.Number != number || r.History > number {
		return nil, damaged(name, "it describes base %d of history %d", r.Number, r.History)
	}
	return r, nil
}

// recordsBackTo returns the records from the newest down to the first that done accepts, or else all.
// Older ones are not read, so damage there is in nobody's way.
func recordsBackTo(ctx context.Context, b Bucket, done func(*record) bool) ([]*record, error) {
	for attempt := 1; ; attempt++ {
		numbers, err := listBases(ctx, b)
		var records []*record
		for _, number := range slices.Backward(numbers) {
			var r *record
			if r, err = readRecord(ctx, b, number); err != nil {
				break
			}
			if records = append(records, r); done(r) {
				break
			}
		}
		if !errors.Is(err, fs.ErrNotExist) || len(numbers) == 0 || attempt == maxAttempts { // else it was pruned meanwhile
			return records, err
		}
	}
}

// latestRecord returns nil if the bucket has no base.
func latestRecord(ctx context.Context, b Bucket) (*record, error) {
	records, err := recordsBackTo(ctx, b, func(*record) bool { return true })
	if err != nil || len(records) == 0 {
		return nil, err
	}
	return records[0], nil
}

// isPruned reports whether a base is known to be gone, which explains why something of it is missing.
func isPruned(ctx context.Context, b Bucket, number uint64) bool {
	numbers, err := listBases(ctx, b)
	return err == nil && !slices.Contains(numbers, number)
}
