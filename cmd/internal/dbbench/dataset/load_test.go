package dataset

import (
	"bytes"
	"compress/gzip"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/winnow/winnow/internal/workload"
)

// load writes files into a new directory, and loads the one named path.
func load(t *testing.T, path string, files map[string]string) (*Set, error) {
	t.Helper()
	dir := t.TempDir()
	for name, content := range files {
		name = filepath.Join(dir, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(name), 0o700), os.WriteFile(name, []byte(content), 0o600)); err != nil {
			t.Fatal(err)
		}
	}
	return Load(t.Context(), filepath.Join(dir, path), Limits{Key: 32, Value: 64}, workload.NewValues(10, 0.5))
}

func TestLinesAreTheSameHoweverTheyWereSaved(t *testing.T) {
	var zipped bytes.Buffer
	w := gzip.NewWriter(&zipped)
	if _, err := w.Write([]byte("b\né \na\n")); errors.Join(err, w.Close()) != nil {
		t.Fatal(err)
	}
	for name, text := range map[string]string{
		"plain":        "b\né \na\n",
		"no last line": "b\né \na",
		"crlf":         "\ufeffb\r\né \r\na\r\n",
		"cr":           "b\ré \ra\r",
		"blanks":       "\nb\n \t\né \nb\na\n\n",
		"windows-1252": "b\n\xe9 \na\n",
		"utf-16":       "\xff\xfeb\x00\n\x00\xe9\x00 \x00\n\x00a\x00",
		"gzip":         zipped.String(),
	} {
		set, err := load(t, "keys", map[string]string{"keys": text})
		if err != nil {
			t.Errorf("%s: %v", name, err)
		} else if want := []string{"b", "é ", "a"}; !slices.Equal(set.keys, want) {
			t.Errorf("%s: got %q, want %q", name, set.keys, want)
		}
	}
}

func TestFilesAreStoredUnderTheirPaths(t *testing.T) {
	files := map[string]string{"a": "", "sub/b.txt": "\xff\x00raw\r\n"}
	set, err := load(t, ".", files)
	if err != nil || set.Len() != len(files) {
		t.Fatalf("got %+v, %v", set, err)
	}
	for i := range set.Len() {
		key := set.AppendKey(nil, i)
		value, err := set.AppendValue(nil, i, key)
		if want, ok := files[string(key)]; err != nil || !ok || string(value) != want {
			t.Errorf("%s: got %q, %v", key, value, err)
		}
		if !set.Check(i, key, value) || set.Check(i, key, append(value, 0)) {
			t.Errorf("%s: the check does not tell the right value from a wrong one", key)
		}
	}
}

func TestAbsentKeysAreDistinctAbsentAndWithinTheLimit(t *testing.T) {
	set, err := load(t, "keys", map[string]string{"keys": "a\na0\na.\na\x000\n" + strings.Repeat("k", 32)})
	if err != nil {
		t.Fatal(err)
	}
	seen := slices.Clone(set.keys)
	for n := range int64(100) {
		key := string(set.AppendAbsent(nil, n))
		if slices.Contains(seen, key) || len(key) > 32 {
			t.Fatalf("absent key %d is %q", n, key)
		}
		seen = append(seen, key)
	}
}

func TestUnusableInputIsRefusedWithTheCause(t *testing.T) {
	for _, c := range []struct{ path, content, want string }{
		{"f", "\n \n", "no lines"},
		{"f", "a\r\n\r\n" + strings.Repeat("k", 33) + "\n", "line 3: longer than 32 B"},
		{"f", "a\n" + strings.Repeat("k", 1000), "line 2: longer than 32 B"},
		{".", strings.Repeat("v", 65), "f is larger than 64 B"},
	} {
		if _, err := load(t, c.path, map[string]string{"f": c.content}); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%.20q: got error %v, want %q", c.content, err, c.want)
		}
	}
	if _, err := load(t, ".", nil); err == nil || !strings.Contains(err.Error(), "no files") {
		t.Errorf("an empty directory: got error %v", err)
	}
}
