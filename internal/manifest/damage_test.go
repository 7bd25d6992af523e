package manifest

import (
	"errors"
	"io"
	"testing"

	"github.com/winnow/winnow/internal/base"
)

func TestFirstDamageStaysUntilItIsCleared(t *testing.T) {
	var table Table
	first, second := base.Corrupt("t", 1, "first"), base.Corrupt("t", 2, "second")
	for _, step := range []struct{ note, want error }{{nil, nil}, {io.EOF, nil}, {first, first}, {second, first}, {nil, first}} {
		if got := table.NoteError(step.note); !errors.Is(got, step.note) || !errors.Is(table.Damage(), step.want) {
			t.Fatalf("noting %v returns %v and leaves %v", step.note, got, table.Damage())
		}
	}
	if table.MarkDamaged(nil); table.Damage() != nil {
		t.Errorf("the mark stays: %v", table.Damage())
	}
}

func TestReadsMarkTheDamagedTableAndNoOther(t *testing.T) {
	for _, inFooter := range []bool{false, true} {
		for _, init := range []func(*RunIterator, *Run, base.Range, uint64){(*RunIterator).Init, (*RunIterator).InitScan} {
			f := newFixture(t, 1<<20)
			var tables []*Table
			for _, key := range []string{"a", "b", "c"} {
				tables = append(tables, f.write([]base.Entry{put(key, 1, nil)}))
			}
			if inFooter {
				f.flip(tables[1], tables[1].Size-1)
			} else {
				f.flip(tables[1], 9)
			}
			var it RunIterator
			init(&it, NewRun(Place{}, tables), base.Range{}, 1)
			for _, reverse := range []bool{false, true} {
				tables[1].MarkDamaged(nil)
				e, move := it.SeekGE(nil), it.Next
				if reverse {
					e, move = it.Last(), it.Prev
				}
				for e != nil {
					e = move()
				}
				if !errors.Is(it.Err(), base.ErrCorrupt) || it.Current() != tables[1] || !errors.Is(tables[1].Damage(), it.Err()) {
					t.Errorf("error %v in table %d, and the mark is %v", it.Err(), it.Current().Number, tables[1].Damage())
				}
			}
			if it.SeekGE([]byte("c")) == nil || it.Err() != nil || tables[0].Damage() != nil || tables[2].Damage() != nil {
				t.Errorf("the damage has spread: %v", it.Err())
			}
		}
	}
}
