package winnowraft

import (
	"encoding/binary"
	"fmt"

	"github.com/winnow/winnow"
)

// A command is the data of a log entry: a batch in which every expiry is a fixed time.
//
//	command: header | precondition | operation...
//	operation: tagPut | key | value | expiry
//	           tagDelete | key
//	           tagDeleteRange | start | end
//
// Keys are as they are stored, in userSpace. A precondition of 0 means none. One of n+1 means
// that the command was computed from the state at applied index n, and is refused in any other.
const commandHeader header = "WnC\x01"

const (
	tagPut = iota + 1
	tagDelete
	tagDeleteRange
)

func newCommand(precondition uint64, room int) []byte {
	return binary.AppendUvarint(append(make([]byte, 0, room+32), commandHeader...), precondition)
}

// stored returns a user's operation with its keys as they are stored.
func stored(op winnow.Op) winnow.Op {
	if op.Kind == winnow.OpDeleteRange {
		op.Range = userRange(op.Range)
	} else {
		op.Key = userKey(op.Key)
	}
	return op
}

func appendOp(dst []byte, op winnow.Op) ([]byte, error) {
	switch op.Kind {
	case winnow.OpPut:
		return appendTime(appendBytes(appendBytes(append(dst, tagPut), op.Key), op.Value), op.Expiry), nil
	case winnow.OpDelete:
		return appendBytes(append(dst, tagDelete), op.Key), nil
	case winnow.OpDeleteRange:
		return appendBytes(appendBytes(append(dst, tagDeleteRange), op.Range.Start), op.Range.End), nil
	}
	return nil, fmt.Errorf("winnowraft: cannot replicate an operation of kind %d", op.Kind)
}

// decodeCommand adds the operations of a command to b. Whether it fails depends on the
// command alone, so every node comes to the same result.
func decodeCommand(command []byte, b *winnow.Batch) (precondition uint64, err error) {
	if err := commandHeader.check(command); err != nil {
		return 0, err
	}
	d := decoder{rest: command[len(commandHeader):]}
	precondition = d.number()
	for len(d.rest) > 0 {
		switch d.number() {
		case tagPut:
			b.Put(d.userKey(), d.bytes(), winnow.WithExpiry(d.time()))
		case tagDelete:
			b.Delete(d.userKey())
		case tagDeleteRange:
			b.DeleteRange(d.userRange())
		default:
			d.fail()
		}
	}
	if d.err != nil {
		return 0, d.err
	}
	return precondition, b.Err()
}

// userKey fails for a key outside userSpace, so that no record can touch the applied index.
func (d *decoder) userKey() []byte {
	key := d.bytes()
	if len(key) == 0 || key[0] != userSpace {
		d.fail()
	}
	return key
}

func (d *decoder) userRange() winnow.Range {
	r := winnow.Range{Start: d.userKey(), End: d.bytes()}
	if r.End == nil || string(r.End) > string(rune(userSpace+1)) {
		d.fail()
	}
	return r
}
