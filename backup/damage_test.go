package backup_test

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/winnow/winnow"
	"github.com/winnow/winnow/backup"
	. "github.com/winnow/winnow/internal/storetest"
)

// wantDamageFound spoils each object under prefix in several ways. Verify must name it, and a restore must fail.
func wantDamageFound(t *testing.T, b backup.Bucket, prefix string) {
	t.Helper()
	all := names(t, b, prefix)
	for i, name := range all {
		whole := get(t, b, name)
		spoiled := [][]byte{nil, whole[:len(whole)-1], make([]byte, len(whole))}
		for _, at := range []int{0, 20, len(whole) / 2, len(whole) - 1} {
			flipped := slices.Clone(whole)
			flipped[at] ^= 1
			spoiled = append(spoiled, flipped)
		}
		if other := get(t, b, all[(i+1)%len(all)]); !bytes.Equal(other, whole) {
			spoiled = append(spoiled, other)
		}
		for _, data := range spoiled {
			replace(t, b, name, data)
			WantErr(t, ErrorOf(restore(t, b, time.Time{})), winnow.ErrCorrupt)
			if err := backup.Verify(t.Context(), b); !errors.Is(err, winnow.ErrCorrupt) || !strings.Contains(err.Error(), name) {
				t.Fatalf("after damage to %s: %v", name, err)
			}
		}
		replace(t, b, name, whole)
	}
	if len(all) == 0 {
		t.Fatalf("nothing is under %s", prefix)
	}
}

func TestDamageToAnyObjectIsFound(t *testing.T) {
	s, b := newSource(t), memBucket()
	s.backUp(b)
	wantDamageFound(t, b, "bases/")
	wantDamageFound(t, b, "objects/")
	wantLatest(t, b, s.model)
}

func TestTheNextBackupReplacesALostObject(t *testing.T) {
	s, b := newSource(t), memBucket()
	s.backUp(b)
	for _, name := range names(t, b, "objects/") {
		b := clone(t, b)
		Must(t, b.Delete(t.Context(), name))
		WantErr(t, backup.Verify(t.Context(), b), winnow.ErrCorrupt)
		Must(t, errors.Join(ErrorOf(backup.Create(t.Context(), s.DB, b)), ErrorOf(backup.Prune(t.Context(), b, s.clock.Now()))))
		wantLatest(t, b, s.model)
	}
}

func TestPruneRefusesToGuessWhatADamagedBackupNeeds(t *testing.T) {
	s, b := newSource(t), memBucket()
	first := s.backUp(b)
	s.backUp(b)
	s.backUp(b)
	replace(t, b, "bases/0000000002", []byte("damaged"))
	before := names(t, b, everything...)
	WantErr(t, ErrorOf(backup.Prune(t.Context(), b, first.time)), winnow.ErrCorrupt)
	if after := names(t, b, everything...); !slices.Equal(before, after) {
		t.Errorf("%q became %q", before, after)
	}
	Must(t, ErrorOf(backup.Prune(t.Context(), b, s.clock.Now())))
	wantLatest(t, b, s.model)
}

func TestPruneLeavesOtherFilesAlone(t *testing.T) {
	s, b := newSource(t), memBucket()
	s.backUp(b)
	foreign := []string{"bases/0000000001.bak", "bases/1", "objects/0000000001-notes", "objects/readme.txt", "segments/0000000001"}
	for _, name := range foreign {
		replace(t, b, name, []byte("mine"))
	}
	s.backUp(b)
	Must(t, ErrorOf(backup.Prune(t.Context(), b, s.clock.Now())))
	wantLatest(t, b, s.model)
	for _, name := range foreign {
		get(t, b, name)
	}
}

// resealed gives a changed record the checksum that it needs.
func resealed(body []byte) []byte { return fmt.Appendf(nil, "%x\n%s\n", sha256.Sum256(body), body) }

func TestARecordWithAValidChecksumIsNotTrusted(t *testing.T) {
	s, b := newSource(t), memBucket()
	s.backUp(b)
	body := bytes.Split(get(t, b, "bases/0000000001"), []byte("\n"))[1]
	for _, c := range []struct {
		pattern, with string
		want          error
	}{
		{`"name":"`, `"name":"../`, winnow.ErrCorrupt},
		{`"name":"[^"]*"`, `"name":"/outside"`, winnow.ErrCorrupt},
		{`"name":"[^"]*"`, `"name":"MANIFEST"`, winnow.ErrCorrupt},
		{`"sha256":"...`, `"sha256":"../`, winnow.ErrCorrupt},
		{`"size":`, `"size":-`, winnow.ErrCorrupt},
		{`"files":\[{[^}]*},`, `"files":[`, winnow.ErrCorrupt},
		{`"files":\[({[^}]*},)`, `"files":[$1$1`, winnow.ErrCorrupt},
		{`"manifest":"[^"]*"`, `"manifest":""`, winnow.ErrCorrupt},
		{`"number":1`, `"number":2`, winnow.ErrCorrupt},
		{`"version":1`, `"version":2`, winnow.ErrVersion},
	} {
		replace(t, b, "bases/0000000001", resealed(regexp.MustCompile(c.pattern).ReplaceAll(body, []byte(c.with))))
		WantErr(t, ErrorOf(restore(t, b, time.Time{})), c.want)
		WantErr(t, backup.Verify(t.Context(), b), c.want)
	}
}
