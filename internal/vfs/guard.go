package vfs

import (
	"errors"
	"runtime/debug"
)

// ErrFault reports that mapped memory could not be accessed, because the file
// was cut short or the disk failed.
var ErrFault = errors.New("fault in a mapped file")

// Guard runs access and turns a memory fault in it into ErrFault.
func Guard(access func()) (err error) {
	was := debug.SetPanicOnFault(true)
	defer func() {
		debug.SetPanicOnFault(was)
		if r := recover(); r != nil {
			if _, fault := r.(interface{ Addr() uintptr }); !fault {
				panic(r)
			}
			err = ErrFault
		}
	}()
	access()
	return nil
}
