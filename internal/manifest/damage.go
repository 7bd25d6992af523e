package manifest

import (
	"errors"
	"sync/atomic"

	"github.com/winnow/winnow/internal/base"
)

// A damageMark remembers the first sign that a file is damaged.
type damageMark struct{ damage atomic.Pointer[error] }

// Damage returns the error with which the file was marked as damaged, or nil.
func (m *damageMark) Damage() error {
	if err := m.damage.Load(); err != nil {
		return *err
	}
	return nil
}

// MarkDamaged marks the file with err, unless it has a mark. A nil err clears the mark.
func (m *damageMark) MarkDamaged(err error) {
	if err == nil {
		m.damage.Store(nil)
		return
	}
	first := err // so that only an error is moved to the heap
	m.damage.CompareAndSwap(nil, &first)
}

// NoteError marks the file as damaged if err is an ErrCorrupt, and returns err.
func (m *damageMark) NoteError(err error) error {
	if errors.Is(err, base.ErrCorrupt) {
		m.MarkDamaged(err)
	}
	return err
}
