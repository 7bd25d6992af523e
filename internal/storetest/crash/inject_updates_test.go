package crash

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"runtime"
	"strconv"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/winnow/winnow"
	. "github.com/winnow/winnow/internal/storetest"
	"github.com/winnow/winnow/internal/vfs/faultfs"
)

var counterKey = []byte("counter")

func readCounter(r Readable) (int, error) {
	value, err := r.Get(counterKey)
	if errors.Is(err, winnow.ErrNotFound) {
		return 0, nil
	} else if err != nil {
		return 0, err
	}
	return strconv.Atoi(string(value))
}

// takeTicket raises the counter, and moves the one key of a queue on with it.
func takeTicket(txn *winnow.Txn) (int, error) {
	n, err := readCounter(txn)
	if err != nil {
		return 0, err
	}
	queue, err := ScanAll(txn.Scan(winnow.Prefix([]byte("key"))))
	if err != nil {
		return 0, err
	}
	if n > 0 && (len(queue) != 1 || string(queue[0].Key) != string(Key(n))) {
		return 0, fmt.Errorf("the counter is %d, and the queue has %d keys", n, len(queue))
	}
	return n + 1, errors.Join(txn.Delete(Key(n)), txn.Put(Key(n+1), nil), txn.Put(counterKey, fmt.Append(nil, n+1)))
}

// Updates of one key build on each other before they are durable, while syncs fail.
func TestInjectUnderUpdatesThatShareSyncs(t *testing.T) {
	const writers, tickets = 6, 40
	total := forSeeds(t, scale(2, 6, 300), func(t *testing.T, seed uint64) simTally {
		disk := faultfs.NewDisk(faultfs.Options{Reserve: seed%2 == 0})
		fsys := faultfs.Inject(disk, nil)
		opts := Tiny()
		opts.Sync = true
		db := OpenStore(t, "store", opts, OnFS(fsys))
		var mu sync.Mutex
		dice := rand.New(rand.NewPCG(seed, 0))
		fsys.SetHook(func(op faultfs.Op) error {
			runtime.Gosched()
			mu.Lock()
			defer mu.Unlock()
			if op.Kind.Mutates() && dice.IntN(30) == 0 {
				return syscall.EIO
			}
			return nil
		})
		var taken [writers*tickets + 1]atomic.Bool
		Together(t, writers, func(int) error {
			for got := 0; got < tickets; {
				var n int
				err := db.Update(context.Background(), func(txn *winnow.Txn) (err error) {
					n, err = takeTicket(txn)
					return err
				})
				switch {
				case errors.Is(err, syscall.EIO):
					continue
				case err != nil:
					return err
				case n >= len(taken) || taken[n].Swap(true):
					return fmt.Errorf("ticket %d was given out twice, or after one that was skipped", n)
				}
				got++
			}
			return nil
		})
		fsys.SetHook(nil)
		wantRecovered(t, disk.PowerLoss(seed), []winnow.Entry{
			{Key: counterKey, Value: fmt.Append(nil, writers*tickets)}, {Key: Key(writers * tickets)},
		})
		return simTally{tallyFailedOps: int(fsys.Stats().Failed)}
	})
	total.want(t, 4, tallyFailedOps)
}
