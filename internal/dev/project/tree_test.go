package project

import (
	"io/fs"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"strings"
	"testing"
)

const (
	modulePath = "github.com/winnow/winnow"
	rootDir    = "../../.."
)

// repo names files as the docs do: from the root, with slashes.
var repo = os.DirFS(rootDir)

// find returns the files whose base name matches pattern, apart from hidden ones and test data.
func find(t *testing.T, pattern string) []string {
	t.Helper()
	var names []string
	err := fs.WalkDir(repo, ".", func(name string, d fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		if d.IsDir() && name != "." && (d.Name()[0] == '.' || d.Name() == "testdata") {
			return fs.SkipDir
		}
		matched, err := path.Match(pattern, d.Name())
		if matched && !d.IsDir() {
			names = append(names, name)
		}
		return err
	})
	if err != nil || len(names) == 0 {
		t.Fatalf("found %d files like %s: %v", len(names), pattern, err)
	}
	return names
}

func read(t *testing.T, name string) string {
	t.Helper()
	data, err := fs.ReadFile(repo, name)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

// under reports whether the path name is parent or lies below it.
func under(name, parent string) bool { return name == parent || strings.HasPrefix(name, parent+"/") }

func isStandard(importPath string) bool {
	first, _, _ := strings.Cut(importPath, "/")
	return !strings.Contains(first, ".")
}

// goTool runs the go command in a directory of the repository, and returns its output.
func goTool(t *testing.T, dir string, env []string, args ...string) string {
	t.Helper()
	var stderr strings.Builder
	cmd := exec.CommandContext(t.Context(), "go", args...)
	cmd.Dir, cmd.Stderr = filepath.Join(rootDir, dir), &stderr
	cmd.Env = append(append(cmd.Environ(), "GOWORK=off"), env...)
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("go %s in %s: %v\n%s", args[0], dir, err, &stderr)
	}
	return string(out)
}

// A block is a fenced piece of code in a page.
type block struct {
	page     string
	line     int // of its first line of code
	language string
	code     string
}

// splitPage returns a Markdown page's lines, with those of its code blocks blank, and the blocks.
func splitPage(page, text string) (prose []string, blocks []block) {
	inside := false
	for line := range strings.Lines(text) {
		language, isFence := strings.CutPrefix(strings.TrimSpace(line), "```")
		switch {
		case !isFence && !inside:
			prose = append(prose, strings.TrimRight(line, "\r\n"))
			continue
		case !isFence:
			blocks[len(blocks)-1].code += line
		case !inside:
			blocks, inside = append(blocks, block{page: page, line: len(prose) + 2, language: language}), true
		default:
			inside = false
		}
		prose = append(prose, "")
	}
	return prose, blocks
}
