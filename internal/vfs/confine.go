package vfs

import (
	"errors"
	"path/filepath"
)

var errOutside = errors.New("outside the held directory")

// relative returns the path from dir to name, which is "." for dir itself, or
// errOutside. Like filepath.Join, it goes by the text alone.
func relative(dir, name string) (string, error) {
	rel, err := filepath.Rel(dir, name)
	if err != nil || !filepath.IsLocal(rel) {
		return "", errOutside
	}
	return rel, nil
}
