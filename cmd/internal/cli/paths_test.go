//go:build unix

package cli

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/winnow/winnow"
)

func must(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

func checkFiles(t *testing.T, pattern string, want ...string) {
	t.Helper()
	if got, err := filepath.Glob(pattern); err != nil || !slices.Equal(got, want) {
		t.Errorf("found %q, %v; want %q", got, err, want)
	}
}

func TestOutputFollowsItsDirectory(t *testing.T) {
	for _, failure := range []error{nil, errors.New("failed")} {
		t.Chdir(t.TempDir())
		must(t, os.Mkdir("out", 0o777))
		err := replaceFile("out/file", access{perm: 0o666}, true, func(io.Writer) error {
			must(t, os.Rename("out", "moved"), os.Mkdir("out", 0o777))
			return failure
		})
		if !errors.Is(err, failure) {
			t.Errorf("got %v, want %v", err, failure)
		}
		if failure == nil {
			checkFiles(t, "*/*", "moved/file")
		} else {
			checkFiles(t, "*/*")
		}
	}
}

func TestFailedImportRemovesOnlyItsOwnStore(t *testing.T) {
	t.Chdir(t.TempDir())
	failure := errors.New("bad record")
	err := withStoreOrNew("data/store", winnow.Options{}, func(*winnow.DB) error {
		must(t, os.Rename("data", "moved"), os.MkdirAll("data/store", 0o777))
		return failure
	})
	if !errors.Is(err, failure) {
		t.Errorf("got %v", err)
	}
	checkFiles(t, "*/*", "data/store")
}

func TestWhatAppearsMeanwhileIsNotReplaced(t *testing.T) {
	t.Chdir(t.TempDir())
	err := replaceFile("file", access{perm: 0o666}, false, func(io.Writer) error { return os.WriteFile("file", []byte("theirs"), 0o666) })
	if content, _ := os.ReadFile("file"); err == nil || !strings.Contains(err.Error(), "--force") || string(content) != "theirs" {
		t.Errorf("got %v, and the file holds %q", err, content)
	}
	err = withStoreOrNew("store", winnow.Options{}, func(*winnow.DB) error { return fill("store", 3) })
	if count, _, _ := onTerminal(t.Context(), "scan", "store", "--count"); err == nil || !strings.Contains(err.Error(), "meanwhile") || count != "3\n" {
		t.Errorf("got %v, and the store has %q keys", err, count)
	}
	checkFiles(t, "*", "file", "store")
}

func TestCopiesAreNoMoreReadableThanTheStore(t *testing.T) {
	defer syscall.Umask(syscall.Umask(0o022))
	for _, c := range []struct{ store, replaced, want fs.FileMode }{
		{0o644, 0, 0o644}, {0o640, 0, 0o640}, {0o600, 0, 0o600}, {0o400, 0, 0o600},
		{0o600, 0o644, 0o600}, {0o644, 0o600, 0o600},
	} {
		t.Chdir(t.TempDir())
		must(t, fill("store", 3), os.Chmod("store/MANIFEST", c.store))
		for _, command := range []string{"export", "backup"} {
			if c.replaced != 0 {
				must(t, os.WriteFile(command, nil, c.replaced))
			}
			_, stderr, _ := onTerminal(t.Context(), command, "store", command, "--force")
			info, err := os.Stat(command)
			must(t, err)
			if info.Mode() != c.want || info.Size() == 0 {
				t.Errorf("%s with %+v: got %v and %d bytes: %s", command, c, info.Mode(), info.Size(), stderr)
			}
		}
	}
}

func TestCopiesAreClosedToThoseWhoCannotReachTheStore(t *testing.T) {
	defer syscall.Umask(syscall.Umask(0o022))
	const otherGroup = 54321
	for _, c := range []struct {
		dir, manifest, want fs.FileMode
		regroup             string // what belongs to another group than new files do
	}{
		{0o700, 0o644, 0o600, ""},
		{0o750, 0o644, 0o640, ""},
		{0o711, 0o644, 0o644, ""},
		{0o750, 0o644, 0o600, "store"},
		{0o755, 0o640, 0o600, "store/MANIFEST"},
		{0o755, 0o644, 0o644, "store/MANIFEST"},
	} {
		t.Chdir(t.TempDir())
		must(t, fill("store", 3), os.Chmod("store/MANIFEST", c.manifest), os.Chmod("store", c.dir))
		if c.regroup != "" && os.Chown(c.regroup, -1, otherGroup) != nil {
			t.Skip("only root can give a file to another group")
		}
		for _, command := range []string{"export", "backup"} {
			_, stderr, _ := onTerminal(t.Context(), command, "store", command)
			info, err := os.Stat(command)
			must(t, err)
			if info.Mode() != c.want || info.Size() == 0 {
				t.Errorf("%s with %+v: got %v and %d bytes: %s", command, c, info.Mode(), info.Size(), stderr)
			}
		}
	}
}

func TestStoresAreNoMoreReadableThanTheirSource(t *testing.T) {
	defer syscall.Umask(syscall.Umask(0o022))
	for _, mode := range []fs.FileMode{0o600, 0o640, 0o644} {
		t.Chdir(t.TempDir())
		must(t, withStore("store", winnow.Options{FileMode: mode}, func(*winnow.DB) error { return nil }))
		must(t, os.WriteFile("open.csv", []byte("key,value\na,1\n"), 0o644), os.Mkdir("empty", 0o755))
		for _, line := range []string{
			"put store k v", "import store open.csv", "compact store", "backup store backup", "export store export",
			"restore restored backup", "import imported export", "import empty export", "checkpoint store copy", "repair store repaired",
		} {
			if _, stderr, status := onTerminal(t.Context(), strings.Fields(line)...); status != exitOK {
				t.Fatalf("%s: %s", line, stderr)
			}
		}
		backup, err := os.Open("backup")
		must(t, err)
		redirected := &app{stdin: backup, stdout: newOutput(io.Discard, false), stderr: t.Output()}
		if redirected.run(t.Context(), []string{"restore", "redirected", "-"}) != exitOK {
			t.Fail()
		}
		files, err := filepath.Glob("*/*")
		must(t, err, backup.Close())
		for _, file := range files {
			info, err := os.Stat(file)
			must(t, err)
			if info.Mode() != mode {
				t.Errorf("from a store of mode %v, %s has %v", mode, file, info.Mode())
			}
		}
	}
}
