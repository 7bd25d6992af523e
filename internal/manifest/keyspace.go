package manifest

import (
	"fmt"
	"math"

	"github.com/winnow/winnow/internal/base"
	"github.com/winnow/winnow/internal/merge/operand"
	"github.com/winnow/winnow/sstable"
)

// Keyspace is one keyspace at one moment. It never changes once it is in a Keyspaces.
type Keyspace struct {
	ID   uint32 // 0 for the default one. No two of a store ever have the same
	Name string // empty for the default one
	Settings
	// Operator is nil if there is none. Only its name is recorded.
	Operator *operand.Operator
	Version  *Version
}

// NoKeyspace is an ID that no keyspace has.
const NoKeyspace = math.MaxUint32

// Settings say how a keyspace's tables are written, where that differs from the store's options.
type Settings struct {
	OwnCompression bool
	Compression    sstable.Compression

	OwnFilter bool
	Filter    FilterSettings
}

// FilterSettings say how filters are built. The zero value means no filters.
type FilterSettings struct {
	BitsPerKey, WastedReads float64
	Uniform, Dense, Keyed   bool
	Prefix                  base.PrefixRule
}

// OperatorName returns the name of the keyspace's operator, or "".
func (k *Keyspace) OperatorName() string {
	if k.Operator == nil {
		return ""
	}
	return k.Operator.Name
}

// SetOperator gives the keyspace o, unless that is nil or the keyspace can use it already. It refuses
// another name than the recorded one, since the operands would then be misread.
func (k *Keyspace) SetOperator(o *operand.Operator) error {
	switch {
	case o == nil:
	case k.Operator != nil && k.Operator.Name != o.Name:
		return fmt.Errorf("%w: the keyspace has the merge operator %q, and cannot take %q", operand.ErrMerge, k.Operator.Name, o.Name)
	case !k.Operator.Usable():
		k.Operator = o
	}
	return nil
}

func (s *Settings) flags() [5]*bool {
	return [...]*bool{&s.OwnCompression, &s.OwnFilter, &s.Filter.Uniform, &s.Filter.Dense, &s.Filter.Keyed}
}

// Record returns all that is stored of the keyspace but its tables. For a default keyspace without
// an operator that is nothing, as in format 1.
func (k *Keyspace) Record() []byte {
	if k.ID == 0 && k.Operator == nil {
		return nil
	}
	var e base.Encoder
	e.Uint(uint64(k.ID))
	e.Bytes([]byte(k.Name))
	e.Bytes([]byte(k.OperatorName()))
	var flags uint64
	for i, set := range k.flags() {
		if *set {
			flags |= 1 << i
		}
	}
	e.Uint(flags)
	e.Uint(uint64(k.Compression))
	e.Uint(math.Float64bits(k.Filter.BitsPerKey))
	e.Uint(math.Float64bits(k.Filter.WastedReads))
	e.PrefixRule(k.Filter.Prefix)
	return e
}

// ParseKeyspace undoes Record. The keyspace has no version.
func ParseKeyspace(record []byte) (k *Keyspace, ok bool) {
	d := base.Decoder{Rest: record}
	k = &Keyspace{ID: uint32(d.UpTo(NoKeyspace - 1)), Name: string(d.Bytes()), Operator: operand.Named(string(d.Bytes()))}
	flags := d.UpTo(1<<len(k.flags()) - 1)
	for i, set := range k.flags() {
		*set = flags>>i&1 == 1
	}
	k.Compression = sstable.Compression(d.UpTo(int64(sstable.Zstd)))
	f := &k.Filter
	f.BitsPerKey = math.Float64frombits(d.Uint())
	f.WastedReads = math.Float64frombits(d.Uint())
	f.Prefix = d.PrefixRule()
	named := (k.ID == 0) == (k.Name == "") && max(len(k.Name), len(k.OperatorName())) <= base.MaxNameSize
	sized := f.BitsPerKey >= 0 && f.BitsPerKey <= 40 && f.WastedReads >= 0 && f.WastedReads <= 1
	return k, named && sized && !d.Failed && !d.More()
}
