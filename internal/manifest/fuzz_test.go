package manifest

import (
	"bytes"
	"testing"

	"github.com/winnow/winnow/internal/base"
	"github.com/winnow/winnow/internal/merge/operand"
	"github.com/winnow/winnow/sstable"
)

func sampleKeyspace() *Keyspace {
	filter := FilterSettings{BitsPerKey: 12.5, Dense: true, Prefix: base.PrefixRule{Count: 2, Separator: '/', Delimited: true}}
	return &Keyspace{ID: 3, Name: "users", Operator: operand.Named("mine"), Settings: Settings{true, sstable.Zstd, true, filter}}
}

// FuzzKeyspace checks that a record which parses is one that a keyspace would give again.
func FuzzKeyspace(f *testing.F) {
	f.Add(sampleKeyspace().Record())
	f.Add((&Keyspace{Operator: operand.Named("winnow.Concat")}).Record())
	f.Fuzz(func(t *testing.T, record []byte) {
		k, ok := ParseKeyspace(record)
		if !ok || k.Record() == nil {
			return
		}
		if again, ok := ParseKeyspace(k.Record()); !ok || again.ID != k.ID || again.Name != k.Name || again.OperatorName() != k.OperatorName() || again.Settings != k.Settings {
			t.Fatalf("%+v comes back as %+v", k, again)
		}
	})
}

// FuzzPosition checks that each position has one text.
func FuzzPosition(f *testing.F) {
	f.Add([]byte("00000000000000ff-12"), uint64(0), uint64(0))
	f.Add([]byte("00000000000000FF-+12\n"), uint64(1<<64-1), uint64(1<<64-1))
	f.Fuzz(func(t *testing.T, text []byte, epoch, seq uint64) {
		before := Position{epoch, seq}
		p := before
		if err := p.UnmarshalText(text); err == nil && p.String() != string(text) || err != nil && p != before {
			t.Fatalf("%q gives %v and %v", text, p, err)
		}
		if err := p.UnmarshalText([]byte(before.String())); err != nil || p != before {
			t.Fatalf("%v comes back as %v: %v", before, p, err)
		}
	})
}

// FuzzEditsOfKeyspacesAndTheFeed applies one edit after another. A state that is accepted can be asked
// about any write, and survives a roll-over.
func FuzzEditsOfKeyspacesAndTheFeed(f *testing.F) {
	table := sampleTable(7, "a", "b")
	table.Keyspace = 3
	first := sampleEdit()
	first.LastKeyspace, first.SetKeyspaces = 4, []*Keyspace{sampleKeyspace()}
	first.Feed = &Feed{Store: 1, Limit: 1 << 20, Epochs: []Epoch{{5, 0, 0}, {7, 40, 2}}, History: []PastLog{{1, 0, 40, 900}}}
	first.Add(Place{Level: 1}, table)
	second := &Edit{NextFile: 11, DropTables: []uint64{7}, LastKeyspace: 5, SetKeyspaces: []*Keyspace{{ID: 5, Name: "new"}}, Feed: &Feed{Epochs: []Epoch{{9, 50, 8}}}}
	f.Add(first.Encode(), second.Encode(), uint64(41))
	f.Fuzz(func(t *testing.T, first, second []byte, seq uint64) {
		empty := State{Format: base.FormatVersion, Keyspaces: NoKeyspaces()}
		state := empty
		for _, record := range [][]byte{first, second} {
			e, ok := DecodeEdit(record, nil)
			if !ok {
				return
			}
			next, err := state.With(&e)
			if err != nil {
				return
			}
			if state = next; state.Feed != nil {
				if p := state.Feed.Position(seq); p.Epoch != 0 && !state.Feed.Has(p) {
					t.Fatalf("%+v does not have its own position %v", state.Feed, p)
				}
				if l, ok := state.Feed.Past(seq); ok && l.Number != seq {
					t.Fatalf("log %d is found as %+v", seq, l)
				}
			}
			whole, ok := DecodeEdit(state.whole().Encode(), nil)
			if again, err := empty.With(&whole); !ok || err != nil || !bytes.Equal(again.whole().Encode(), state.whole().Encode()) {
				t.Fatalf("%+v comes back as %+v: %v", state, again, err)
			}
		}
	})
}
