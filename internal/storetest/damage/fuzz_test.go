package damage

import (
	"bytes"
	"encoding/binary"
	"errors"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/klauspost/compress/s2"

	"github.com/winnow/winnow"
	"github.com/winnow/winnow/internal/base"
	. "github.com/winnow/winnow/internal/storetest"
	"github.com/winnow/winnow/internal/vfs"
)

// FuzzRestore changes a frame of a backup with keyspaces and operands, behind its checksum. The restore
// is refused as damage, or gives a sound store.
func FuzzRestore(f *testing.F) {
	const header, mode = 12, 4 // each part has a checksum of 4 bytes after it
	db, rng := MemStore(f, &winnow.Options{MemoryBudget: 1 << 20}, Stepped), rand.New(rand.NewPCG(1, 1))
	for range 12 {
		Must(f, RandomCommit(db, rng))
	}
	stream := BackupOf(f, db)
	var frames [][]byte
	for rest := stream[header+mode+8:]; binary.LittleEndian.Uint32(rest) > 0; {
		length := binary.LittleEndian.Uint32(rest)
		content, err := s2.Decode(nil, rest[8:][:length])
		Must(f, err)
		for at := range uint16(4) {
			f.Add(uint8(len(frames)), at, []byte{1})
		}
		frames, rest = append(frames, content), rest[length+12:]
	}
	f.Add(uint8(0), uint16(0), []byte{})
	f.Fuzz(func(t *testing.T, frame uint8, at uint16, patch []byte) {
		forged := slices.Clone(stream[:header+mode+8])
		add := func(part []byte) {
			sum := base.Checksum(binary.LittleEndian.Uint32(forged[len(forged)-4:]), part)
			forged = binary.LittleEndian.AppendUint32(append(forged, part...), sum)
		}
		for i, content := range append(frames, nil) {
			if content = slices.Clone(content); i == int(frame)%len(frames) {
				copy(content[int(at)%len(content):], patch)
			}
			if content != nil {
				content = s2.Encode(nil, content)
			}
			add(binary.LittleEndian.AppendUint32(nil, uint32(len(content))))
			add(content)
		}
		fsys := vfs.NewMem()
		if err := RestoreOn(t.Context(), fsys, "store", Tiny(), bytes.NewReader(forged)); len(patch) == 0 || !errors.Is(err, winnow.ErrCorrupt) {
			Must(t, err)
			Must(t, OpenStore(t, "store", Tiny(), OnFS(fsys), Stepped).Check(t.Context()))
		}
	})
}
