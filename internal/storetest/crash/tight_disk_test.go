package crash

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"math/rand/v2"
	"syscall"
	"testing"

	"github.com/winnow/winnow"
	"github.com/winnow/winnow/internal/manifest"
	. "github.com/winnow/winnow/internal/storetest"
	"github.com/winnow/winnow/internal/vfs/faultfs"
)

const (
	tightKeys     = 60
	tightCapacity = 8 << 20

	tallyRefused  = "writes were refused"
	tallyKeptLogs = "recoveries had no room for tables"
)

// A tightRun is a store on a disk that somebody else keeps filling and freeing.
type tightRun struct {
	ledger
	t     *testing.T
	rng   *rand.Rand
	sync  bool
	disk  *faultfs.Disk
	db    *winnow.DB
	tally simTally

	snapshot *winnow.Snapshot
	seen     Model // by the snapshot
}

func (r *tightRun) open(disk *faultfs.Disk) {
	r.disk = disk
	db, err := TryOpen("store", &winnow.Options{MemoryBudget: 256 << 10, MemtableSize: 16 << 10, Sync: r.sync}, OnFS(disk), Stepped, ManifestRoom(500), MinBlobSize(700))
	Must(r.t, err)
	r.db, r.snapshot = db, nil
}

// leave has a file beside the store take all but so many of the disk's free bytes.
func (r *tightRun) leave(disk *faultfs.Disk, bytes int64) {
	if err := disk.Remove("ballast"); !errors.Is(err, fs.ErrNotExist) {
		Must(r.t, err)
	}
	free, _, err := disk.Space()
	Must(r.t, err)
	file, err := disk.Create("ballast")
	Must(r.t, err)
	Must(r.t, errors.Join(file.Truncate(max(free-bytes, 0)), file.Close()))
}

func (r *tightRun) littleRoom() int64 { return int64(r.rng.IntN(3)) * r.rng.Int64N(40) << 12 }

// tolerate reports whether a call succeeded. It may only fail for want of room.
func (r *tightRun) tolerate(err error) bool {
	if err != nil {
		WantErr(r.t, err, syscall.ENOSPC)
		r.tally[tallyRefused]++
	}
	return err == nil
}

func (r *tightRun) write() {
	at := r.rng.IntN(tightKeys)
	op := winnow.Op{Kind: winnow.OpPut, Key: Key(at), Value: make([]byte, 1+r.rng.IntN(1500))}
	for i := range op.Value {
		op.Value[i] = byte(r.rng.Uint32())
	}
	apply := func() error { return Perform(r.db, op) }
	durable := r.sync
	switch r.rng.IntN(16) {
	case 0, 1, 2, 3:
		op = winnow.Op{Kind: winnow.OpDelete, Key: op.Key}
	case 4:
		op = winnow.Op{Kind: winnow.OpDeleteRange, Range: winnow.Range{Start: op.Key, End: Key(at + 8)}}
	case 5:
		durable = true
		apply = func() error {
			l := r.db.NewLoader()
			defer l.Close()
			return errors.Join(l.Put(op.Key, op.Value), l.Commit(context.Background()))
		}
	}
	if acknowledge := r.propose([]winnow.Op{op}, Epoch); r.tolerate(apply()) {
		if acknowledge(); durable {
			r.synced()
		}
	}
}

// wantAllowed checks what a crash has left, and returns it.
func (r *tightRun) wantAllowed(db *winnow.DB, kind crashKind) []winnow.Entry {
	got, err := ScanAll(db.Scan(winnow.Range{}))
	Must(r.t, err)
	Must(r.t, ErrorOf(r.judge(got, kind, Epoch)))
	return got
}

func (r *tightRun) image() (*faultfs.Disk, crashKind) {
	r.tally[tallyCrashes]++
	if r.rng.IntN(2) == 0 {
		return r.disk.ProcessDeath(), processDeath
	}
	return r.disk.PowerLoss(r.rng.Uint64()), powerLoss
}

// crash goes on from a crash, on a disk that has lost even the reserve to others.
func (r *tightRun) crash() {
	image, kind := r.image()
	_ = r.db.Close() // its disk is left behind
	_ = image.Remove("store/" + manifest.ReserveName)
	r.leave(image, r.littleRoom())
	r.open(image)
	r.ledger = ledgerOf(r.wantAllowed(r.db, kind))
	if r.db.Stats().MemtableBytes > 0 {
		r.tally[tallyKeptLogs]++
	}
}

func (r *tightRun) step() {
	switch r.rng.IntN(32) {
	case 0:
		r.leave(r.disk, r.littleRoom())
	case 1, 2, 3:
		r.leave(r.disk, tightCapacity)
	case 4:
		r.crash()
	case 5:
		if r.tolerate(r.db.Sync()) {
			r.synced()
		}
	case 6, 7, 8:
		for Tick(r.db); Step(r.db) && r.rng.IntN(12) > 0; {
		}
	case 9:
		if r.snapshot != nil {
			got, err := ScanAll(r.snapshot.Scan(winnow.Range{}))
			Must(r.t, errors.Join(err, r.snapshot.Close()))
			WantEntries(r.t, got, r.seen.Scan(winnow.Range{}, Epoch))
		}
		r.snapshot, r.seen = r.db.NewSnapshot(), maps.Clone(r.present)
	case 10, 11, 12:
		WantWhole(r.t, r.db, r.present)
		image, kind := r.image()
		db, err := TryOpen("store", &winnow.Options{ReadOnly: true, MemoryBudget: 256 << 10}, OnFS(image), Stepped)
		Must(r.t, err)
		r.wantAllowed(db, kind)
		Must(r.t, db.Close())
	default:
		r.write()
	}
}

func TestCrashOnADiskThatOthersFillAndFree(t *testing.T) {
	total := forSeeds(t, scale(2, 6, 300), func(t *testing.T, seed uint64) simTally {
		r := &tightRun{ledger: ledgerOf(nil), t: t, rng: rand.New(rand.NewPCG(seed, 0)), sync: seed%2 == 1, tally: simTally{}}
		disk := faultfs.NewDisk(faultfs.Options{MapWritable: seed%3 == 0, Reserve: seed%3 == 1})
		disk.SetCapacity(tightCapacity)
		r.open(disk)
		defer func() { _ = r.db.Close() }() // the disk may be full
		for range 600 {
			r.step()
		}
		return r.tally
	})
	total.want(t, 2, tallyRefused, tallyKeptLogs)
}
