package model

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/anishathalye/porcupine"

	"github.com/winnow/winnow"
	. "github.com/winnow/winnow/internal/storetest"
	"github.com/winnow/winnow/internal/vfs"
	"github.com/winnow/winnow/internal/vfs/faultfs"
)

// A registerCall is one call on one key. The empty string stands for no value.
type registerCall struct {
	method     string
	key        int
	old, value string
}

type registerResult struct {
	value string
	done  bool
}

var registerModel = porcupine.Model{
	Partition: func(history []porcupine.Operation) (byKey [][]porcupine.Operation) {
		byKey = make([][]porcupine.Operation, registerKeys)
		for _, op := range history {
			k := op.Input.(registerCall).key
			byKey[k] = append(byKey[k], op)
		}
		return byKey
	},
	Init: func() any { return "" },
	Step: func(state, input, output any) (bool, any) {
		call := input.(registerCall)
		result := output.(registerResult)
		applies := true
		switch call.method {
		case "Get", "Scan", "Snapshot":
			return result.value == state, state
		case "Update":
			return result.value == state, call.value
		case "PutIfAbsent":
			applies = state == ""
		case "CompareAndSwap":
			applies = state != "" && state == call.old
		}
		if applies {
			state = call.value
		}
		return result.done == applies, state
	},
}

const registerKeys = 6

var registerMethods = []string{
	"Get", "Get", "Get", "Scan", "Snapshot", "Put", "Delete", "DeleteRange", "PutIfAbsent", "CompareAndSwap", "CompareAndSwap", "Update",
}

func (c *registerCall) run(db *winnow.DB) (r registerResult, err error) {
	k, value := Key(c.key), []byte(c.value)
	get := func(from Readable) error {
		got, err := from.Get(k)
		if r.value = string(got); errors.Is(err, winnow.ErrNotFound) {
			return nil
		}
		return err
	}
	switch r.done = true; c.method {
	case "Get":
		err = get(db)
	case "Snapshot":
		s := db.NewSnapshot()
		err = errors.Join(get(s), s.Close())
	case "Scan":
		it := db.NewIterator(winnow.Prefix(k))
		it.First()
		r.value = string(it.Value())
		err = it.Close()
	case "Put":
		err = db.Put(k, value)
	case "Delete":
		c.value = ""
		err = db.Delete(k)
	case "DeleteRange":
		c.value = ""
		err = db.DeleteRange(winnow.Prefix(k))
	case "PutIfAbsent":
		r.done, err = db.PutIfAbsent(k, value)
	case "CompareAndSwap":
		r.done, err = db.CompareAndSwap(k, []byte(c.old), value)
	case "Update":
		err = db.Update(context.Background(), func(txn *winnow.Txn) error { return errors.Join(get(txn), txn.Put(k, value)) })
	}
	return r, err
}

func TestSingleOperationsAreLinearizable(t *testing.T) {
	for _, synced := range []bool{false, true} {
		t.Run(fmt.Sprintf("sync=%v", synced), func(t *testing.T) {
			opts := Tiny()
			opts.Sync = synced
			db := MemStore(t, opts)
			stop := Churn(t, db)
			histories := make([][]porcupine.Operation, 6)
			var ticks, swaps atomic.Int64
			Together(t, len(histories), func(id int) error {
				rng := rand.New(rand.NewPCG(1, uint64(id)))
				seen := [registerKeys]string{}
				for i := range Sized(4000, 600) {
					call := registerCall{method: registerMethods[rng.IntN(len(registerMethods))], key: rng.IntN(registerKeys)}
					call.old, call.value = seen[call.key], fmt.Sprint(id, "/", i)
					began := ticks.Add(1)
					result, err := call.run(db)
					if err != nil {
						return err
					}
					histories[id] = append(histories[id], porcupine.Operation{ClientId: id, Input: call, Call: began, Output: result, Return: ticks.Add(1)})
					if seen[call.key] = result.value; call.method == "CompareAndSwap" && result.done {
						swaps.Add(1)
					}
				}
				return nil
			})
			stop()
			if s := db.Stats(); s.Flushes < 10 || s.Compactions == 0 || swaps.Load() == 0 {
				t.Errorf("too quiet a run: %d flushes, %d compactions, %d swaps", s.Flushes, s.Compactions, swaps.Load())
			}
			if result := porcupine.CheckOperationsTimeout(registerModel, slices.Concat(histories...), Patience); result != porcupine.Ok {
				t.Errorf("the history is %s", result)
			}
		})
	}
}

func TestBatchesAreAtomicToConcurrentReaders(t *testing.T) {
	const width = 20
	keys := make([][]byte, width)
	for i := range keys {
		keys[i] = Key(i)
	}
	for _, synced := range []bool{false, true} {
		opts := Tiny()
		opts.Sync = synced
		db := MemStore(t, opts)
		write := func(round int) error {
			var b winnow.Batch
			if round%3 == 0 {
				b.DeleteRange(winnow.Prefix([]byte("key")))
			}
			for _, k := range keys {
				b.Put(k, Key(round))
			}
			return db.Write(&b)
		}
		Must(t, write(0))
		var written atomic.Int64
		stopChurn, stopWriter := Churn(t, db), Meanwhile(t, func(int) error { return write(int(written.Add(1))) })
		Together(t, 3, func(id int) error {
			var latest []byte
			for reads := 0; reads < 100 || written.Load() < int64(Sized(500, 100)) && !t.Failed(); reads++ {
				values, err := db.GetMany(keys)
				if id > 0 {
					var entries []winnow.Entry
					entries, err = ScanAll(db.Scan(winnow.Prefix([]byte("key")), ReverseIf(id == 2)))
					values = values[:0]
					for _, e := range entries {
						values = append(values, e.Value)
					}
				}
				if err != nil || len(values) != width || len(slices.CompactFunc(slices.Clone(values), bytes.Equal)) != 1 || bytes.Compare(values[0], latest) < 0 {
					return fmt.Errorf("reader %d saw %q after %q (error %w)", id, values, latest, err)
				}
				latest = values[0]
				runtime.Gosched()
			}
			return nil
		})
		stopWriter()
		stopChurn()
	}
}

// Without mappings every block goes through the cache, which here holds a few dozen pages.
func TestManyReadersShareASmallCache(t *testing.T) {
	const keys = 20_000
	fsys := faultfs.Inject(vfs.NewMem(), nil)
	fsys.HideMap(true)
	db := OpenStore(t, "store", &winnow.Options{MemoryBudget: 256 << 10}, OnFS(fsys))
	value := func(i int) []byte { return bytes.Repeat(Key(i), 1+i%7) }
	for i := range keys {
		Must(t, db.Put(Key(i*7919%keys*2), value(i*7919%keys*2)))
	}
	defer Meanwhile(t, func(i int) error { return db.Put(Key(i*31%keys*2), value(i*31%keys*2)) })()
	Together(t, 256, func(id int) error {
		rng := rand.New(rand.NewPCG(2, uint64(id)))
		for range Sized(200, 30) {
			i := rng.IntN(2 * keys)
			if got, err := db.Get(Key(i)); i%2 == 0 && !bytes.Equal(got, value(i)) || i%2 == 1 && !errors.Is(err, winnow.ErrNotFound) {
				return fmt.Errorf("key %d: %q, %w", i, got, err)
			}
		}
		return nil
	})
	if s := db.Stats(); s.CacheMisses < 1000 || s.CacheBytes > 256<<10 {
		t.Errorf("%d misses, with %d bytes cached", s.CacheMisses, s.CacheBytes)
	}
}
