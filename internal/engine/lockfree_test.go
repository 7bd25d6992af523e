package engine

import (
	"errors"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/winnow/winnow/internal/base"
	"github.com/winnow/winnow/internal/batch"
	"github.com/winnow/winnow/internal/vfs"
)

func TestLookupTakesNoneOfTheEnginesLocks(t *testing.T) {
	cfg := DefaultConfig(vfs.NewMem(), "store")
	cfg.MemoryBudget, cfg.MemtableSize, cfg.Stepped = 8<<20, 1<<20, true
	e, err := Open(cfg)
	if err != nil {
		t.Fatal(err)
	}
	defer e.Close()
	key := func(i int) []byte { return fmt.Appendf(nil, "%05d", i) }
	for layer := range 3 { // two tables and a memtable
		err = errors.Join(err, e.Flush())
		for i := 2 * layer; i < 3000; i += 6 {
			err = errors.Join(err, e.Apply(new(batch.Put(key(i), nil, base.Never))))
		}
	}
	lookUp := func() error {
		for i := range 3000 {
			if _, _, err := e.Get(nil, key(i), Query{}); (err == nil) != (i%2 == 0) {
				return fmt.Errorf("key %d: %w", i, err)
			}
		}
		return nil
	}
	if err = errors.Join(err, lookUp()); err != nil { // which also loads filters and indexes
		t.Fatal(err)
	}
	locks := []*sync.Mutex{
		&e.committer.mu, &e.logs.creating, &e.compactor.mu, &e.tree.commitMu, &e.tree.mu,
		&e.tidier.mu, &e.tree.janitor.mu, &e.life.mu, &e.life.changed.mu, &e.stats.mu,
	}
	for _, w := range e.workers() {
		locks = append(locks, &w.mu)
	}
	for _, lock := range locks {
		lock.Lock()
		defer lock.Unlock()
	}
	done := make(chan error, 1)
	go func() { done <- lookUp() }()
	select {
	case err := <-done:
		if err != nil {
			t.Error(err)
		}
	case <-time.After(30 * time.Second):
		t.Error("a lookup waits for a lock")
	}
}
