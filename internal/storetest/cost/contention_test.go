package cost

import (
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/winnow/winnow"
	. "github.com/winnow/winnow/internal/storetest"
)

// These tests name no mutex. They ask the runtime for every contended one, and look for a lookup
// in the stack. The profiles cover the whole process, so the tests are not parallel.

const (
	// A goroutine spins on a mutex, which no profile shows, only if its thread has nothing else
	// to run. So there are many more readers than threads.
	readers = 32
	threads = 4

	maxRounds = 20_000
)

// A profile is one of the runtime's two records of contention.
type profile func([]runtime.BlockProfileRecord) (n int, ok bool)

// The mutex profile has the stacks that held a contended mutex, and the block profile those that waited.
var (
	holders profile = runtime.MutexProfile
	waiters profile = runtime.BlockProfile
)

// counts returns the number of events so far for each stack. A stack is its functions, one to
// a line, with the innermost first.
func (p profile) counts() map[string]int64 {
	var records []runtime.BlockProfileRecord
	n, ok := p(nil)
	for !ok {
		records = make([]runtime.BlockProfileRecord, 2*n)
		n, ok = p(records)
	}
	counts := map[string]int64{}
	for _, r := range records[:n] {
		var stack strings.Builder
		frames := runtime.CallersFrames(r.Stack())
		for more := true; more; {
			var frame runtime.Frame
			frame, more = frames.Next()
			stack.WriteString(frame.Function + "\n")
		}
		counts[stack.String()] += r.Count
	}
	return counts
}

// since returns the events that came after before, in stacks that go through the named function.
// It leaves out the runtime's own locks, the start of a collection, and the lock that a sync.Pool
// takes after one.
func (p profile) since(before map[string]int64, function string) map[string]int64 {
	events := map[string]int64{}
	for stack, n := range p.counts() {
		ofRuntime := strings.HasPrefix(stack, "runtime.unlock") || strings.Contains(stack, "runtime.gcStart\n") ||
			strings.Contains(stack, "sync.(*Pool).")
		if n > before[stack] && strings.Contains(stack, function+"\n") && !ofRuntime {
			events[stack] = n - before[stack]
		}
	}
	return events
}

// A lookup returns whether r has key.
type lookup func(r Readable, key []byte) (bool, error)

func has(r Readable, key []byte) (bool, error) { return r.Has(key) }

func get(r Readable, key []byte) (bool, error) {
	_, err := r.Get(key)
	if errors.Is(err, winnow.ErrNotFound) {
		return false, nil
	}
	return true, err
}

func getMany(r Readable, key []byte) (bool, error) {
	values, err := r.GetMany([][]byte{key})
	return err == nil && values[0] != nil, err
}

// lookUp asks for key in each of the given ways. The profiles are searched for its name.
func lookUp(r Readable, ways []lookup, key []byte, want bool) error {
	for _, way := range ways {
		if found, err := way(r, key); err != nil || found != want {
			return errors.Join(fmt.Errorf("key %q: found is %v", key, found), err)
		}
	}
	return nil
}

// passControl takes a mutex as briefly as any lookup could.
func passControl(control *sync.Mutex) {
	control.Lock()
	defer control.Unlock()
}

// contendedLookups runs concurrent lookups until done holds and the control mutex shows that
// contention would have been seen. It returns the stacks in which a lookup held a contended
// mutex, and those in which one waited.
func contendedLookups(t *testing.T, db *winnow.DB, ways []lookup, done func() bool) (held, waited map[string]int64) {
	keys := make([][]byte, LayeredKeys)
	for i := range keys {
		keys[i] = Key(i)
		Must(t, lookUp(db, ways, keys[i], i%2 == 0)) // loads the filters and indexes
	}
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(threads))
	defer runtime.SetMutexProfileFraction(runtime.SetMutexProfileFraction(1))
	runtime.SetBlockProfileRate(1)
	defer runtime.SetBlockProfileRate(0)
	heldBefore := holders.counts()
	waitedBefore := waiters.counts()

	// The readers take a control mutex once for each key, until it has been contended in n rounds.
	// A mutex that lookups take is contended as often, so the chance that it never shows is about e^-n.
	var control sync.Mutex
	var controlEvents int64
	for round, wanted := 0, Sized(10, 3); wanted > 0 || !done(); round++ {
		if round == maxRounds {
			t.Fatalf("after %d rounds, the control mutex is %d contended rounds short, and done is %v", round, wanted, done())
		}
		snapshot := db.NewSnapshot()
		Together(t, readers, func(id int) error {
			r := []Readable{db, snapshot}[id%2]
			for i := id; i < len(keys); i += readers - 1 { // an odd step meets present and absent keys
				passControl(&control)
				if err := lookUp(r, ways, keys[i], i%2 == 0); err != nil {
					return err
				}
			}
			return nil
		})
		Must(t, snapshot.Close())
		var events int64
		for _, n := range holders.since(heldBefore, "cost.passControl") {
			events += n
		}
		if events > controlEvents {
			wanted--
		}
		controlEvents = events
	}
	return holders.since(heldBefore, "cost.lookUp"), waiters.since(waitedBefore, "cost.lookUp")
}

// wantNoContention reports each stack that goes through none of the excepted functions.
func wantNoContention(t *testing.T, what string, events map[string]int64, except ...string) {
	t.Helper()
	for stack, n := range events {
		if !slices.ContainsFunc(except, func(function string) bool { return strings.Contains(stack, function+"\n") }) {
			t.Errorf("a lookup %s %d times, in:\n%s", what, n, stack)
		}
	}
}

// layeredStore returns a store of three runs and a memtable. It is on the real file system,
// since the one in memory has mutexes.
func layeredStore(t *testing.T, tweaks ...Tweak) *winnow.DB {
	db := OpenStore(t, t.TempDir(), &winnow.Options{MemoryBudget: 32 << 20, MemtableSize: 1 << 20}, tweaks...)
	PutLayers(t, db)
	Must(t, db.WaitForCompaction(t.Context()))
	PutRange(t, db, 0, LayeredKeys, 100, []byte("value"))
	return db
}

func TestLookupsContendOnNoMutex(t *testing.T) {
	held, waited := contendedLookups(t, layeredStore(t, Stepped), []lookup{get, has, getMany}, func() bool { return true })
	wantNoContention(t, "held a contended mutex", held)
	wantNoContention(t, "waited", waited)
}

func TestLookupsBesideWritesContendOnlyToLoadNewTables(t *testing.T) {
	db := layeredStore(t)
	before := db.Stats()
	Meanwhile(t, func(i int) error { return db.Put(Key(i*14%LayeredKeys), []byte("value")) })
	Churn(t, db)
	// GetMany is left out. Like an iterator it keeps a view, and takes a mutex to hand back one
	// that has been replaced meanwhile.
	held, waited := contendedLookups(t, db, []lookup{get, has}, func() bool {
		s := db.Stats()
		return s.Flushes >= before.Flushes+5 && s.Compactions >= before.Compactions+2
	})
	// The first lookups in a new table open it, and put its filter and index into the cache.
	loading := []string{"manifest.(*Table).Reader", "cache.(*File).use", "cache.(*Cache).Load"}
	wantNoContention(t, "waited", waited, loading...)
	// A lookup offers a block to the cache only if its mutex is free, so others may wait for it then.
	wantNoContention(t, "held a contended mutex", held, append(loading, "cache.(*Cache).AddBlock")...)
}
