package winnowraft

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/winnow/winnow"
)

// The first byte of a stored key says what it is.
const (
	appliedSpace = 'a' // alone: the index of the last entry applied
	logSpace     = 'l' // then an index, big-endian
	roleSpace    = 'r' // alone: what the store is for, and in which format
	stableSpace  = 's' // then a key of Raft's
	userSpace    = 'u' // then a key of the user's
)

const (
	logRole   = "raft log, format 1"
	stateRole = "raft state machine, format 1"
)

var (
	appliedKey = []byte{appliedSpace}
	roleKey    = []byte{roleSpace}
)

func inSpace(space byte, key []byte) []byte {
	return append(append(make([]byte, 0, 1+len(key)), space), key...)
}

func userKey(key []byte) []byte { return inSpace(userSpace, key) }

func userRange(r winnow.Range) winnow.Range {
	if r.End == nil {
		return winnow.Range{Start: userKey(r.Start), End: []byte{userSpace + 1}}
	}
	return winnow.Range{Start: userKey(r.Start), End: userKey(r.End)}
}

func encodeUint64(n uint64) []byte { return binary.BigEndian.AppendUint64(nil, n) }

func decodeUint64(b []byte) (uint64, error) {
	if len(b) != 8 {
		return 0, fmt.Errorf("winnowraft: a stored number has %d bytes instead of 8", len(b))
	}
	return binary.BigEndian.Uint64(b), nil
}

// claim marks an empty store for role, and refuses a store that holds anything else: restoring
// a snapshot would erase it or, in another keyspace, leave it on one node alone.
func claim(db *winnow.DB, role string) error {
	has, err := db.Get(roleKey)
	if err == nil && bytes.Equal(has, []byte(role)) {
		return nil
	}
	if err != nil && !errors.Is(err, winnow.ErrNotFound) {
		return err
	}
	if names, err := db.Keyspaces(); err != nil {
		return err
	} else if len(names) > 0 {
		return fmt.Errorf("winnowraft: the store has the keyspace %q, and a %q needs a store of its own", names[0], role)
	}
	for _, err := range db.Scan(winnow.Range{}, winnow.KeysOnly()) {
		if err != nil {
			return err
		}
		return fmt.Errorf("winnowraft: the store holds other data, and a %q needs one of its own", role)
	}
	return db.Put(roleKey, []byte(role))
}
