package main

import (
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

const original = `package p
const Max = 10
type Kind int
const First Kind = 1
type inner struct{ n int }
func (*inner) Get(key string) error
type DB struct{ inner; Name string }
func Open(dir string) *DB
func Each[T comparable](items ...T) (n int) {}
`

func rendered(t *testing.T, source string) string {
	t.Helper()
	pkg, err := typeCheck("p", source, nil)
	if err != nil {
		t.Fatal(err)
	}
	return render(pkg)
}

func TestChangesAreJudgedFromTheRecord(t *testing.T) {
	for _, c := range []struct {
		from, to string
		want     verdict
		mention  string
	}{
		{"n int", "n, m int64", same, ""},
		{"(n int)", "int", same, ""},
		{"T comparable", "T ~int", incompatible, "Each"},
		{"dir string", "path string", compatible, "spelling"},
		{"Name string", "Name, Owner string", compatible, "DB.Owner: added"},
		{"Max = 10", "Max = 11", incompatible, "Max: value changed"},
		{"First Kind", "First int", incompatible, "First"},
		{"Get(key string)", "Get(key []byte)", incompatible, "(*DB).Get: changed"},
		{"n int", "n []int", incompatible, "comparable"},
		{"func Open", "func open", incompatible, "Open: removed"},
	} {
		got, changes, err := compare("p", rendered(t, original), rendered(t, strings.Replace(original, c.from, c.to, 1)), nil)
		if err != nil || got != c.want || !strings.Contains(changes, c.mention) {
			t.Errorf("%q to %q: verdict %d, %q, %v; want %d and %q", c.from, c.to, got, changes, err, c.want, c.mention)
		}
	}
}

func TestOnlyAdditionsAreRecordedUnasked(t *testing.T) {
	root := t.TempDir()
	write := func(name, text string) {
		if err := os.WriteFile(filepath.Join(root, name), []byte(text), 0o666); err != nil {
			t.Fatal(err)
		}
	}
	write("go.mod", "module "+modulePath+"\ngo 1.26\n")
	for i, step := range []struct {
		names           string
		write, breaking bool
		wantErr         string
	}{
		{"A", true, false, ""},
		{"A, B", false, false, "out of date"},
		{"A, B", true, false, ""},
		{"A", true, false, "breaks"},
		{"A", true, true, ""},
		{"A", false, false, ""},
	} {
		write("p.go", "package winnow\nvar "+step.names+" int\n")
		err := run(root, step.write, step.breaking, io.Discard)
		if (err == nil) != (step.wantErr == "") || err != nil && !strings.Contains(err.Error(), step.wantErr) {
			t.Fatalf("step %d: error = %v, want %q", i, err, step.wantErr)
		}
	}
}
