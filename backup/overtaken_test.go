package backup_test

import (
	"strings"
	"sync/atomic"
	"testing"

	"github.com/winnow/winnow/backup"
	. "github.com/winnow/winnow/internal/storetest"
	"github.com/winnow/winnow/internal/vfs"
	"github.com/winnow/winnow/internal/vfs/faultfs"
)

func TestABackupStartsAgainWhenAPruneTakesTheFileThatItIsWriting(t *testing.T) {
	for _, prefix := range []string{"objects", "bases"} {
		s, fsys := newSource(t), vfs.NewMem()
		other := backup.DirOn(fsys, "bucket")
		var overtaken atomic.Bool
		slow := backup.DirOn(faultfs.Inject(fsys, func(op faultfs.Op) error {
			if op.Kind != faultfs.OpLink || !strings.Contains(op.Name, prefix) || overtaken.Swap(true) {
				return nil
			}
			s.backUp(other)
			return ErrorOf(backup.Prune(t.Context(), other, s.backUp(other).time))
		}), "bucket")
		if s.backUp(slow); !overtaken.Load() {
			t.Errorf("nothing was put in %s", prefix)
		}
		wantLatest(t, other, s.model)
	}
}
