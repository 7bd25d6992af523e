package read

import (
	"github.com/winnow/winnow/internal/base"
	"github.com/winnow/winnow/internal/blob"
	"github.com/winnow/winnow/internal/manifest"
	"github.com/winnow/winnow/sstable"
)

// Outcome is what a lookup met in one memtable or run.
type Outcome uint8

// From Found on, an outcome ends the lookup.
const (
	NotThere Outcome = iota // in a memtable, or a table that was read without a filter
	OutOfRange
	FilterSaidNo
	FalsePositive
	NoLiveKey // only in a scan
	NoFilter  // likewise, in a table whose filter cannot answer for the range
	Found
	Deleted
	Expired
	Operand    // which a resolver takes on from
	needsBlock // only in GetMany
	needsTime  // only from a resolver
)

func (o Outcome) final() bool { return o >= Found }

func (o Outcome) err() error {
	if o == Found {
		return nil
	}
	return base.ErrNotFound
}

// Step is a lookup's visit to one memtable or run, or a scan's to one memtable or table.
type Step struct {
	Run     *manifest.Run   // nil for a memtable
	Table   *manifest.Table // nil if there was none to ask
	Outcome Outcome
	Reads   sstable.Reads
	Blob    blob.Ref // if it found a reference
}
