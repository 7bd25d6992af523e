package backup_test

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"testing"
	"testing/synctest"
	"time"

	"github.com/winnow/winnow"
	"github.com/winnow/winnow/backup"
	. "github.com/winnow/winnow/internal/storetest"
)

func copyObjects(t *testing.T, to, from backup.Bucket, prefix string) {
	for o, err := range from.List(t.Context(), prefix) {
		Must(t, err)
		object, err := from.Get(t.Context(), o.Name)
		Must(t, err)
		data, err := io.ReadAll(object)
		Must(t, errors.Join(err, object.Close(), to.Put(t.Context(), o.Name, io.NewSectionReader(bytes.NewReader(data), 0, o.Size))))
	}
}

// A store that is put back to an earlier state, as by a power loss, uses the same numbers for other writes.
func TestABaseDoesNotGoOnWithAnotherLineOfWrites(t *testing.T) {
	for _, lost := range []int{0, 2, 4, 6} { // none, within a segment, at its end, and within the next
		for _, key := range [][]byte{nil, EncryptionKey(1)} {
			synctest.Test(t, func(t *testing.T) {
				put := func(l *live, n int, value string) {
					for i := range n {
						Must(t, l.Put(Key(i), []byte(value)))
					}
				}
				first, spliced, streamed := newEncrypted(t, key), memBucket(), memBucket()
				put(first, 3, "shared")
				Must(t, first.Sync())
				image := ReadImage(t, first.fsys, "store")
				put(first, lost, "lost")
				Must(t, ErrorOf(backup.Create(t.Context(), first.DB, spliced)))

				second := (&live{t: t, fsys: image.Mount(t), opts: first.opts, rng: rand.New(rand.NewPCG(1, 2))}).open()
				s := startStream(t, second.DB, streamed)
				put(second, 4, "other")
				second.second(0)
				put(second, 3, "later")
				last := second.second(0)
				Must(t, s.stop())
				wantRestored(t, streamed, last, key)

				if copyObjects(t, spliced, streamed, "segments/"); lost == 0 {
					wantRestored(t, spliced, last, key)
					Must(t, backup.Verify(t.Context(), spliced))
					return
				}
				WantErr(t, ErrorOf(restoreEncrypted(t, spliced, time.Time{}, key)), winnow.ErrCorrupt)
				WantErr(t, backup.Verify(t.Context(), spliced), winnow.ErrCorrupt)
			})
		}
	}
}
