package trial

import (
	"bytes"
	"errors"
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

func (c lyingClient) PutBatch(keys, values [][]byte) error {
	if c.lie == losesWrites {
		keys, values = keys[1:], values[1:]
	}
	return c.Client.PutBatch(keys, values)
}

func newLyingRunner(t *testing.T, l lie, row string) *runner {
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
	// So small a store gets no reads to warm its caches, and the row itself must catch the lie.
	scenario := Scenario{Keys: 16, Shape: "counter", ValueSize: 100, MemoryMiB: 16}
	return newRunner(Trial{Scenario: scenario, Rows: []string{row}, Dir: t.TempDir(), Duration: 20 * time.Millisecond}, liar)
}

func TestWrongAnswersFailTheRow(t *testing.T) {
	for row, lies := range map[string][]lie{
		"present-1":   {flipsBit, losesKeys},
		"present-2":   {flipsBit},
		"absent-1":    {inventsKeys},
		"absent-many": {inventsKeys, endsEarly},
		"seek":        {flipsBit, skipsEntry, repeatsEntry},
		"scan":        {flipsBit, skipsEntry, repeatsEntry, endsEarly, losesWrites},
		"mixed-scans": {flipsBit},
	} {
		t.Run(row, func(t *testing.T) {
			if err := newLyingRunner(t, truthful, row).run(warm); err != nil {
				t.Fatalf("a truthful engine failed: %v", err)
			}
			for _, l := range lies {
				r := newLyingRunner(t, l, row)
				if err := r.run(warm); !errors.Is(err, errWrongAnswer) || len(r.figures) > 0 {
					t.Errorf("lie %d: error %v, figures %v", l, err, r.figures)
				}
			}
		})
	}
}

func TestRecoveryNoticesLostWrites(t *testing.T) {
	r := newLyingRunner(t, truthful, "open-killed")
	if err := r.run(load); err != nil {
		t.Fatal(err)
	}
	// The crash stage is left out, so none of its records exists.
	if err := r.run(recovery); !errors.Is(err, errWrongAnswer) {
		t.Errorf("got %v, want a wrong answer", err)
	}
}
