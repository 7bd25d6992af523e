package main

import (
	"encoding/binary"

	"github.com/google/orderedcode"
)

// A key is a tuple whose first part says what it holds. Package orderedcode keeps the parts apart,
// whatever bytes they have, and sorts by each in turn. So a shorter tuple is a prefix to scan.
const (
	userKind    = "user"    // id → the user, as JSON
	emailKind   = "email"   // address → id
	sessionKind = "session" // hash of the token → id; expires
	counterKind = "counter" // name, day → sum
	uploadKind  = "upload"  // name → content

	// In the store of usage:
	totalsKind   = "totals"   // tenant, userKind or uploadKind → sum
	positionKind = "position" // → the winnow.Position that the totals are of
)

func key(parts ...string) []byte {
	var k []byte
	for _, part := range parts {
		k, _ = orderedcode.Append(k, part) // fails only for a type that it does not know
	}
	return k
}

// counterKey sorts the days of a counter from the latest.
func counterKey(name string, day int64) []byte {
	k, _ := orderedcode.Append(key(counterKind, name), orderedcode.Decr(day))
	return k
}

func dayOf(counterKey []byte) (day int64, err error) {
	var kind, name string
	_, err = orderedcode.Parse(string(counterKey), &kind, &name, orderedcode.Decr(&day))
	return day, err
}

// The values and operands of winnow.SumInt64. An absent value is zero.
func encodeSum(n int64) []byte { return binary.BigEndian.AppendUint64(nil, uint64(n)) }

func decodeSum(value []byte) int64 {
	if value == nil {
		return 0
	}
	return int64(binary.BigEndian.Uint64(value))
}
