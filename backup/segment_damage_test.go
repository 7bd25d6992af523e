package backup_test

import (
	"bytes"
	"errors"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/winnow/winnow"
	"github.com/winnow/winnow/backup"
	. "github.com/winnow/winnow/internal/storetest"
)

func TestDamageToAnySegmentIsFound(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l, b, _ := streamed(t, 3, 5)
		wantDamageFound(t, b, "segments/")
		l.wantCurrent(b)
	})
}

func TestAMissingSegmentIsFoundAndTheErrorSaysHowFarARestoreGoes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l, b, moments := streamed(t, 4, 5)
		Must(t, b.Delete(t.Context(), names(t, b, "segments/")[2]))
		WantErr(t, backup.Verify(t.Context(), b), winnow.ErrCorrupt)
		WantErr(t, ErrorOf(tryRestoreLive(t, b, moments[3].time)), winnow.ErrCorrupt)
		_, err := tryRestoreLive(t, b, time.Time{})
		WantErr(t, err, winnow.ErrCorrupt)
		reached, err := time.Parse(time.RFC3339, regexp.MustCompile(`\d{4}-\S+Z`).FindString(err.Error()))
		Must(t, err)
		wantMoments(t, b, moment{reached, moments[1].content})

		rebases(l)(b)
		l.wantCurrent(b)
	})
}

func TestAMissingBaseAfterAGapIsFound(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l, b, _ := streamed(t, 2, 5)
		l.load(1)
		s := startStream(t, l.DB, b)
		pass(time.Second)
		l.commit(5)
		Must(t, errors.Join(s.stop(), b.Delete(t.Context(), "bases/0000000002")))
		WantErr(t, backup.Verify(t.Context(), b), winnow.ErrCorrupt)
		WantErr(t, ErrorOf(tryRestoreLive(t, b, time.Time{})), winnow.ErrCorrupt)
	})
}

func TestAStreamDoesNotBuildOnADamagedSegment(t *testing.T) {
	for name, spoil := range map[string]func([]byte) []byte{
		"description": func(whole []byte) []byte { return whole[1:] },
		"frame":       func(whole []byte) []byte { return whole[:len(whole)-1] },
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				l, b, _ := streamed(t, 2, 5)
				last := names(t, b, "segments/")[1]
				replace(t, b, last, spoil(get(t, b, last)))
				s := startStream(t, l.DB, b)
				wantMoments(t, b, moment{content: l.second(5).content})
				Must(t, errors.Join(s.stop(), ErrorOf(backup.Prune(t.Context(), b, time.Now()))))
				l.wantCurrent(b)
			})
		})
	}
}

func TestASegmentWithAValidChecksumIsNotTrusted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		_, b, _ := streamed(t, 1, 10)
		name := names(t, b, "segments/")[0]
		parts := bytes.SplitN(get(t, b, name), []byte("\n"), 3)
		for _, c := range []struct{ pattern, with string }{
			{`"history":1`, `"history":2`},
			{`"store":"\d+`, `"store":"1`},
			{`"after":`, `"after":1`},
			{`"last":(\d)`, `"last":1$1`},
			{`"last":"(\w+)-\d+(.*)"last":\d+`, `"last":"$1-18446744073709551615$2"last":18446744073709551615`},
			{`"last":"(\w+)-\d+(.*)"last":\d+`, `"last":"$1-999$2"last":999`},
			{`"size":`, `"size":-`},
			{`"size":`, `"size":99999999999`},
			{`"frames":\[.*\]`, `"frames":[]`},
			{`"frames":\[`, `"frames":[null,`},
			{`"frames":\[(.*)\]`, `"frames":[$1,$1]`},
			{`"keyspaces":\[`, `"keyspaces":["/w==",`},
		} {
			body := regexp.MustCompile(c.pattern).ReplaceAll(parts[1], []byte(c.with))
			replace(t, b, name, slices.Concat(resealed(body), parts[2]))
			for _, err := range []error{ErrorOf(tryRestoreLive(t, b, time.Time{})), backup.Verify(t.Context(), b)} {
				if !errors.Is(err, winnow.ErrCorrupt) || !strings.Contains(err.Error(), name) {
					t.Errorf("with %s: %v", c.with, err)
				}
			}
		}
	})
}

// Whoever can write to the bucket can change what a store holds, but cannot have a restore make a broken one.
func TestForgedFramesRestoreWholeOrNotAtAll(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l, b := newLive(t, 0), memBucket()
		old := KeyspaceOf(t, l.DB, "a", winnow.Concat())
		Must(t, old.Put([]byte("k"), []byte("v")))
		s := startStream(t, l.DB, b)
		k := KeyspaceOf(t, l.DB, "b", winnow.Concat())
		Must(t, errors.Join(old.Merge([]byte("k"), []byte("w")), k.Put([]byte("k"), nil, winnow.WithTTL(time.Hour)),
			l.DeleteRange(winnow.Prefix([]byte("p"))), l.DropKeyspace("a"), k.Delete([]byte("d")), s.stop()))
		name := names(t, b, "segments/")[0]
		whole, refused, restored := get(t, b, name), 0, 0
		for range Sized(600, 120) {
			replace(t, b, name, whole)
			forged, err := backup.Forged(t.Context(), b, name, func(parts [][]byte) {
				part := parts[l.rng.IntN(len(parts))]
				part[l.rng.IntN(len(part))] = []byte{0, 1, 2, 3, 'a', 'b', 0x7F, 0xFF, byte(l.rng.Int())}[l.rng.IntN(9)]
			})
			Must(t, err)
			replace(t, b, name, forged)
			if r, err := tryRestoreLive(t, b, time.Time{}); err == nil {
				Must(t, errors.Join(r.Put(Key(1), nil), r.Compact(t.Context(), winnow.Range{}), r.Close()))
				restored++
			} else {
				WantErr(t, err, winnow.ErrCorrupt)
				refused++
			}
		}
		if least := Sized(50, 10); refused < least || restored < least {
			t.Errorf("%d were refused and %d restored", refused, restored)
		}
	})
}
