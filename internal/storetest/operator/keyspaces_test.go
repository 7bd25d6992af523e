package operator

import (
	"errors"
	"fmt"
	"testing"

	"github.com/winnow/winnow"
	. "github.com/winnow/winnow/internal/storetest"
	"github.com/winnow/winnow/internal/vfs/faultfs"
)

func TestTheReserveHoldsATableForEachKeyspace(t *testing.T) {
	SkipUnderRace(t)
	disk := faultfs.NewDisk(faultfs.Options{})
	disk.SetCapacity(8 << 20)
	db := OpenStore(t, "store", &winnow.Options{MemoryBudget: 8 << 20}, OnFS(disk), Stepped)
	for i := range 500 {
		Must(t, KeyspaceOf(t, db, fmt.Sprint(i), nil).Put(nil, nil))
	}
	free, _, err := disk.Space()
	Must(t, err)
	ballast, err := disk.Create("ballast")
	Must(t, err)
	Must(t, errors.Join(ballast.Truncate(free), ballast.Close()))
	Must(t, errors.Join(db.Flush(), db.DropKeyspace("0"), db.WaitForCompaction(t.Context())))
}
