package dataset

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/cespare/xxhash/v2"

	"github.com/winnow/winnow/cmd/internal/dbbench/report"
)

// files is the source of a directory: a value is the content of the file that the key names.
type files struct {
	root    string
	limit   int64
	digests []uint64 // of each file as it was last read, so that editing one is not taken for damage
}

func loadFiles(ctx context.Context, dir string, limits Limits) (*Set, error) {
	root, err := filepath.EvalSymlinks(dir)
	if err != nil {
		return nil, err
	}
	f := &files{root: root, limit: int64(limits.Value)}
	keys, skipped, err := f.list(ctx)
	if err != nil {
		return nil, err
	}
	if len(keys) == 0 {
		return nil, errors.New("the directory holds no files")
	}
	f.digests = make([]uint64, len(keys))
	var (
		content        []byte
		total, largest int64
	)
	smallest := f.limit
	for i, key := range keys {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		if content, err = f.AppendValue(content[:0], i, []byte(key)); err != nil {
			return nil, err
		}
		size := int64(len(content))
		total += size
		smallest = min(smallest, size)
		largest = max(largest, size)
	}
	summary := fmt.Sprintf("%s files of %s to %s, %s in all",
		report.Count(int64(len(keys))), report.Size(smallest), report.Size(largest), report.Size(total))
	if skipped > 0 {
		summary += fmt.Sprintf(" (links and special files left out: %s)", report.Count(skipped))
	}
	return &Set{Summary: summary, keys: keys, unused: 0, longest: limits.Key, source: f}, nil
}

// list returns the paths of the regular files, from the root and with forward slashes.
func (f *files) list(ctx context.Context) (keys []string, skipped int64, err error) {
	err = filepath.WalkDir(f.root, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		if !entry.Type().IsRegular() {
			skipped++
			return nil
		}
		info, err := entry.Info()
		if err != nil {
			return err
		}
		if info.Size() > f.limit {
			return f.tooLarge(path)
		}
		relative, err := filepath.Rel(f.root, path)
		keys = append(keys, filepath.ToSlash(relative))
		return errors.Join(err, ctx.Err())
	})
	return keys, skipped, err
}

func (f *files) tooLarge(path string) error {
	return fmt.Errorf("%s is larger than %s, the limit for a value", path, report.Size(f.limit))
}

func (f *files) AppendValue(dst []byte, i int, key []byte) ([]byte, error) {
	path := filepath.Join(f.root, string(key))
	file, err := os.Open(path)
	if err != nil {
		return dst, err
	}
	buf := bytes.NewBuffer(dst)
	n, err := buf.ReadFrom(io.LimitReader(file, f.limit+1))
	if n > f.limit {
		err = f.tooLarge(path)
	}
	f.digests[i] = xxhash.Sum64(buf.Bytes()[len(dst):])
	return buf.Bytes(), errors.Join(err, file.Close())
}

func (f *files) Check(i int, _, value []byte) bool { return xxhash.Sum64(value) == f.digests[i] }
