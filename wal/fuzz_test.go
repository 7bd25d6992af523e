package wal

import (
	"bytes"
	"errors"
	"io"
	"testing"

	"github.com/winnow/winnow/internal/base"
	"github.com/winnow/winnow/internal/crypt"
	"github.com/winnow/winnow/internal/vfs"
)

// FuzzEncryptedReader gives a record another payload with a right checksum, and writes over any part
// of the log. What is then read must be its first records.
func FuzzEncryptedReader(f *testing.F) {
	f.Add(uint8(1), []byte("short"), uint16(0), []byte{})
	f.Add(uint8(3), make([]byte, 30+crypt.TagSize), uint16(0), []byte{})
	f.Add(uint8(0), []byte{}, uint16(9), []byte{0})
	f.Add(uint8(0), []byte{}, uint16(130), []byte{1, 2, 3})
	f.Fuzz(func(t *testing.T, record uint8, stored []byte, at uint16, patch []byte) {
		l := newEncryptedLog(t, 30)
		if len(stored) > 0 {
			l.data = l.withRecord(int(record)%len(l.records), stored)
		}
		file, err := vfs.NewMem().Create("log")
		must(t, err)
		_, err = file.WriteAt(l.with(int64(at)%int64(len(l.data)), patch...), 0)
		must(t, err)
		r, err := NewReaderWith(file, "log", testKeys.Log(1))
		for i := 0; err == nil; i++ {
			var got []byte
			if got, err = r.Next(); err == nil && (i >= len(l.records) || !bytes.Equal(got, l.records[i])) {
				t.Fatalf("record %d is %q", i, got)
			}
		}
		if !errors.Is(err, io.EOF) && !errors.Is(err, base.ErrCorrupt) {
			t.Fatal(err)
		}
	})
}
