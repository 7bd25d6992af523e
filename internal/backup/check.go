package backup

import (
	"cmp"
	"context"
	"io"
)

// Check reads a whole backup as a restore would, and returns how many keys it has.
func Check(ctx context.Context, r io.Reader) (keys int64, err error) {
	source, err := NewReader(r)
	if err != nil {
		return 0, err
	}
	for ctx.Err() == nil && source.Next() != nil {
		keys++
	}
	return keys, cmp.Or(source.Err(), context.Cause(ctx))
}
