package faultfs_test

import (
	"errors"
	"syscall"
	"testing"

	"github.com/winnow/winnow/internal/vfs/faultfs"
)

const pageBytes = 4 << 10

func wantFreePages(t *testing.T, d *faultfs.Disk, want int64) {
	t.Helper()
	if free, _, err := must(d.Hold(".")).Space(); err != nil || free != want*pageBytes {
		t.Fatalf("%d bytes are free, %v, want %d pages", free, err, want)
	}
}

func TestFullDiskRefusesOnlyGrowth(t *testing.T) {
	d := faultfs.NewDisk(faultfs.Options{Reserve: true})
	d.SetCapacity(3 * pageBytes)
	durable(d, "small", "x")
	f := durable(d, "f", "abc")
	wantFreePages(t, d, 1)
	for _, err := range []error{
		errOf(f.WriteAt(make([]byte, 2*pageBytes+1), 0)), f.Reserve(2*pageBytes, 1), f.Truncate(2*pageBytes + 1),
	} {
		if !errors.Is(err, syscall.ENOSPC) || read(d, "f") != "abc" {
			t.Errorf("growing past the capacity gave %v and left %.10q", err, read(d, "f"))
		}
	}
	ok(f.Reserve(0, pageBytes+1))
	wantFreePages(t, d, 0)

	d.SetCapacity(pageBytes)
	wantFreePages(t, d, 0)
	must(f.WriteAt([]byte("x"), 2*pageBytes-1))
	must(f.WriteAt(nil, 9*pageBytes))
	ok(f.Truncate(1))

	d.SetCapacity(0)
	ok(f.Truncate(9 * pageBytes))
	if _, _, err := d.Space(); !errors.Is(err, errors.ErrUnsupported) {
		t.Errorf("without a capacity, Space gave %v", err)
	}
}

func TestFileTakesSpaceOnceAndUntilItsLastUse(t *testing.T) {
	d := faultfs.NewDisk(faultfs.Options{})
	d.SetCapacity(4 * pageBytes)
	f := durable(d, "a", "x")
	ok(d.Mkdir("d"))
	ok(d.Link("a", "d/b"))
	wantFreePages(t, d, 3)
	ok(f.Close())
	ok(d.Remove("a"))
	wantFreePages(t, d, 3)
	f = must(d.Open("d/b"))
	ok(d.Remove("d/b"))
	wantFreePages(t, d, 3)
	wantFreePages(t, d.ProcessDeath(), 4)
	m := must(f.Map(1))
	ok(f.Close())
	wantFreePages(t, d, 3)
	ok(m.Close())
	wantFreePages(t, d, 4)
}

func TestImagesKeepTheCapacityButNoLock(t *testing.T) {
	d := faultfs.NewDisk(faultfs.Options{})
	d.SetCapacity(4 * pageBytes)
	durable(d, "a", "x")
	ok(must(d.Hold(".")).Exclude())
	for _, image := range []*faultfs.Disk{d.ProcessDeath(), d.PowerLoss(1)} {
		wantFreePages(t, image, 3)
		if _, total, _ := image.Space(); total != 4*pageBytes {
			t.Errorf("the image has a capacity of %d", total)
		}
		ok(must(image.Hold(".")).Exclude())
	}
}
