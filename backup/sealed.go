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
)

// An object describes itself in two lines: the SHA-256 of the second, and JSON.
const (
	layoutVersion = 1
	maxSealedSize = 256 << 20
)

// A layout begins every description.
type layout struct {
	Version int `json:"version"`
}

func (l *layout) version() int { return l.Version }

type description interface{ version() int }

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

func seal(d description) (lines []byte, sum digest, err error) {
	body, err := json.Marshal(d)
	sum = sha256.Sum256(body)
	return fmt.Appendf(nil, "%x\n%s\n", sum[:], body), sum, err
}

// unseal reads the description of the object of some name into d, and returns a reader of what follows it.
func unseal(name string, object io.Reader, d description) (rest io.Reader, sum digest, err error) {
	limited := &io.LimitedReader{R: object, N: maxSealedSize}
	r := bufio.NewReader(limited)
	var lines [2][]byte
	for i := range lines {
		if lines[i], err = r.ReadBytes('\n'); errors.Is(err, io.EOF) {
			return nil, sum, damaged(name, "%v", errShort)
		} else if err != nil {
			return nil, sum, fmt.Errorf("reading %s: %w", name, err)
		}
		lines[i] = bytes.TrimSuffix(lines[i], []byte("\n"))
	}
	if sum = sha256.Sum256(lines[1]); string(lines[0]) != hex.EncodeToString(sum[:]) {
		return nil, sum, damaged(name, "its checksum fails")
	}
	switch err := json.Unmarshal(lines[1], d); {
	case d.version() > layoutVersion:
		return nil, sum, fmt.Errorf("%w: the backup's %s has layout %d, and this library reads up to %d", winnow.ErrVersion, name, d.version(), layoutVersion)
	case err != nil:
		return nil, sum, damaged(name, "%v", err)
	}
	return io.MultiReader(io.LimitReader(r, int64(r.Buffered())), object), sum, nil
}
