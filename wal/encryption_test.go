package wal

import (
	"bytes"
	"errors"
	"io"
	"slices"
	"testing"

	"github.com/winnow/winnow/internal/base"
	"github.com/winnow/winnow/internal/crypt"
	"github.com/winnow/winnow/internal/vfs"
)

// An encryptedLog has records of one length, each with a marker after it but the last.
type encryptedLog struct {
	header
	data    []byte
	offsets []int64
	records [][]byte
}

var testKeys = func() *crypt.Keyring {
	key, _ := crypt.NewKey(bytes.Repeat([]byte{1}, crypt.KeySize))
	return crypt.NewKeyring(key)
}()

func newEncryptedLog(t *testing.T, length int) encryptedLog {
	fsys := vfs.NewMem()
	w, err := Create(fsys, "log", Options{Format: base.Format2, Secret: testKeys.Log(1)})
	if err != nil {
		t.Fatal(err)
	}
	l := encryptedLog{header: w.header}
	for i := range 4 {
		err = errors.Join(err, w.Sync())
		record := bytes.Repeat([]byte{byte(i)}, length)
		l.offsets, l.records = append(l.offsets, w.out.end), append(l.records, record)
		_, appendErr := w.AppendParts(record[:i%2], record[i%2:])
		err = errors.Join(err, appendErr)
	}
	l.data = make([]byte, w.out.end)
	if _, readErr := w.out.file.ReadAt(l.data, 0); errors.Join(err, readErr) != nil {
		t.Fatal(err, readErr)
	}
	return l
}

// stored returns the encrypted payload of a short record.
func (l encryptedLog) stored(i int) []byte {
	return bytes.Clone(l.data[l.offsets[i]+5:][:len(l.records[i])+1+crypt.TagSize])
}

// with returns the log's bytes with others at an offset.
func (l encryptedLog) with(at int64, b ...byte) []byte {
	data := bytes.Clone(l.data)
	copy(data[at:], b)
	return data
}

// withRecord gives record i another payload, and the checksum of that.
func (l encryptedLog) withRecord(i int, stored []byte) []byte {
	return l.with(l.offsets[i], append(l.appendFraming(nil, l.offsets[i], nil, stored), stored...)...)
}

// want reads data, and expects the first n records and then an error.
func (l encryptedLog) want(t *testing.T, what string, data []byte, secret *crypt.Secret, n int, want error) *Reader {
	t.Helper()
	file, _ := vfs.NewMem().Create("log")
	_, _ = file.WriteAt(data, 0)
	var got [][]byte
	r, err := NewReaderWith(file, "log", secret)
	for err == nil {
		var record []byte
		if record, err = r.Next(); err == nil {
			got = append(got, bytes.Clone(record))
		}
	}
	if r != nil && errors.Is(err, want) {
		_, err = r.Next() // a second call must not pass over the damage
	}
	if !errors.Is(err, want) || !slices.EqualFunc(got, l.records[:n], bytes.Equal) {
		t.Fatalf("%s: %d records and %v, want %d and %v", what, len(got), err, n, want)
	}
	return r
}

func TestAnEncryptedLogOpensOnlyWithItsSecret(t *testing.T) {
	for _, length := range []int{1, 20, 95, 96, 127, 128, longRecord, 2 * readChunk} {
		l := newEncryptedLog(t, length)
		l.want(t, "its own", l.data, testKeys.Log(1), 4, io.EOF)
		l.want(t, "another number", l.data, testKeys.Log(2), 0, base.ErrCorrupt)
		l.want(t, "a checkpoint's", l.data, testKeys.ForCopy().Log(1), 0, base.ErrCorrupt)
		l.want(t, "none", l.data, nil, 0, crypt.ErrKey)
	}
}

func TestAnEncryptedLogTellsATornTailFromDamage(t *testing.T) {
	l := newEncryptedLog(t, 20)
	for at := range int64(len(l.data)) {
		whole := 0
		for whole < 4 && l.offsets[whole]+5+20+1+crypt.TagSize <= at {
			whole++
		}
		l.want(t, "cut", l.data[:at], testKeys.Log(1), whole, io.EOF)
		want := base.ErrCorrupt
		if at >= l.offsets[3]-markerSize { // no marker follows
			want = io.EOF
		}
		l.want(t, "flipped", l.with(at, l.data[at]^1), testKeys.Log(1), whole, want)
	}
}

func TestAMendedChecksumDoesNotPassInAnEncryptedLog(t *testing.T) {
	l, other, secret := newEncryptedLog(t, 20), newEncryptedLog(t, 20), testKeys.Log(1)
	l.want(t, "unchanged", l.withRecord(1, l.stored(1)), secret, 4, io.EOF)
	for i := range 4 {
		for at := range l.stored(i) {
			changed := l.stored(i)
			changed[at] ^= 1
			l.want(t, "changed", l.withRecord(i, changed), secret, i, base.ErrCorrupt)
		}
		l.want(t, "moved", l.withRecord(i, l.stored((i+1)%4)), secret, i, base.ErrCorrupt)
		l.want(t, "another log's", l.withRecord(i, other.stored(i)), secret, i, base.ErrCorrupt)

		forger := l.header
		forger.key = other.key
		l.want(t, "hidden by a marker", l.with(l.offsets[i], forger.appendMarker(nil, l.offsets[i], 0)...), secret, i, base.ErrCorrupt)
	}
	for at := len(Magic) + 4; at < encryptedHeaderSize-4; at++ {
		if at >= headerSize-4 && at < headerSize {
			continue // it is mended below
		}
		data := l.with(int64(at), l.data[at]^2)
		for _, end := range []int{headerSize - 4, encryptedHeaderSize - 4} {
			le.PutUint32(data[end:], base.Checksum(0, data[:end]))
		}
		l.want(t, "header", data, secret, 0, base.ErrCorrupt)
	}
	r := l.want(t, "moved", l.withRecord(1, l.stored(0)), secret, 1, base.ErrCorrupt)
	err := r.Skip()
	if next, nextErr := r.Next(); !bytes.Equal(next, l.records[2]) {
		t.Errorf("after the damage: %q, %v, %v", next, err, nextErr)
	}
}
