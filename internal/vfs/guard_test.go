package vfs_test

import (
	"runtime"
	"runtime/debug"
	"testing"

	"github.com/winnow/winnow/internal/vfs"
)

var sink byte

func TestGuardCatchesATruncatedMapping(t *testing.T) {
	const size = 4 * vfs.MapAlignment
	t.Run("load", func(t *testing.T) {
		x := onOS(t)
		f := x.create("a", string(make([]byte, size)))
		data := x.mapped(f.Map(size)).Bytes()
		load := func() { sink = data[size-1] }
		x.ok(vfs.Guard(load))
		x.ok(f.Truncate(1))
		x.is(vfs.Guard(load), vfs.ErrFault)
		x.is(vfs.Guard(func() { sink = string(data)[size-1] }), vfs.ErrFault)
		x.ok(vfs.Guard(func() { sink = data[0] }))
	})
	t.Run("store", func(t *testing.T) {
		x := onOS(t)
		f := x.create("a", "")
		x.reserve(f, size)
		data := x.mapped(f.MapWritable(0, size)).Bytes()
		store := func() { copy(data[size/2:], make([]byte, 100)) }
		x.ok(vfs.Guard(store))
		x.ok(f.Truncate(0))
		x.is(vfs.Guard(store), vfs.ErrFault)
	})
}

func TestGuardRestoresTheGoroutine(t *testing.T) {
	if err := vfs.Guard(func() {}); err != nil || debug.SetPanicOnFault(false) {
		t.Errorf("Guard returned %v, or left faults turning into panics", err)
	}
}

func TestGuardLetsBugsThrough(t *testing.T) {
	var empty []byte
	var null *byte
	for name, bug := range map[string]func(){
		"index out of range": func() { sink = empty[sink] },
		"nil dereference":    func() { sink = *null },
	} {
		t.Run(name, func(t *testing.T) {
			defer func() {
				if _, ok := recover().(runtime.Error); !ok {
					t.Error("the panic was swallowed")
				}
			}()
			_ = vfs.Guard(bug)
		})
	}
}
