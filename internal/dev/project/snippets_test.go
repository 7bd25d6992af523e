package project

import (
	"flag"
	"fmt"
	"go/ast"
	"go/importer"
	"go/parser"
	"go/token"
	"go/types"
	"io"
	"maps"
	"os"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	_ "github.com/winnow/winnow" // a change to it must void a cached result
)

var allModules = flag.Bool("modules", false, "also check the snippets that need the dependencies of bench or contrib")

// A snippet is a whole file, or a fragment: optional imports, and then either declarations or
// the statements of a function that returns an error. A fragment may leave things unused,
// and may use the variables of the prelude and the implied packages.
const prelude = `package snippet
import ("context"; "io"; "` + modulePath + `")
var (
	ctx        context.Context
	db         *winnow.DB
	dir        string
	key, value []byte
	keys       [][]byte
	r          io.Reader
	w          io.Writer
	err        error
)`

var implied = append(
	strings.Fields(`bufio bytes cmp context crypto/rand encoding/binary encoding/json errors expvar fmt io io/fs iter log
		log/slog maps math net net/http os path/filepath slices strconv strings sync sync/atomic syscall time`),
	modulePath, modulePath+"/backup", modulePath+"/backup/s3", modulePath+"/filter", modulePath+"/filter/classic", modulePath+"/filter/counting",
	modulePath+"/filter/cuckoo", modulePath+"/filter/fuse", modulePath+"/filter/rotating", modulePath+"/filter/scalable",
)

var (
	leadingImports = regexp.MustCompile(`^(?:\s*import\s*(?:\([^)]*\)|[^\n]*)[^\n]*\n)*`)
	unused         = regexp.MustCompile(`declared and not used|imported (as \w+ )?and not used|\) is not used`)
)

type snippet struct {
	files    []*ast.File
	fragment bool
}

func parseSnippet(fset *token.FileSet, b block) (snippet, error) {
	parse := func(source string) (*ast.File, error) {
		return parser.ParseFile(fset, "", source, parser.SkipObjectResolution)
	}
	at := func(line int) string { return fmt.Sprintf("\n//line %s:%d\n", b.page, line) }
	if file, err := parse(at(b.line) + b.code); err == nil {
		return snippet{files: []*ast.File{file}}, nil
	}
	imports := leadingImports.FindString(b.code)
	head := "package snippet" + at(b.line) + imports
	body := at(b.line+strings.Count(imports, "\n")) + b.code[len(imports):]
	file, err := parse(head + body)
	if err != nil {
		if file, err = parse(head + "func _() error {" + body + "return nil }"); err != nil {
			return snippet{}, err
		}
	}
	addImplied(file)
	variables, err := parse(prelude)
	return snippet{files: []*ast.File{file, variables}, fragment: true}, err
}

// addImplied imports each implied package whose name the file selects from and does not import.
func addImplied(file *ast.File) {
	missing := map[string]bool{}
	for node := range ast.Preorder(file) {
		if selector, ok := node.(*ast.SelectorExpr); ok {
			missing[types.ExprString(selector.X)] = true
		}
	}
	for _, spec := range file.Imports {
		if spec.Name != nil {
			delete(missing, spec.Name.Name)
		} else {
			delete(missing, path.Base(strings.TrimSuffix(strings.Trim(spec.Path.Value, `"`), "/v2")))
		}
	}
	for _, importPath := range implied {
		if missing[path.Base(importPath)] {
			spec := &ast.ImportSpec{Path: &ast.BasicLit{ValuePos: file.Package, Kind: token.STRING, Value: strconv.Quote(importPath)}}
			file.Imports = append(file.Imports, spec)
			file.Decls = slices.Insert(file.Decls, 0, ast.Decl(&ast.GenDecl{Tok: token.IMPORT, Specs: []ast.Spec{spec}}))
		}
	}
}

func (s snippet) imports() (paths []string) {
	for _, file := range s.files {
		for _, spec := range file.Imports {
			paths = append(paths, strings.Trim(spec.Path.Value, `"`))
		}
	}
	return paths
}

func (s snippet) check(fset *token.FileSet, packages types.Importer) (errs []error) {
	config := types.Config{Importer: packages, Error: func(err error) {
		if !s.fragment || !unused.MatchString(err.Error()) {
			errs = append(errs, err)
		}
	}}
	_, _ = config.Check("snippet", fset, s.files, nil) // Error has seen every error
	return errs
}

// home returns the directory of the module in which a snippet is compiled: that of a package
// which it imports, or else the first that requires all of its imports.
func home(t *testing.T, goMods []string, imports []string) string {
	t.Helper()
	for _, goMod := range goMods {
		dir := path.Dir(goMod)
		if slices.ContainsFunc(imports, func(p string) bool { return under(p, modulePath+"/"+dir) }) {
			return dir
		}
	}
	for _, goMod := range append([]string{"go.mod"}, goMods...) {
		words := strings.Fields(read(t, goMod))
		lacks := func(p string) bool {
			return !isStandard(p) && !slices.ContainsFunc(words, func(module string) bool { return under(p, module) })
		}
		if !slices.ContainsFunc(imports, lacks) {
			return path.Dir(goMod)
		}
	}
	return "." // where it fails, and names the import
}

// compile builds what the snippets import, with one run of the go command in a module.
func compile(t *testing.T, fset *token.FileSet, dir string, snippets []snippet) types.Importer {
	t.Helper()
	args := []string{"list", "-export", "-f", "{{.ImportPath}} {{.Export}}"}
	for _, s := range snippets {
		args = append(args, s.imports()...)
	}
	exports := map[string]string{}
	for line := range strings.Lines(goTool(t, dir, nil, args...)) {
		importPath, file, _ := strings.Cut(strings.TrimSpace(line), " ")
		exports[importPath] = file
	}
	return importer.ForCompiler(fset, "gc", func(importPath string) (io.ReadCloser, error) { return os.Open(exports[importPath]) })
}

func TestSnippetsCompile(t *testing.T) {
	if testing.Short() {
		t.Skip("it builds the library")
	}
	fset, goMods := token.NewFileSet(), find(t, "go.mod")
	byModule := map[string][]snippet{}
	for _, page := range find(t, "*.md") {
		_, blocks := splitPage(page, read(t, page))
		for _, b := range slices.DeleteFunc(blocks, func(b block) bool { return b.language != "go" }) {
			s, err := parseSnippet(fset, b)
			if err != nil {
				t.Error(err)
				continue
			}
			dir := home(t, goMods, s.imports())
			byModule[dir] = append(byModule[dir], s)
		}
	}
	if len(byModule["."]) == 0 {
		t.Error("found no snippet of the library")
	}
	for _, dir := range slices.Sorted(maps.Keys(byModule)) {
		t.Run(dir, func(t *testing.T) {
			if dir != "." && !*allModules {
				t.Skip("run with -modules")
			}
			packages := compile(t, fset, dir, byModule[dir])
			for _, s := range byModule[dir] {
				for _, err := range s.check(fset, packages) {
					t.Error(err)
				}
			}
			t.Logf("checked %d snippets", len(byModule[dir]))
		})
	}
}

func TestWrongSnippetsAreFound(t *testing.T) {
	if testing.Short() {
		t.Skip("it builds the library")
	}
	fset := token.NewFileSet()
	for code, want := range map[string]string{
		"v, err := db.Get(key)\ndb.Put(\"text\", v)\n":          `page.md:11: cannot use "text"`,
		"import \"sort\"\n\nfunc f() { sort.Ints(nil); g() }\n": "page.md:12: undefined: g",
		"package main\n\nfunc main() { x := 1 }\n":              "page.md:12: declared and not used: x",
	} {
		s, err := parseSnippet(fset, block{page: "page.md", line: 10, code: code})
		if err != nil {
			t.Fatal(err)
		}
		if errs := s.check(fset, compile(t, fset, ".", []snippet{s})); len(errs) != 1 || !strings.HasPrefix(errs[0].Error(), want) {
			t.Errorf("%q gives %v, want %s", code, errs, want)
		}
	}
}
