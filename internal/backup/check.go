package backup

import (
	"bytes"
	"cmp"
	"context"
	"io"

	"github.com/winnow/winnow/internal/crypt"
)

// Check reads a whole backup as a restore would, and returns how many keys it has.
func Check(ctx context.Context, r io.Reader, key *crypt.Key) (keys int64, err error) {
	source, err := NewReader(r, key)
	if err != nil {
		return 0, err
	}
	for more := true; more && ctx.Err() == nil; _, _, more = source.Keyspace() {
		var last []byte
		for e := source.Next(); e != nil && ctx.Err() == nil; e = source.Next() {
			if last == nil || !bytes.Equal(e.Key, last) {
				keys++
			}
			last = append(append(last[:0], e.Key...), 0)[:len(e.Key)] // so that an empty key is not nil
		}
	}
	return keys, cmp.Or(source.Err(), context.Cause(ctx))
}
