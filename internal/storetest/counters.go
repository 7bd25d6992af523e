package storetest

import (
	"encoding/binary"

	"github.com/winnow/winnow"
)

// Int64 returns n as an operand of SumInt64.
func Int64(n int) []byte { return binary.BigEndian.AppendUint64(nil, uint64(n)) }

// Int64Of is the inverse of Int64, and 0 for no value.
func Int64Of(value []byte) int {
	if value == nil {
		return 0
	}
	return int(int64(binary.BigEndian.Uint64(value)))
}

// CountOf returns the value of a key under SumInt64.
func CountOf(t Tester, r Readable, key []byte) int {
	t.Helper()
	value, err := r.Get(key)
	Must(t, err)
	return Int64Of(value)
}

// KeyspaceOf returns a keyspace, with an operator unless that is nil.
func KeyspaceOf(t Tester, db *winnow.DB, name string, operator *winnow.MergeOperator) *winnow.Keyspace {
	t.Helper()
	var opts *winnow.KeyspaceOptions
	if operator != nil {
		opts = &winnow.KeyspaceOptions{Merge: operator}
	}
	k, err := db.Keyspace(name, opts)
	Must(t, err)
	return k
}
