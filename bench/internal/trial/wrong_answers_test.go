package trial

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"testing"
	"time"

	"github.com/winnow/winnow/bench/internal/driver"
)

// A lie is one way in which an engine can be fast and wrong.
type lie int

const (
	truthful lie = iota
	flipsBit
	losesKeys
	inventsKeys
	skipsEntry
	repeatsEntry
	endsEarly
	losesWrites
	keepsOldValues
)

type lyingStore struct {
	driver.Store
	lie lie
}

func (s lyingStore) NewClient(expect driver.Expect) driver.Client {
	return lyingClient{s.Store.NewClient(expect), s.lie}
}

type lyingClient struct {
	driver.Client
	lie lie
}

func (c lyingClient) distort(value []byte) []byte {
	switch {
	case c.lie == flipsBit && value != nil:
		value = bytes.Clone(value)
		value[len(value)-1] ^= 1
	case c.lie == losesKeys:
		return nil
	case c.lie == inventsKeys && value == nil:
		return []byte("invented")
	}
	return value
}

func (c lyingClient) Get(key []byte) ([]byte, error) {
	value, err := c.Client.Get(key)
	return c.distort(value), err
}

func (c lyingClient) GetMany(keys [][]byte, visit func(key, value []byte)) error {
	if c.lie == endsEarly {
		keys = keys[1:]
	}
	return c.Client.GetMany(keys, func(key, value []byte) { visit(key, c.distort(value)) })
}

func (c lyingClient) Scan(start []byte, limit int, visit func(key, value []byte)) error {
	if c.lie == endsEarly {
		limit = 1
	}
	first := true
	return c.Client.Scan(start, limit, func(key, value []byte) {
		if first && c.lie == repeatsEntry {
			visit(key, value)
		}
		if !first || c.lie != skipsEntry {
			visit(key, c.distort(value))
		}
		first = false
	})
}

func (c lyingClient) Has(key []byte) (bool, error) {
	value, err := c.Get(key)
	return value != nil, err
}

func (c lyingClient) List(prefix, end []byte, visit func(key []byte)) error {
	switch c.lie {
	case losesKeys:
		return nil
	case inventsKeys:
		end = nil
	}
	return c.Client.(driver.Lister).List(prefix, end, func(key []byte) {
		if visit(key); c.lie == repeatsEntry {
			visit(key)
		}
	})
}

func (c lyingClient) PutBatch(keys, values [][]byte) error {
	if c.lie == losesWrites {
		keys, values = keys[1:], values[1:]
	}
	if old, err := c.Client.Get(keys[0]); c.lie == keepsOldValues && old != nil {
		return err
	}
	return c.Client.PutBatch(keys, values)
}

// So small a store gets no reads to warm its caches, and the row itself must catch the lie.
var tiny = Trial{Scenario: Scenario{Keys: 16, Shape: "counter", ValueSize: 100, MemoryMiB: 16}}

func tinyCorpus(t *testing.T, name string, size int64) Trial {
	t.Helper()
	s := Scenario{Corpus: name, SizeMiB: 1, MemoryMiB: 16}
	c, err := s.kind().Build(size)
	if err != nil {
		t.Fatal(err)
	}
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, c.Image(), 0o600); err != nil {
		t.Fatal(err)
	}
	return Trial{Scenario: s, CorpusFile: path}
}

func newLyingRunner(t *testing.T, trial Trial, l lie, row string) *runner {
	t.Helper()
	if runtime.GOOS != "linux" {
		t.Skip("the comparison needs Linux")
	}
	honest, err := driver.Find("goleveldb")
	if err != nil {
		t.Fatal(err)
	}
	liar := driver.Engine{Open: func(c driver.Config) (driver.Store, error) {
		store, err := honest.Open(c)
		return lyingStore{store, l}, err
	}}
	trial.Rows = []string{row}
	trial.Dir = t.TempDir()
	trial.Duration = 20 * time.Millisecond
	r, err := newRunner(trial, liar)
	if err != nil {
		t.Fatal(err)
	}
	return r
}

// runRow runs the stages of the runner's only row.
func (r *runner) runRow() error {
	for _, s := range plan(rowsNamed(r.Rows)) {
		if err := r.run(s); err != nil {
			return err
		}
	}
	return nil
}

func wantLiesCaught(t *testing.T, trial Trial, rows map[string][]lie) {
	t.Helper()
	for row, lies := range rows {
		t.Run(row, func(t *testing.T) {
			if err := newLyingRunner(t, trial, truthful, row).runRow(); err != nil {
				t.Fatalf("a truthful engine failed: %v", err)
			}
			for _, l := range lies {
				r := newLyingRunner(t, trial, l, row)
				if err := r.runRow(); !errors.Is(err, errWrongAnswer) || len(r.figures) > 0 {
					t.Errorf("lie %d: error %v, figures %v", l, err, r.figures)
				}
			}
		})
	}
}

var readLies = map[string][]lie{
	"present-1":   {flipsBit, losesKeys},
	"present-2":   {flipsBit},
	"absent-1":    {inventsKeys},
	"absent-many": {inventsKeys, endsEarly},
	"seek":        {flipsBit, skipsEntry, repeatsEntry},
	"scan":        {flipsBit, skipsEntry, repeatsEntry, endsEarly, losesWrites},
	"mixed-scans": {flipsBit},
	"mixgraph":    {flipsBit},
	"has":         {losesKeys},
	"list":        {losesKeys, repeatsEntry, losesWrites},
}

func TestWrongAnswersFailTheRow(t *testing.T) {
	wantLiesCaught(t, tiny, readLies)
	wantLiesCaught(t, tiny, map[string][]lie{
		"empty-text":     {losesKeys, inventsKeys},
		"disk-get":       {flipsBit},
		"disk-absent":    {inventsKeys},
		"space-reopened": {losesKeys},
		"written-sync":   {losesKeys},
	})
}

func TestWrongAnswersFailTheRowOfACorpus(t *testing.T) {
	wantLiesCaught(t, tinyCorpus(t, "names", 1500), readLies)
}

func TestLostOverwritesFailTheRow(t *testing.T) {
	wantLiesCaught(t, tinyCorpus(t, "random-4k", 20<<10), map[string][]lie{"scan": {keepsOldValues}})
}

func TestRecoveryNoticesLostWrites(t *testing.T) {
	r := newLyingRunner(t, tiny, truthful, "open-killed")
	if err := r.run(load); err != nil {
		t.Fatal(err)
	}
	// The crash stage is left out, so none of its records exists.
	if err := r.run(recovery); !errors.Is(err, errWrongAnswer) {
		t.Errorf("got %v, want a wrong answer", err)
	}
}
