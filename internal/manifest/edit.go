package manifest

import (
	"bytes"
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/winnow/winnow/internal/base"
	"github.com/winnow/winnow/internal/crypt"
	"github.com/winnow/winnow/sstable"
)

// SecretSize is the length of the secret behind keyed filters.
const SecretSize = 16

// State is all that the manifest records.
type State struct {
	Format   int // the newest that a file of the store may have; 0 means 1
	Secret   [SecretSize]byte
	NextFile uint64   // above the number of every file that it names
	LastSeq  uint64   // of the newest write that is in the tables
	Logs     []uint64 // ascending; they hold the writes after LastSeq
	// LastKeyspace is the highest ID that a keyspace has had.
	LastKeyspace uint32
	Keyspaces    *Keyspaces
	Feed         *Feed          // nil in format 1, and until the first manifest is written
	Keys         *crypt.Keyring // nil in a plain store
}

// Placed is a table and the run that it joins.
type Placed struct {
	Place
	*Table
}

// Edit is one atomic change to the state. Zero fields change nothing.
type Edit struct {
	Format     int // raises the format, which is in the manifest's header and in no record
	Secret     []byte
	NextFile   uint64
	LastSeq    uint64
	DropLogsTo uint64 // drops every log up to this number
	AddLogs    []uint64
	DropTables []uint64
	AddTables  []Placed // a table that is dropped and added is moved

	LastKeyspace uint32
	SetKeyspaces []*Keyspace // are created, or get these options
	Feed         *Feed       // replaces the feed

	// No record has what follows.

	Keyspace     uint32         // that DropTables are in
	DropKeyspace uint32         // only for File.Amend
	PastLogs     []PastLog      // are dropped, and fit to join the history
	Keys         *crypt.Keyring // have a new envelope, which is in the manifest's header
}

// An edit is a list of tagged fields. A new tag needs a new format version.
const (
	tagSecret = 1 + iota
	tagNextFile
	tagLastSeq
	tagDropLogsTo
	tagAddLog
	tagDropTable
	tagAddTable
	tagBlobFile // describes a file that a table later in the edit refers to
	tagLastKeyspace
	tagKeyspace
	tagFeed
)

// Add adds tables to the run at place.
func (e *Edit) Add(place Place, tables ...*Table) {
	for _, t := range tables {
		e.AddTables = append(e.AddTables, Placed{place, t})
	}
}

// Blobs returns what the added tables refer to.
func (e *Edit) Blobs() Blobs {
	tables := make([]*Table, len(e.AddTables))
	for i, t := range e.AddTables {
		tables[i] = t.Table
	}
	return BlobsOf(tables)
}

// Encode returns the edit as a record of the manifest.
func (e *Edit) Encode() []byte {
	var out base.Encoder
	numbers := func(tag uint64, values ...uint64) {
		for _, v := range values {
			if v != 0 {
				out.Uint(tag)
				out.Uint(v)
			}
		}
	}
	if e.Secret != nil {
		out = append(append(out, tagSecret), e.Secret...)
	}
	numbers(tagNextFile, e.NextFile)
	numbers(tagLastSeq, e.LastSeq)
	numbers(tagDropLogsTo, e.DropLogsTo)
	numbers(tagAddLog, e.AddLogs...)
	numbers(tagDropTable, e.DropTables...)
	numbers(tagLastKeyspace, uint64(e.LastKeyspace))
	for _, k := range e.SetKeyspaces {
		if record := k.Record(); record != nil {
			out.Uint(tagKeyspace)
			out.Bytes(record)
		}
	}
	if e.Feed != nil {
		out.Uint(tagFeed)
		e.Feed.encode(&out)
	}
	for _, u := range e.Blobs() {
		for _, v := range [...]uint64{tagBlobFile, u.Number, uint64(u.Size), uint64(u.Compression)} {
			out.Uint(v)
		}
		out.Range(u.Bounds)
	}
	for _, t := range e.AddTables {
		for _, v := range [...]uint64{tagAddTable, t.Number, uint64(t.Level), t.Order, uint64(t.Size), t.BaseSeq, uint64(t.Reclaimable)} {
			out.Uint(v)
		}
		t.Encode(&out)
	}
	return out
}

// DecodeEdit reads a record of the manifest. Its tables belong to set.
func DecodeEdit(record []byte, set *TableSet) (e Edit, ok bool) {
	return decodeEdit(record, set, map[uint64]*BlobFile{})
}

// decodeEdit adds to blobFiles, so that the tables of all edits share one BlobFile for each number.
func decodeEdit(record []byte, set *TableSet, blobFiles map[uint64]*BlobFile) (e Edit, ok bool) {
	d := base.Decoder{Rest: record}
	for d.More() {
		switch d.Uint() {
		case tagSecret:
			e.Secret = bytes.Clone(d.Take(SecretSize))
		case tagNextFile:
			e.NextFile = d.Uint()
		case tagLastSeq:
			e.LastSeq = d.Seq()
		case tagDropLogsTo:
			e.DropLogsTo = d.Uint()
		case tagAddLog:
			e.AddLogs = append(e.AddLogs, fileNumber(&d))
		case tagDropTable:
			e.DropTables = append(e.DropTables, fileNumber(&d))
		case tagAddTable:
			t := &Table{set: set, Number: fileNumber(&d)}
			place := Place{int(d.UpTo(Levels - 1)), d.Uint()}
			t.Size, t.BaseSeq, t.Reclaimable = d.Size(), d.Seq(), d.Size()
			if t.Decode(&d); place.Level > 0 && place.Order != 0 || t.FilterBytes > t.Size {
				d.Fail()
			}
			if t.Blobs, ok = DecodeBlobs(t.BlobFiles, func(n uint64) *BlobFile { return blobFiles[n] }); !ok {
				d.Fail()
			}
			e.Add(place, t)
		case tagBlobFile:
			f := set.NewBlobFile(fileNumber(&d))
			f.Size = d.Size()
			f.Compression = sstable.Compression(d.UpTo(math.MaxUint8))
			f.Bounds = d.Range().Clone()
			if blobFiles[f.Number] == nil {
				blobFiles[f.Number] = f
			}
		case tagLastKeyspace:
			e.LastKeyspace = uint32(d.UpTo(NoKeyspace - 1))
		case tagKeyspace:
			k, ok := ParseKeyspace(d.Bytes())
			if !ok {
				d.Fail()
			}
			e.SetKeyspaces = append(e.SetKeyspaces, k)
		case tagFeed:
			e.Feed = decodeFeed(&d)
		default:
			d.Fail()
		}
	}
	return e, !d.Failed
}

// fileNumber refuses 0, which no file has and no edit could drop.
func fileNumber(d *base.Decoder) uint64 {
	n := d.Uint()
	if n == 0 {
		d.Fail()
	}
	return n
}

// withNumbers applies all of e but its keyspaces and tables.
func (s State) withNumbers(e *Edit) State {
	s.Format = max(s.Format, e.Format, base.Format1)
	s.Keys = cmp.Or(e.Keys, s.Keys)
	copy(s.Secret[:], e.Secret)
	s.NextFile, s.LastSeq = max(s.NextFile, e.NextFile), max(s.LastSeq, e.LastSeq)
	s.LastKeyspace, s.Feed = max(s.LastKeyspace, e.LastKeyspace), cmp.Or(e.Feed, s.Feed)
	for _, k := range e.SetKeyspaces {
		s.LastKeyspace = max(s.LastKeyspace, k.ID)
	}
	s.Logs = slices.DeleteFunc(slices.Concat(s.Logs, e.AddLogs), func(n uint64) bool { return n <= e.DropLogsTo })
	return s
}

// With returns the state after e.
func (s State) With(e *Edit) (next State, err error) {
	next = s.withNumbers(e)
	for _, t := range e.AddTables {
		if t.Format > int64(next.Format) {
			return next, fmt.Errorf("table %d has format %d, in a store of format %d", t.Number, t.Format, next.Format)
		}
	}
	next.Keyspaces, err = s.Keyspaces.With(e)
	return next, err
}

// whole returns the edit that leads from nothing to s.
func (s State) whole() *Edit {
	e := &Edit{Secret: s.Secret[:], NextFile: s.NextFile, LastSeq: s.LastSeq, AddLogs: s.Logs, Feed: s.Feed}
	e.LastKeyspace, e.SetKeyspaces = s.LastKeyspace, s.Keyspaces.All
	for place, t := range s.Keyspaces.Tables() {
		e.Add(place, t)
	}
	return e
}

// Equal reports whether two states have one format, and name the same files in the same places.
func (s State) Equal(o State) bool {
	return max(s.Format, base.Format1) == max(o.Format, base.Format1) && bytes.Equal(s.whole().Encode(), o.whole().Encode())
}
