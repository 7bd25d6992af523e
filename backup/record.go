package backup

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"time"

	"github.com/winnow/winnow"
	"github.com/winnow/winnow/internal/engine/admin"
)

const (
	layoutVersion = 1
	maxRecordSize = 256 << 20
)

// A record describes one base. It is stored as a line with the SHA-256 of the rest, and then as JSON.
type record struct {
	Version  int         `json:"version"`
	Number   uint64      `json:"number"`
	Parent   digest      `json:"parent"`  // the checksum of the record before it
	History  uint64      `json:"history"` // the number of the history's first base
	Family   string      `json:"family"`
	Seq      uint64      `json:"seq"`
	Time     time.Time   `json:"time"` // no write in it is later
	Mode     fs.FileMode `json:"mode"`
	Files    []file      `json:"files"`
	Manifest []byte      `json:"manifest"`

	sum digest // once it has been encoded or decoded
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

type digest [sha256.Size]byte

func (d digest) MarshalText() ([]byte, error) { return hex.AppendEncode(nil, d[:]), nil }

func (d *digest) UnmarshalText(text []byte) error {
	if len(text) != hex.EncodedLen(len(d)) {
		return hex.ErrLength
	}
	_, err := hex.Decode(d[:], text)
	return err
}

func damaged(name, format string, args ...any) error {
	return fmt.Errorf("%w in the backup's %s: %s", winnow.ErrCorrupt, name, fmt.Sprintf(format, args...))
}

func (r *record) encode() ([]byte, error) {
	body, err := json.Marshal(r)
	r.sum = sha256.Sum256(body)
	return fmt.Appendf(nil, "%x\n%s", r.sum[:], body), err
}

func decodeRecord(number uint64, data []byte) (*record, error) {
	name := baseName(number)
	sum, body, _ := bytes.Cut(data, []byte("\n"))
	r := &record{sum: sha256.Sum256(body)}
	if string(sum) != hex.EncodeToString(r.sum[:]) {
		return nil, damaged(name, "its checksum fails")
	}
	err := json.Unmarshal(body, r)
	switch {
	case r.Version > layoutVersion:
		return nil, fmt.Errorf("%w: the backup's %s has layout %d, and this library reads up to %d", winnow.ErrVersion, name, r.Version, layoutVersion)
	case err != nil:
		return nil, damaged(name, "%v", err)
	case r.Number != number || r.History > number:
		return nil, damaged(name, "it describes base %d of history %d", r.Number, r.History)
	}
	return r, nil
}

// newImport reads the manifest, which must name exactly the record's files.
func (r *record) newImport() (*admin.Import, error) {
	im, err := admin.NewImport(r.Manifest)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", baseName(r.Number), err)
	}
	seen := map[string]bool{}
	for _, f := range r.Files {
		if size, ok := im.Sizes[f.Name]; !ok || size != f.Size || seen[f.Name] {
			return nil, damaged(baseName(r.Number), "its manifest has no such file as %q", f.Name)
		}
		seen[f.Name] = true
	}
	if len(seen) != len(im.Sizes) {
		return nil, damaged(baseName(r.Number), "it lacks a file that its manifest names")
	}
	return im, nil
}

func readRecord(ctx context.Context, b Bucket, number uint64) (*record, error) {
	data, err := getAll(ctx, b, baseName(number), maxRecordSize)
	if err != nil {
		return nil, err
	}
	return decodeRecord(number, data)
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
