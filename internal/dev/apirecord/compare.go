package main

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"slices"

	"golang.org/x/exp/apidiff"
)

// A verdict says how an API differs from its record. A greater one is worse.
type verdict int

const (
	same verdict = iota
	compatible
	incompatible
)

func typeCheck(path, text string, imports types.Importer) (*types.Package, error) {
	fset := token.NewFileSet()
	file, err := parser.ParseFile(fset, "record", text, parser.SkipObjectResolution)
	if err != nil {
		return nil, err
	}
	config := types.Config{Importer: imports, IgnoreFuncBodies: true}
	return config.Check(path, fset, []*ast.File{file}, nil)
}

// compare judges two texts from render. An empty one stands for no package.
func compare(path, recorded, present string, imports types.Importer) (v verdict, changes string, err error) {
	switch present {
	case recorded:
		return same, "", nil
	case "":
		return incompatible, "The package is gone.\n", nil
	}
	after, err := typeCheck(path, present, imports)
	if err != nil {
		return same, "", fmt.Errorf("the API cannot be written down, as when it mentions an unexported type: %w", err)
	}
	if recorded == "" {
		return compatible, "The package is new.\n", nil
	}
	before, err := typeCheck(path, recorded, imports)
	if err != nil {
		return incompatible, fmt.Sprintf("The record no longer compiles: %v\n", err), nil
	}
	diff := apidiff.Changes(before, after)
	switch {
	case len(diff.Changes) == 0:
		return compatible, "Only the spelling differs, such as a parameter's name.\n", nil
	case slices.ContainsFunc(diff.Changes, func(c apidiff.Change) bool { return !c.Compatible }):
		return incompatible, diff.String(), nil
	}
	return compatible, diff.String(), nil
}
