// Command apirecord compares the exported API of the library and its adapters with the record
// in api/, which has one file of Go declarations for each package. Run it in its own directory:
//
//	go run .               fail on any difference, and say what it is
//	go run . -w            record additions, but refuse an incompatible change
//	go run . -w -breaking  record whatever there is
//
// It is a module of its own, so that the library does not require apidiff.
package main

import (
	"errors"
	"flag"
	"fmt"
	"go/types"
	"io"
	"log"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/tools/go/packages"
)

const modulePath = "github.com/winnow/winnow"

// A surface is the present API of one package.
type surface struct {
	path      string
	text      string
	moduleDir string
}

// load type-checks packages for one fixed platform, so that the record is the same everywhere.
func load(dir string, patterns ...string) ([]*packages.Package, error) {
	loaded, err := packages.Load(&packages.Config{
		Mode: packages.NeedName | packages.NeedTypes,
		Dir:  dir,
		Env:  append(os.Environ(), "GOOS=linux", "GOARCH=amd64", "GOWORK=off"),
	}, patterns...)
	for _, p := range loaded {
		for _, problem := range p.Errors {
			err = errors.Join(err, problem)
		}
	}
	return loaded, err
}

// Import makes a surface the importer of what its records refer to.
func (s surface) Import(path string) (*types.Package, error) {
	loaded, err := load(s.moduleDir, path)
	if err != nil {
		return nil, err
	}
	return loaded[0].Types, nil
}

// survey returns every package that another module can import, by the name of its record.
func survey(root string) (map[string]surface, error) {
	adapters, err := filepath.Glob(filepath.Join(root, "contrib", "*", "go.mod"))
	if err != nil {
		return nil, err
	}
	surfaces := map[string]surface{}
	for _, goMod := range append(adapters, filepath.Join(root, "go.mod")) {
		dir := filepath.Dir(goMod)
		loaded, err := load(dir, "./...")
		if err != nil {
			return nil, err
		}
		for _, p := range loaded {
			if p.Name == "main" || strings.Contains(p.PkgPath+"/", "/internal/") {
				continue
			}
			name := strings.ReplaceAll("winnow"+strings.TrimPrefix(p.PkgPath, modulePath), "/", "-") + ".txt"
			surfaces[name] = surface{p.PkgPath, render(p.Types), dir}
		}
	}
	return surfaces, nil
}

func readRecords(dir string) (map[string]string, error) {
	files, err := filepath.Glob(filepath.Join(dir, "*.txt"))
	records := map[string]string{}
	for _, file := range files {
		text, readErr := os.ReadFile(file)
		records[filepath.Base(file)], err = string(text), errors.Join(err, readErr)
	}
	return records, err
}

func writeRecords(dir string, old map[string]string, surfaces map[string]surface) error {
	err := os.MkdirAll(dir, 0o777)
	for name := range old {
		err = errors.Join(err, os.Remove(filepath.Join(dir, name)))
	}
	for name, s := range surfaces {
		err = errors.Join(err, os.WriteFile(filepath.Join(dir, name), []byte(s.text), 0o666))
	}
	return err
}

// report prints how the surfaces differ from the records, and returns the worst difference.
func report(out io.Writer, records map[string]string, surfaces map[string]surface) (verdict, error) {
	names := slices.Concat(slices.Collect(maps.Keys(records)), slices.Collect(maps.Keys(surfaces)))
	slices.Sort(names)
	worst := same
	for _, name := range slices.Compact(names) {
		s := surfaces[name]
		v, changes, err := compare(s.path, records[name], s.text, s)
		if err != nil {
			return worst, fmt.Errorf("%s: %w", name, err)
		}
		if worst = max(worst, v); v != same {
			fmt.Fprintf(out, "api/%s\n%s\n", name, changes)
		}
	}
	return worst, nil
}

func run(root string, write, breaking bool, out io.Writer) error {
	surfaces, err := survey(root)
	if err != nil {
		return err
	}
	dir := filepath.Join(root, "api")
	records, err := readRecords(dir)
	if err != nil {
		return err
	}
	switch worst, err := report(out, records, surfaces); {
	case err != nil || worst == same:
		return err
	case worst == incompatible && !breaking:
		return errors.New("the change breaks the recorded API: undo it or, if no release has that API, record it with -w -breaking")
	case !write:
		return errors.New("the record is out of date: run go -C internal/dev/apirecord run . -w")
	}
	return writeRecords(dir, records, surfaces)
}

func main() {
	write := flag.Bool("w", false, "bring the record up to date")
	breaking := flag.Bool("breaking", false, "with -w, accept incompatible changes")
	flag.Parse()
	log.SetFlags(0)
	if err := run(filepath.Join("..", "..", ".."), *write, *breaking, os.Stdout); err != nil {
		log.Fatal(err)
	}
}
