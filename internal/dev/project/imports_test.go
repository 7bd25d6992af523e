package project

import (
	"go/parser"
	"go/token"
	"path"
	"slices"
	"strings"
	"testing"
)

// A package imports only from rows above its own. An entry covers the packages below it too,
// which may import each other, unless they have an entry of their own.
var rows = [][]string{
	{"internal/base", "internal/vfs", "internal/pin", "internal/prefetch", "internal/symbols"},
	{"internal/crypt"},
	{"internal/bloom", "internal/fuse", "internal/ribbon", "internal/prefixes", "internal/cache", "internal/merge", "wal", "memtable"},
	{"filter", "sstable", "internal/batch"},
	{"internal/blob", "internal/backup"},
	{"internal/manifest"},
	{"compaction"},
	{"internal/engine/work"},
	{"internal/engine/metrics", "internal/engine/disk"},
	{"internal/engine/tree"},
	{"internal/engine/read", "internal/engine/background"},
	{"internal/engine/commit"},
	{"internal/engine/txn", "internal/engine/load", "internal/engine/admin", "internal/engine/feed"},
	{"internal/engine"},
	{"internal/testhook", "internal/bridge"},
	{"."},
	{"backup"},
	{"internal/storetest"},
	{"cmd/internal/buildinfo", "cmd/internal/keyfile", "cmd/internal/pipe", "cmd/internal/textio", "internal/workload"},
	{"cmd/internal/records"},
	{"cmd/internal/cli", "cmd/internal/dbbench"},
	{"cmd", "examples", "bench", "contrib", "internal/dev"},
	{"bench/cluster"},
}

// only lists all that some packages may import from this module, besides their own.
var only = map[string][]string{
	"filter":         {"internal/bloom", "internal/fuse", "internal/prefetch"}, // usable without the store
	"internal/bloom": {"internal/prefetch"},
	"internal/fuse":  {},
	"examples":       {".", "filter", "backup"}, // can be copied into another module
	"contrib":        {".", "filter"},           // may be built against a later release
}

// place returns the entry that covers the package in dir, and its row, or -1.
func place(dir string) (entry string, row int) {
	row = -1
	for i, entries := range rows {
		for _, e := range entries {
			if under(dir, e) && len(e) > len(entry) {
				entry, row = e, i
			}
		}
	}
	return entry, row
}

func mayImport(from, to string) bool {
	fromEntry, fromRow := place(from)
	toEntry, toRow := place(to)
	if fromEntry == toEntry {
		return true
	}
	allowed, restricted := only[fromEntry]
	return toRow < fromRow && (!restricted || slices.Contains(allowed, toEntry))
}

// The files are parsed, not listed by the go command, so that every platform's are covered.
func TestImportsPointOneWay(t *testing.T) {
	for _, name := range find(t, "*.go") {
		if strings.HasSuffix(name, "_test.go") {
			continue
		}
		dir := path.Dir(name)
		if _, row := place(dir); row < 0 {
			t.Errorf("%s is in a package that has no row", name)
			continue
		}
		file, err := parser.ParseFile(token.NewFileSet(), name, read(t, name), parser.ImportsOnly)
		if err != nil {
			t.Fatal(err)
		}
		for _, spec := range file.Imports {
			imported := strings.Trim(spec.Path.Value, `"`)
			if under(imported, modulePath) && !mayImport(dir, path.Clean("."+imported[len(modulePath):])) {
				t.Errorf("%s may not import %s", name, imported)
			}
		}
	}
}

func TestWrongImportsAreFound(t *testing.T) {
	for from, to := range map[string]string{
		"sstable":        "internal/manifest",
		"wal":            "memtable",
		"filter/cuckoo":  "internal/vfs",
		"examples/dedup": "internal/base",
	} {
		if mayImport(from, to) {
			t.Errorf("%s may import %s", from, to)
		}
	}
}

func TestTheLibraryCompilesFewDependencies(t *testing.T) {
	allowed := []string{
		modulePath,
		"github.com/cespare/xxhash/v2",
		"github.com/dchest/siphash",
		"github.com/google/btree",
		"github.com/klauspost/compress",
		"golang.org/x/sys",
	}
	// The store's filters are in internal/bloom. The standalone kinds and the test disks stay out.
	barred := []string{"/filter/", "/internal/vfs/faultfs"}
	for _, platform := range [][]string{{"GOOS=linux", "GOARCH=amd64"}, {"GOOS=darwin", "GOARCH=arm64"}, {"GOOS=windows", "GOARCH=amd64"}} {
		list := goTool(t, ".", platform, "list", "-deps", "-f", "{{with .Module}}{{.Path}}{{end}}", ".", "./filter/...", "./backup")
		for module := range strings.FieldsSeq(list) {
			if !slices.Contains(allowed, module) {
				t.Errorf("with %s, the library compiles %s", platform, module)
			}
		}
		store := goTool(t, ".", platform, "list", "-deps", ".")
		for _, prefix := range barred {
			if strings.Contains(store, modulePath+prefix) {
				t.Errorf("with %s, the store compiles %s", platform, prefix)
			}
		}
	}
}

func TestOnlyPackageS3ImportsItsClient(t *testing.T) {
	for _, name := range find(t, "*.go") {
		if !strings.HasSuffix(name, "_test.go") && !under(name, "backup/s3") && strings.Contains(read(t, name), `"github.com/minio/`) {
			t.Errorf("%s imports minio-go", name)
		}
	}
}

// "go install" refuses a module that has either directive.
func TestGoModReplacesAndExcludesNothing(t *testing.T) {
	for line := range strings.Lines(read(t, "go.mod")) {
		if line = strings.TrimSpace(line); strings.HasPrefix(line, "replace") || strings.HasPrefix(line, "exclude") {
			t.Errorf("go.mod has %q", line)
		}
	}
}
