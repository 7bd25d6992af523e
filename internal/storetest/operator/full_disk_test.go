package operator

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/winnow/winnow"
	. "github.com/winnow/winnow/internal/storetest"
	"github.com/winnow/winnow/internal/vfs"
	"github.com/winnow/winnow/internal/vfs/faultfs"
)

// A volume is a store on a small disk, and what it should hold.
type volume struct {
	t         *testing.T
	disk      *faultfs.Disk
	opts      *winnow.Options
	tweaks    []Tweak
	db        *winnow.DB
	valueSize int
	random    *rand.ChaCha8
	want      Model
	puts      int
}

func (v *volume) open() { v.db = OpenStore(v.t, "store", v.opts, append(v.tweaks, OnFS(v.disk))...) }

func (v *volume) put() error {
	e := winnow.Entry{Key: Key(v.puts * 7919 % 1_000_003), Value: make([]byte, v.valueSize)}
	_, _ = v.random.Read(e.Value)
	err := v.db.Put(e.Key, e.Value)
	if err == nil {
		v.want[string(e.Key)] = e
		v.puts++
	}
	return err
}

// fill returns how many puts it took to fill the disk.
func (v *volume) fill() int {
	before := v.puts
	for refused := 0; refused < 3; {
		if err := v.put(); err != nil {
			WantErr(v.t, err, syscall.ENOSPC)
			refused++
		}
	}
	WantErr(v.t, v.db.Health(), syscall.ENOSPC)
	return v.puts - before
}

// fillRest has somebody else take every free byte.
func (v *volume) fillRest() {
	free, _, err := v.disk.Space()
	Must(v.t, err)
	file, err := v.disk.Create(fmt.Sprint("ballast", v.puts))
	Must(v.t, err)
	Must(v.t, errors.Join(file.Truncate(free), file.Close()))
}

var waysToDelete = map[string]func(v *volume){
	"a range": func(v *volume) {
		half := winnow.Range{End: Key(500_000)}
		Must(v.t, v.db.DeleteRange(half))
		v.want.Apply(winnow.Op{Kind: winnow.OpDeleteRange, Range: half}, Epoch)
	},
	"every other key": func(v *volume) {
		for i, e := range v.want.Scan(winnow.Range{}, Epoch) {
			if i%2 == 0 {
				Must(v.t, v.db.Delete(e.Key))
				delete(v.want, string(e.Key))
			}
		}
	},
}

var waysToRestart = map[string]func(v *volume){
	"open":   func(*volume) {},
	"closed": func(v *volume) { Must(v.t, v.db.Close()); v.open() },
	"killed": func(v *volume) {
		image := v.disk.ProcessDeath()
		Must(v.t, v.db.Close())
		v.disk = image
		v.open()
	},
}

func TestDeletingIsAWayOutOfAFullDisk(t *testing.T) {
	const capacity = 12 << 20
	round := 0
	for _, restart := range []string{"open", "closed", "killed"} {
		for _, deletion := range []string{"a range", "every other key"} {
			for _, budget := range []int64{2 << 20, 256 << 20} {
				round++
				if round%Sized(1, 5) != 0 {
					continue
				}
				v := &volume{
					disk: faultfs.NewDisk(faultfs.Options{Reserve: round%3 > 0}), opts: &winnow.Options{MemoryBudget: budget, Sync: round%4 < 2},
					valueSize: []int{1000, 20_000, 300}[round%3], random: rand.NewChaCha8([32]byte{byte(round)}), want: Model{},
				}
				if round%5 > 0 {
					v.tweaks = []Tweak{Stepped}
				}
				t.Run(fmt.Sprintf("%s/%s/%d MiB", restart, deletion, budget>>20), func(t *testing.T) {
					t.Parallel()
					v.t = t
					v.disk.SetCapacity(capacity)
					v.open()
					first := v.fill()
					v.fillRest()
					waysToRestart[restart](v)
					WantWhole(t, v.db, v.want)
					waysToDelete[deletion](v)
					second := v.fill()
					t.Logf("the store took %d%% of the disk, and then %d%% of that again", 100*first*v.valueSize/capacity, 100*second/first)
					if first*v.valueSize < capacity/2 || second < first/4 {
						t.Error("that is too little")
					}
					waysToRestart["killed"](v)
					WantWhole(t, v.db, v.want)
				})
			}
		}
	}
}

func TestWritersDoNotTakeTheRoomThatAFlushHasBorrowed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const capacity = 12 << 20
		disk := faultfs.NewDisk(faultfs.Options{Reserve: true})
		disk.SetCapacity(capacity)
		slowTables := faultfs.Inject(disk, func(op faultfs.Op) error {
			if faultfs.On("*.sst", faultfs.OpCreate)(op) {
				time.Sleep(time.Second)
			}
			return nil
		})
		db := OpenStore(t, "store", nil, OnFS(slowTables))
		Together(t, 4, func(id int) error {
			random, value := rand.NewChaCha8([32]byte{byte(id)}), make([]byte, 2000)
			for i := id; ; i += 4 {
				time.Sleep(time.Millisecond)
				if _, _ = random.Read(value); db.Put(Key(i), value) != nil {
					return nil
				}
			}
		})
		Must(t, db.Flush())
		if _, stored := FileSizes(t, disk, "*.sst"); stored < capacity/2 {
			t.Errorf("the tables take %d bytes", stored)
		}
	})
}

// A store that has no reserve, as the first release leaves one, has to do with what others free.
func TestStoreOpensOnADiskTooFullToFlushItsLog(t *testing.T) {
	for _, free := range []int64{0, 256 << 10} {
		v := &volume{
			t: t, disk: faultfs.NewDisk(faultfs.Options{Reserve: true}), tweaks: []Tweak{Stepped},
			valueSize: 1000, random: rand.NewChaCha8([32]byte{}), want: Model{},
		}
		v.open()
		for range 3000 {
			Must(t, v.put())
		}
		image := v.disk.ProcessDeath()
		Must(t, v.db.Close())
		v.disk = image
		_, used := FileSizes(t, vfs.FS(v.disk), "*")
		v.disk.SetCapacity(used + 4096 + free)
		v.open()
		WantWhole(t, v.db, v.want)
		for seed := range uint64(3) { // what it shows is durable
			WantWhole(t, OpenStore(t, "store", &winnow.Options{ReadOnly: true}, OnFS(v.disk.PowerLoss(seed))), v.want)
		}
		WantErr(t, v.put(), syscall.ENOSPC)
		if free > 0 {
			Must(t, v.db.DeleteRange(winnow.Range{}))
			clear(v.want)
			for range 100 {
				Must(t, v.put())
			}
		}
		waysToRestart["closed"](v)
		WantWhole(t, v.db, v.want)
	}
}

// loseConflict makes a commit fail just after it has started a new log and memtable.
func (v *volume) loseConflict() {
	txn := v.db.Begin()
	Must(v.t, errors.Join(ErrorOf(txn.Has(Key(-1))), txn.Delete(Key(-1)), v.db.Delete(Key(-1)), v.db.Flush()))
	WantErr(v.t, txn.Commit(), winnow.ErrConflict)
}

func TestPutsAfterAConflictLeaveRoomForTheirFlush(t *testing.T) {
	v := &volume{
		t: t, disk: faultfs.NewDisk(faultfs.Options{}), tweaks: []Tweak{Stepped},
		valueSize: 1000, random: rand.NewChaCha8([32]byte{}), want: Model{},
	}
	v.disk.SetCapacity(12 << 20)
	v.open()
	for range 3500 {
		Must(t, v.put())
	}
	v.loseConflict()
	free, _, err := v.disk.Space()
	Must(t, err)
	v.disk.SetCapacity(12<<20 - free + 3<<20)
	v.fill()
	Must(t, v.db.Flush())
	WantWhole(t, v.db, v.want)
}

// A log that says where it starts, and has no write, must be gone before a load takes later numbers.
func TestLoadFollowsALogWithoutWritesThatAFullDiskKept(t *testing.T) {
	v := &volume{
		t: t, disk: faultfs.NewDisk(faultfs.Options{}), tweaks: []Tweak{Stepped},
		valueSize: 1000, random: rand.NewChaCha8([32]byte{}), want: Model{},
	}
	v.open()
	v.loseConflict()
	image := v.disk.ProcessDeath()
	Must(t, v.db.Close())
	v.disk = image
	v.disk.SetCapacity(12 << 20)
	v.fillRest()
	v.open()

	v.disk.SetCapacity(0)
	l := v.db.NewLoader()
	Must(t, errors.Join(l.Put(Key(-2), nil), l.Commit(t.Context()), v.put(), v.db.Sync()))
	v.want[string(Key(-2))] = winnow.Entry{Key: Key(-2)}
	waysToRestart["killed"](v)
	WantWhole(t, v.db, v.want)
}
