package backup

import (
	"bufio"
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"github.com/winnow/winnow"
	"github.com/winnow/winnow/internal/crypt"
)

// An object describes itself in two lines: the SHA-256 of the second, and JSON. For an encrypted
// store, the hash is followed by a space and its HMAC.
const (
	layoutVersion = 1
	maxSealedSize = 256 << 20
)

// A layout begins every description.
type layout struct {
	Version int `json:"version"`

	// These are set once it has been encoded or decoded.
	sum digest
	mac []byte // nil for a plain store
}

func (l *layout) head() *layout { return l }

type description interface{ head() *layout }

type digest [sha256.Size]byte

func (d digest) MarshalText() ([]byte, error) { return hex.AppendEncode(nil, d[:]), nil }

func (d *digest) UnmarshalText(text []byte) error {
	if len(text) != hex.EncodedLen(len(d)) {
		return hex.ErrLength
	}
	_, err := hex.Decode(d[:], text)
	return err
}

func damaged(name, format string, args ...any) error {
	return fmt.Errorf("%w in the backup's %s: %s", winnow.ErrCorrupt, name, fmt.Sprintf(format, args...))
}

func seal(d description, keys *crypt.Keyring) (lines []byte, err error) {
	body, err := json.Marshal(d)
	l := d.head()
	l.sum = sha256.Sum256(body)
	if lines = hex.AppendEncode(nil, l.sum[:]); keys != nil {
		l.mac = keys.Bucket().Sum(l.sum[:])
		lines = hex.AppendEncode(append(lines, ' '), l.mac)
	}
	return fmt.Appendf(lines, "\n%s\n", body), err
}

// unseal reads the description of the object of some name into d, and returns a reader of what follows it.
func unseal(name string, object io.Reader, d description) (rest io.Reader, err error) {
	limited := &io.LimitedReader{R: object, N: maxSealedSize}
	r := bufio.NewReader(limited)
	var lines [2][]byte
	for i := range lines {
		if lines[i], err = r.ReadBytes('\n'); errors.Is(err, io.EOF) {
			return nil, damaged(name, "%v", errShort)
		} else if err != nil {
			return nil, fmt.Errorf("reading %s: %w", name, err)
		}
		lines[i] = bytes.TrimSuffix(lines[i], []byte("\n"))
	}
	l := d.head()
	sum, mac, signed := bytes.Cut(lines[0], []byte(" "))
	if l.sum = sha256.Sum256(lines[1]); signed {
		l.mac, err = hex.AppendDecode([]byte{}, mac)
	}
	if err != nil || string(sum) != hex.EncodeToString(l.sum[:]) {
		return nil, damaged(name, "its checksum fails")
	}
	switch err := json.Unmarshal(lines[1], d); {
	case l.Version > layoutVersion:
		return nil, fmt.Errorf("%w: the backup's %s has layout %d, and this library reads up to %d", winnow.ErrVersion, name, l.Version, layoutVersion)
	case err != nil:
		return nil, damaged(name, "%v", err)
	}
	return io.MultiReader(io.LimitReader(r, int64(r.Buffered())), object), nil
}
