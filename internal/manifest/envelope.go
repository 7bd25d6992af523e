package manifest

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"io/fs"
	"path/filepath"

	"github.com/winnow/winnow/internal/base"
	"github.com/winnow/winnow/internal/crypt"
	"github.com/winnow/winnow/internal/vfs"
	"github.com/winnow/winnow/wal"
)

// The envelope of an encrypted store is in the header of its manifest. There is a spare, since without
// one a damaged manifest would cost every file:
//
//	magic (8) | envelope | checksum (4)
const (
	spareMagic = "winnowEN"
	spareSize  = len(spareMagic) + len(crypt.Envelope{}) + 4
)

// Unlock returns the keys of the store in dir, which are nil for a plain one, or else an ErrKey.
func Unlock(fsys vfs.FS, dir string, key *crypt.Key) (*crypt.Keyring, error) {
	envelope, err := readEnvelope(fsys, dir)
	if err != nil {
		return nil, err
	}
	return crypt.OpenKeyring(dir, envelope, key)
}

// UnlockDamaged is Unlock for a store whose manifest may be damaged or missing.
func UnlockDamaged(fsys vfs.FS, dir string, key *crypt.Key) (*crypt.Keyring, error) {
	if key == nil {
		return nil, nil // any encrypted file then gives ErrKey
	}
	var keys *crypt.Keyring
	envelope, err := readEnvelope(fsys, dir)
	if err == nil {
		if keys, err = crypt.OpenKeyring(dir, envelope, key); err == nil || envelope == nil {
			return keys, err
		}
	}
	spare, spareErr := readSpare(fsys, dir)
	switch {
	case spareErr == nil:
		return crypt.OpenKeyring(dir, spare, key)
	case errors.Is(err, crypt.ErrKey):
		return nil, err
	}
	return nil, errors.Join(err, spareErr)
}

func openNamed(fsys vfs.FS, path string) (vfs.File, error) {
	file, err := fsys.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, base.Corrupt(path, 0, "the file is missing")
	}
	return file, err
}

func readEnvelope(fsys vfs.FS, dir string) (*crypt.Envelope, error) {
	path := filepath.Join(dir, FileName)
	file, err := openNamed(fsys, path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return wal.ReadEnvelope(file, path)
}

func encodeSpare(envelope *crypt.Envelope) []byte {
	b := append([]byte(spareMagic), envelope[:]...)
	return binary.LittleEndian.AppendUint32(b, base.Checksum(0, b))
}

func readSpare(fsys vfs.FS, dir string) (*crypt.Envelope, error) {
	path := filepath.Join(dir, EnvelopeName)
	file, err := openNamed(fsys, path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	b := make([]byte, spareSize+1)
	n, err := file.ReadAt(b, 0)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	envelope := (*crypt.Envelope)(b[len(spareMagic):])
	if !bytes.Equal(b[:n], encodeSpare(envelope)) {
		return nil, base.Corrupt(path, 0, "it fails its checksum")
	}
	return envelope, nil
}

// WriteSpare makes the spare that of keys, unless it is already or they are nil.
func WriteSpare(fsys vfs.FS, dir string, keys *crypt.Keyring) error {
	if keys == nil {
		return nil
	}
	if spare, err := readSpare(fsys, dir); err == nil && *spare == *keys.Envelope() {
		return nil
	}
	path := filepath.Join(dir, EnvelopeName)
	if err := fsys.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	err := vfs.WriteSynced(fsys, path, func(w io.Writer) error {
		_, err := w.Write(encodeSpare(keys.Envelope()))
		return err
	})
	if err != nil {
		_ = fsys.Remove(path) // it may be readable, and yet not on the disk
		return err
	}
	return fsys.SyncDir(dir)
}

// RemoveSpare removes the spare for good.
func RemoveSpare(fsys vfs.FS, dir string) error {
	if err := fsys.Remove(filepath.Join(dir, EnvelopeName)); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return fsys.SyncDir(dir)
}
