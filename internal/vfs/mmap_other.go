//go:build !unix

package vfs

import "errors"

// Map is left out: WebAssembly has no mappings, and on Windows one would stop
// its file from being truncated or deleted.
func (*osFile) Map(int64) (Mapping, error) { return nil, errors.ErrUnsupported }
