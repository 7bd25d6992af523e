package corpus

import (
	"encoding/json"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"path"
	"slices"
)

// A document describes one function, as an index for code search would.
type document struct {
	Name     string   `json:"name"`
	Package  string   `json:"package"`
	File     string   `json:"file"`
	Lines    [2]int   `json:"lines"`
	Exported bool     `json:"exported"`
	Doc      string   `json:"doc,omitempty"`
	Receiver []field  `json:"receiver,omitempty"`
	Params   []field  `json:"params,omitempty"`
	Results  []field  `json:"results,omitempty"`
	Calls    []string `json:"calls,omitempty"`
}

type field struct {
	Names []string `json:"names,omitempty"`
	Type  string   `json:"type"`
}

// declarations makes a JSON document of each function.
func declarations(f file, emit func(key string, value []byte)) {
	positions := token.NewFileSet()
	parsed, err := parser.ParseFile(positions, f.path, f.text, parser.ParseComments|parser.SkipObjectResolution)
	if err != nil {
		return // the parser's own test data is malformed on purpose
	}
	for _, declaration := range parsed.Decls {
		fn, ok := declaration.(*ast.FuncDecl)
		if !ok {
			continue
		}
		d := document{
			Name:     fn.Name.Name,
			Package:  path.Dir(f.path),
			File:     path.Base(f.path),
			Lines:    [2]int{positions.Position(fn.Pos()).Line, positions.Position(fn.End()).Line},
			Exported: fn.Name.IsExported(),
			Doc:      fn.Doc.Text(),
			Receiver: fields(fn.Recv),
			Params:   fields(fn.Type.Params),
			Results:  fields(fn.Type.Results),
			Calls:    calls(fn),
		}
		text, _ := json.Marshal(d) // strings and numbers always encode
		emit(d.Package+"."+d.Name, text)
	}
}

func fields(list *ast.FieldList) []field {
	if list == nil {
		return nil
	}
	all := make([]field, len(list.List))
	for i, f := range list.List {
		all[i].Type = types.ExprString(f.Type)
		for _, name := range f.Names {
			all[i].Names = append(all[i].Names, name.Name)
		}
	}
	return all
}

func calls(fn *ast.FuncDecl) []string {
	var names []string
	for node := range ast.Preorder(fn) {
		if call, ok := node.(*ast.CallExpr); ok {
			names = append(names, types.ExprString(call.Fun))
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}
