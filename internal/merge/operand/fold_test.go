package operand

import (
	"bytes"
	"errors"
	"slices"
	"testing"

	"github.com/winnow/winnow/internal/base"
)

// foldDigits adds the bytes n-1 down to 0, and returns the first error.
func foldDigits(f *Fold, operator *Operator, n int) (want []byte, err error) {
	f.Reset(operator)
	for i := n - 1; i >= 0 && err == nil; i-- {
		want = slices.Insert(want, 0, byte(i))
		err = f.Add([]byte{byte(i)}, uint64(i))
	}
	return want, err
}

func TestAFoldCopiesEachByteFewTimes(t *testing.T) {
	const n = 1000
	copied := 0
	var f Fold
	want, err := foldDigits(&f, &Operator{"counting", func(dst, older, newer []byte) ([]byte, error) {
		copied += len(older) + len(newer)
		return concat(dst, older, newer)
	}}, n)
	got, finishErr := f.Finish()
	if err != nil || finishErr != nil || !bytes.Equal(got, want) || copied > 11*n {
		t.Errorf("%d bytes copied for %d: %v, %v", copied, len(got), err, finishErr)
	}
}

func TestAnOperatorMayDoAnythingWithItsSlices(t *testing.T) {
	var f Fold
	want, _ := foldDigits(&f, &Operator{"careless", func(_, older, newer []byte) ([]byte, error) {
		defer clear(newer)
		return append(older, newer...), nil
	}}, 37)
	if got, err := f.Finish(); err != nil || !bytes.Equal(got, want) {
		t.Errorf("got %v, %v", got, err)
	}
}

func TestAFailureLosesNoOperand(t *testing.T) {
	cause := errors.New("too long")
	for name, fail := range map[string]func() error{
		"error":                   func() error { return cause },
		"panic":                   func() error { panic(cause) },
		"an error of the store's": func() error { return errors.Join(cause, base.ErrNotFound, base.ErrCorrupt) },
	} {
		var f Fold
		want, err := foldDigits(&f, &Operator{name, func(dst, older, newer []byte) ([]byte, error) {
			if len(older)+len(newer) > 4 {
				clear(older)
				return nil, fail()
			}
			return concat(dst, older, newer)
		}}, 20)
		var got []byte
		for seq, value := range f.Parts() {
			if got = slices.Concat(value, got); uint64(value[len(value)-1]) != seq {
				t.Errorf("%s: the part %v has the number %d", name, value, seq)
			}
		}
		if !bytes.Equal(got, want) {
			t.Errorf("%s: the parts hold %v, want %v", name, got, want)
		}
		if !errors.Is(err, ErrMerge) || errors.Is(err, cause) == (name == "panic") || errors.Is(err, base.ErrNotFound) || errors.Is(err, base.ErrCorrupt) {
			t.Errorf("%s: %v", name, err)
		}
	}
}
