// Package batch encodes a sequence of writes. The same bytes serve as a user's
// batch, as a log record and as a frame of a backup.
//
// A batch is its operations, one after another:
//
//	put, merge    tag | [expiry (8 bytes)] | [keyspace] | key | value
//	delete        tag | [keyspace] | key
//	delete range  tag | [keyspace] | start | end
//	drop          tag | keyspace | name | nothing
//
// The tag says whether there is an expiry, and a keyspace, which is a varint above 0. The other
// fields carry a varint length. An empty end stands for no bound, so a range that is empty has
// no encoding.
package batch

import (
	"encoding/binary"
	"math"
	"math/bits"
	"slices"

	"github.com/winnow/winnow/internal/base"
)

// tagKeyspace is the bit of a tag that says that the operation is not in the default keyspace.
const tagKeyspace = 1 << base.TagBits

// Append adds op to the encoded batch dst.
func Append(dst []byte, op *base.Entry) []byte {
	if dst = AppendHead(dst, op); op.Kind != base.KindDelete {
		dst = append(dst, op.Value...)
	}
	return dst
}

// AppendHead is Append without the bytes of the value, which come last.
func AppendHead(dst []byte, op *base.Entry) []byte {
	tagAt := len(dst)
	dst = append(dst, op.Tag())
	if op.Expiry != base.Never {
		dst = binary.LittleEndian.AppendUint64(dst, uint64(op.Expiry))
	}
	if op.Keyspace != 0 {
		dst[tagAt] |= tagKeyspace
		dst = binary.AppendUvarint(dst, uint64(op.Keyspace))
	}
	dst = append(binary.AppendUvarint(dst, uint64(len(op.Key))), op.Key...)
	if op.Kind != base.KindDelete {
		dst = binary.AppendUvarint(dst, uint64(len(op.Value)))
	}
	return dst
}

// SetExpiry changes the expiry of the expiring operation with which data begins.
func SetExpiry(data []byte, expiry int64) { binary.LittleEndian.PutUint64(data[1:], uint64(expiry)) }

// Put returns the operation that sets key to value until expiry.
func Put(key, value []byte, expiry int64) base.Entry {
	return base.Entry{Kind: base.KindPut, Key: key, Value: value, Expiry: expiry}
}

// Merge returns the operation that merges operand into the value of key until expiry.
func Merge(key, operand []byte, expiry int64) base.Entry {
	return base.Entry{Kind: base.KindMerge, Key: key, Value: operand, Expiry: expiry}
}

// Drop returns the operation that ends a keyspace.
func Drop(keyspace uint32, name string) base.Entry {
	return base.Entry{Kind: base.KindDrop, Keyspace: keyspace, Key: []byte(name), Expiry: base.Never}
}

// Delete returns the operation that deletes key.
func Delete(key []byte) base.Entry {
	return base.Entry{Kind: base.KindDelete, Key: key, Expiry: base.Never}
}

// DeleteRange returns the operation that deletes r.
func DeleteRange(r base.Range) base.Entry {
	return base.Entry{Kind: base.KindDeleteRange, Key: r.Start, Value: r.End, Expiry: base.Never}
}

// Batch builds an encoded batch within the store's limits. The zero value is empty.
type Batch struct {
	Data  []byte
	Count int
	// Keyspaces has each that an operation is in, apart from the default one, and perhaps more than once.
	Keyspaces []uint32
	Merges    bool // an operation is a merge
	Longest   int  // the length of the longest value
}

// Add appends op, or returns ErrTooLarge and changes nothing. It leaves out the
// deletion of an empty range.
func (b *Batch) Add(op *base.Entry) error {
	if err := base.CheckLimits(op); err != nil {
		return err
	}
	if op.Kind == base.KindDeleteRange && !base.Below(op.Key, op.Value) {
		return nil
	}
	n := EncodedLen(op)
	if size := int64(len(b.Data)) + int64(n); size > base.MaxBatchSize {
		return base.TooLarge("batch", size, base.MaxBatchSize)
	}
	b.Data = Append(slices.Grow(b.Data, n), op)
	b.note(op)
	return nil
}

func (b *Batch) note(op *base.Entry) {
	b.Count++
	b.Longest = max(b.Longest, len(op.Value))
	b.Merges = b.Merges || op.Kind == base.KindMerge
	const recent = 4
	if op.Keyspace != 0 && !slices.Contains(b.Keyspaces[max(len(b.Keyspaces)-recent, 0):], op.Keyspace) {
		b.Keyspaces = append(b.Keyspaces, op.Keyspace)
	}
}

// Reset empties the batch and keeps its memory.
func (b *Batch) Reset() { *b = Batch{Data: b.Data[:0], Keyspaces: b.Keyspaces[:0]} }

// KeyOffset returns where the key begins in the encoding of op.
func KeyOffset(op *base.Entry) int {
	n := 1 + fieldLen(op.Key) - len(op.Key)
	if op.Expiry != base.Never {
		n += 8
	}
	if op.Keyspace != 0 {
		n += (bits.Len32(op.Keyspace) + 6) / 7
	}
	return n
}

// EncodedLen returns how many bytes Append adds for op.
func EncodedLen(op *base.Entry) int {
	n := KeyOffset(op) + len(op.Key)
	if op.Kind != base.KindDelete {
		n += fieldLen(op.Value)
	}
	return n
}

func fieldLen(field []byte) int {
	n := len(field) + 1
	for rest := len(field) >> 7; rest > 0; rest >>= 7 {
		n++
	}
	return n
}

// Reader decodes a batch.
type Reader struct{ d base.Decoder }

// NewReader returns a reader of the encoded batch data.
func NewReader(data []byte) Reader { return Reader{base.Decoder{Rest: data}} }

// Next decodes the next operation into op, which then aliases the batch. It
// returns false at the end, and at an operation that is malformed.
func (r *Reader) Next(op *base.Entry) bool {
	d := &r.d
	if !d.More() {
		return false
	}
	tag := d.Take(1)[0]
	op.Kind, op.Expiry, op.Value, op.Keyspace = base.Kind(tag&^tagKeyspace), base.Never, nil, 0
	if kind := op.Kind ^ base.TagExpires; kind == base.KindPut || kind == base.KindMerge {
		if expiry := d.Take(8); expiry != nil {
			op.Kind, op.Expiry = kind, int64(binary.LittleEndian.Uint64(expiry))
		}
	}
	if tag&tagKeyspace != 0 {
		if op.Keyspace = uint32(d.UpTo(math.MaxUint32)); op.Keyspace == 0 {
			d.Fail()
		}
	}
	switch op.Kind {
	case base.KindPut, base.KindMerge:
		op.Key, op.Value = d.Bytes(), d.Bytes()
	case base.KindDrop:
		if op.Key = d.Bytes(); op.Keyspace == 0 || d.Uint() != 0 {
			d.Fail()
		}
	case base.KindDelete:
		op.Key = d.Bytes()
	case base.KindDeleteRange:
		span := d.Range()
		op.Key, op.Value = span.Start, span.End
	default:
		d.Fail()
	}
	return !d.Failed
}

// Left returns how many bytes follow the operation that Next last decoded.
func (r *Reader) Left() int { return len(r.d.Rest) }

// Parse checks that data is a whole batch within the limits, and counts its operations.
func Parse(data []byte) (b Batch, ok bool) {
	var op base.Entry
	r := NewReader(data)
	for b.Data = data; r.Next(&op); b.note(&op) {
		if base.CheckLimits(&op) != nil || op.Kind == base.KindDrop && (b.Count > 0 || r.Left() > 0) {
			return Batch{}, false
		}
	}
	return b, !r.d.Failed
}

// Dropped returns the keyspace that b drops, or 0. A drop is a batch of its own.
func (b *Batch) Dropped() uint32 {
	if b.Count == 1 && b.Data[0] == tagKeyspace|byte(base.KindDrop) {
		return b.Keyspaces[0]
	}
	return 0
}

// startTag is no operation's tag.
const startTag = 0xFF

// Start returns the record with which a log begins: the sequence number of the last
// write before it. Each operation in the log takes the next number.
func Start(lastSeq uint64) []byte { return binary.AppendUvarint([]byte{startTag}, lastSeq) }

// ParseStart undoes Start.
func ParseStart(record []byte) (lastSeq uint64, ok bool) {
	if len(record) == 0 || record[0] != startTag {
		return 0, false
	}
	d := base.Decoder{Rest: record[1:]}
	lastSeq = d.Seq()
	return lastSeq, !d.Failed && !d.More()
}
