package filter_test

import (
	"errors"
	"reflect"
	"slices"
	"testing"

	"github.com/winnow/winnow/filter"
	"github.com/winnow/winnow/filter/counting"
	"github.com/winnow/winnow/filter/cuckoo"
)

var mergingKinds = without(growingKinds, scalableKind, rotatingKind)

// merge calls the Merge of into, whose parameter has a different type in each kind. A nil other
// stands for a nil pointer.
func merge(into, other set) error {
	receiver := reflect.ValueOf(unwrap(into))
	argument := reflect.Zero(receiver.Type())
	if other != nil {
		argument = reflect.ValueOf(unwrap(other))
	}
	err, _ := receiver.MethodByName("Merge").Call([]reflect.Value{argument})[0].Interface().(error)
	return err
}

func TestMergeIsUnion(t *testing.T) {
	forKinds(t, without(mergingKinds, countingKind, cuckooKind), func(t *testing.T, k kind) {
		n := 1000
		if k.is(shardedKind) {
			n = 1_000_000 // two shards
		}
		a := fill(must(k.make(n, 0.01)), textKey, 0, 600)
		b := fill(must(k.make(n, 0.01)), textKey, 400, 1000)
		want := fill(must(k.make(n, 0.01)), textKey, 0, 1000)
		if err := errors.Join(merge(a, b), merge(a, a)); err != nil || !sameBits(a, want) {
			t.Errorf("not the union; error %v", err)
		}
	})
}

func TestMergeAddsUpCopies(t *testing.T) {
	forKinds(t, removingKinds, func(t *testing.T, k kind) {
		a := fill(must(k.make(1300, 0.01)), textKey, 0, 600).(remover)
		if err := merge(a, fill(must(k.make(1300, 0.01)), textKey, 400, 1000)); err != nil {
			t.Fatal(err)
		}
		for _, keys := range [][2]int{{0, 600}, {400, 1000}} {
			for i := keys[0]; i < keys[1]; i++ {
				if !a.Remove(textKey(nil, i)) {
					t.Fatalf("a copy of key %d is missing", i)
				}
			}
		}
		if !sameBits(a, must(k.make(1300, 0.01))) {
			t.Error("something is left")
		}
	})
}

func TestMergedCountersSaturate(t *testing.T) {
	withCopies := func(n int) *counting.Filter {
		f := must(counting.New(1, 0.01))
		for range n {
			f.Add(nil)
		}
		return f
	}
	if f := withCopies(9); f.Merge(withCopies(9)) != nil || !sameBits(f, withCopies(18)) {
		t.Error("two filters of 9 copies do not merge into one of 18")
	}
}

func TestACuckooMergeThatDoesNotFitChangesNothing(t *testing.T) {
	a := cuckooKind.filled(1000)
	err := merge(a, fill(must(cuckooKind.make(1000, 0.01)), textKey, 1000, 2000))
	if !errors.Is(err, cuckoo.ErrFull) || !sameBits(a, cuckooKind.filled(1000)) {
		t.Errorf("the filter changed, or the error is %v", err)
	}
}

func TestMergeRefusesUnlikeFilters(t *testing.T) {
	forKinds(t, mergingKinds, func(t *testing.T, k kind) {
		unlike := map[string]set{"size": must(k.make(1000, 0.01)), "rate": must(k.make(10, 0.001))}
		if k.isKeyed() {
			plain := filterKind
			if i := slices.IndexFunc(unkeyed(allKinds), k.is); i >= 0 {
				plain = unkeyed(allKinds)[i]
			}
			unlike["unkeyed"] = must(plain.make(10, 0.01))
			unlike["zero"] = plain.zero()
		}
		if k.name == keyedKind.name {
			unlike["secret"] = must(filter.NewKeyed(10, 0.01, [16]byte{}))
		}
		f := must(k.make(10, 0.01)).(resetter)
		for name, other := range unlike {
			other.Add([]byte("key"))
			if err := merge(f, other); !errors.Is(err, filter.ErrMismatch) || f.Occupancy() != 0 {
				t.Errorf("%s: %v, occupancy %g", name, err, f.Occupancy())
			}
		}
		if err := merge(f, nil); !errors.Is(err, filter.ErrInvalid) {
			t.Errorf("nil: %v", err)
		}
	})
}
