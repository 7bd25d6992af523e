package manifest

import (
	"bytes"
	"errors"
	"testing"

	"github.com/winnow/winnow/internal/base"
	"github.com/winnow/winnow/internal/vfs"
	"github.com/winnow/winnow/sstable"
)

func sampleTable(number uint64, start, end string) *Table {
	bounds := base.Range{Start: []byte(start), End: []byte(end)}
	return &Table{Number: number, Size: 900, BaseSeq: 7, Reclaimable: 3, Properties: sstable.Properties{Bounds: bounds, Salt: 5, StaleAt: -1}}
}

func sampleEdit() *Edit {
	e := &Edit{Secret: []byte("sixteen bytes..."), NextFile: 9, LastSeq: 1 << 40, DropLogsTo: 1, AddLogs: []uint64{2, 8}, DropTables: []uint64{3}}
	e.Add(Place{Order: 12}, sampleTable(4, "", "m"))
	e.Add(Place{Level: Levels - 1}, sampleTable(5, "a", "c"), sampleTable(6, "c", "d"))
	return e
}

func TestAnEditComesBackAsItWasWritten(t *testing.T) {
	record := sampleEdit().Encode()
	e, ok := DecodeEdit(record, nil)
	if !ok || !bytes.Equal(e.Encode(), record) || e.LastSeq != 1<<40 || len(e.AddTables) != 3 || e.AddTables[0].BaseSeq != 7 {
		t.Errorf("decoded %+v (whole: %v)", e, ok)
	}
}

func TestTheFieldsOfFormat1KeepTheirNumbers(t *testing.T) {
	e := Edit{Secret: []byte("sixteen bytes..."), NextFile: 20, LastSeq: 300, DropLogsTo: 10, AddLogs: []uint64{11}, DropTables: []uint64{12}}
	e.Add(Place{Order: 14}, sampleTable(13, "a", "b"))
	const want = "\x01sixteen bytes...\x02\x14\x03\xac\x02\x04\x0a\x05\x0b\x06\x0c\x07\x0d\x00\x0e\x84\x07\x07\x03\x01a\x01b"
	if got := e.Encode(); !bytes.HasPrefix(got, []byte(want)) { // the properties follow
		t.Errorf("got %q", got)
	}
}

func TestAMalformedEditIsRefused(t *testing.T) {
	with := func(change func(*Placed)) []byte {
		e := sampleEdit()
		change(&e.AddTables[1])
		return e.Encode()
	}
	whole := sampleEdit().Encode()
	for name, record := range map[string][]byte{
		"an unknown tag":          {tagKeyspace + 1, 1},
		"file number 0":           {tagAddLog, 0},
		"cut":                     whole[:len(whole)-1],
		"too deep":                with(func(p *Placed) { p.Level = Levels }),
		"an order below level 0":  with(func(p *Placed) { p.Order = 1 }),
		"empty bounds":            with(func(p *Placed) { p.Bounds.Start = p.Bounds.End }),
		"a negative count":        with(func(p *Placed) { p.Entries = -1 }),
		"a huge sequence number":  with(func(p *Placed) { p.BaseSeq = base.MaxSeq }),
		"a filter past its table": with(func(p *Placed) { p.FilterBytes = p.Size + 1 }),
	} {
		if _, ok := DecodeEdit(record, nil); ok {
			t.Errorf("%s was accepted", name)
		}
	}
}

func TestEditsSurviveRollOvers(t *testing.T) {
	fsys, set := vfs.NewMem(), &TableSet{Dir: "."}
	f := NewFile(fsys, ".", State{Keyspaces: NoKeyspaces()}, 100)
	for n := uint64(10); n < 60; n++ {
		e := &Edit{NextFile: n + 1, LastSeq: n, DropTables: []uint64{n - 3}}
		e.Add(Place{Order: n}, sampleTable(n, "a", "b"))
		err := f.Commit(e)
		stored, loadErr := Load(fsys, set)
		if err = errors.Join(err, loadErr); err != nil || !stored.Equal(f.State()) || len(stored.Keyspaces.Find(0).Version.Runs) != int(min(n-9, 3)) {
			t.Fatalf("after edit %d the manifest holds %+v: %v", n, stored, err)
		}
	}
}

func TestOnlyOurOwnNamesParse(t *testing.T) {
	for _, number := range []uint64{1, 999999, 1000000, 1 << 40} {
		if got, ext := ParseName(Name(number, TableExt)); got != number || ext != TableExt {
			t.Errorf("%d comes back as %d%s", number, got, ext)
		}
	}
	for _, name := range []string{"1.log", "0000001.log", "+00001.log", "000001.LOG", "000001.ldb", "000001", ".sst", "000000.log", "99999999999999999999.log"} {
		if _, ext := ParseName(name); ext != "" {
			t.Errorf("%s was taken for ours", name)
		}
	}
}

// FuzzDecodeEdit checks that an edit which decodes can be applied or refused, and that the
// state then survives a roll-over.
func FuzzDecodeEdit(f *testing.F) {
	f.Add(sampleEdit().Encode())
	f.Add(blobEdit(referring(1, BlobUse{sampleBlobFile(nil, 2), 10})).Encode())
	f.Add([]byte{tagAddLog, 1, tagDropLogsTo, 1})
	f.Add([]byte{tagAddTable, 1, 0, 0, 0, 0, 0, 0, 0, 0xFF, 0xFF, 0xFF, 0x7F})
	f.Fuzz(func(t *testing.T, record []byte) {
		e, ok := DecodeEdit(record, nil)
		if !ok {
			return
		}
		empty := State{Format: base.FormatVersion, Keyspaces: NoKeyspaces()}
		state, err := empty.With(&e)
		if err != nil {
			return
		}
		for _, run := range state.Keyspaces.Find(0).Version.Runs {
			for _, table := range run.Tables {
				if run.Find(table.Bounds.Start) != table {
					t.Fatalf("table %d is not found at its first key", table.Number)
				}
			}
		}
		whole, ok := DecodeEdit(state.whole().Encode(), nil)
		if again, err := empty.With(&whole); !ok || err != nil || !again.Equal(state) {
			t.Fatalf("%+v comes back as %+v: %v", state, again, err)
		}
	})
}
