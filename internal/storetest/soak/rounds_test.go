//go:build linux

package soak

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/winnow/winnow"
	. "github.com/winnow/winnow/internal/storetest"
)

// A workload is a series of rounds, each of which is one commit. What a store holds follows from the
// number of its last round, so any copy can be checked alone. The clock moves a millisecond a round.
type workload struct {
	Window int   // every key is written again, expires or is dropped within so many rounds
	Budget int64 // of memory, for all stores
	Rate   int   // rounds a second for each store, or 0 for no limit
}

const (
	rowsOfUser = 8
	counters   = 100
	accounts   = 10
)

var (
	roundKey = []byte("round")
	noise    = Noise(1, 1<<20)
	text     = Prose(1, 1<<20)
)

func timeOf(round int) time.Time { return Epoch.Add(time.Duration(round) * time.Millisecond) }

func (w workload) tenantOf(round int) int  { return round / (w.Window / 4) }
func (w workload) catalogOf(round int) int { return round / (w.Window / 2) }

func tenantName(number int) string { return fmt.Sprint("tenant ", number) }

func keyspaceOptions(name string) *winnow.KeyspaceOptions {
	switch name {
	case "counters", "accounts":
		return &winnow.KeyspaceOptions{Merge: winnow.SumInt64()}
	case "catalog":
		return &winnow.KeyspaceOptions{Compression: winnow.Zstd, Filter: winnow.FilterOptions{Keyed: true}}
	}
	return nil
}

func (w workload) userPrefix(round int) []byte {
	return fmt.Appendf(nil, "user/%d/", round*7919%w.Window)
}

// ops returns the operations of round n.
func (w workload) ops(n int) []winnow.Op {
	rng := rand.New(rand.NewPCG(uint64(n), 0))
	cut := func(from []byte, least, most int) []byte {
		return from[rng.IntN(len(from)-most):][:least+rng.IntN(most-least)]
	}
	user := w.userPrefix(n)
	ops := []winnow.Op{
		{Kind: winnow.OpPut, Key: roundKey, Value: strconv.AppendInt(nil, int64(n), 10)},
		{Kind: winnow.OpMerge, Keyspace: "counters", Key: Key(n % counters), Value: Int64(1)},
		{Kind: winnow.OpPut, Keyspace: "sessions", Key: Key(n), Value: cut(noise, 20, 200), Expiry: timeOf(n + 1 + rng.IntN(w.Window/2))},
		{Kind: winnow.OpPut, Keyspace: tenantName(w.tenantOf(n)), Key: Key(n), Value: cut(text, 20, 200)},
	}
	rows := rowsOfUser
	if rng.IntN(50) == 0 {
		ops, rows = append(ops, winnow.Op{Kind: winnow.OpDeleteRange, Range: winnow.Prefix(user)}), rng.IntN(rowsOfUser)
	}
	for i := range rows {
		op := winnow.Op{Kind: winnow.OpPut, Key: fmt.Append(slices.Clip(user), i), Value: cut(text, 20, 400)}
		if rng.IntN(10) == 0 {
			op.Kind, op.Value = winnow.OpDelete, nil
		}
		ops = append(ops, op)
	}
	if n%20 == 0 {
		ops = append(ops, winnow.Op{Kind: winnow.OpPut, Keyspace: "uploads", Key: user, Value: cut([][]byte{noise, text}[rng.IntN(2)], 1<<10, 60<<10)})
	}
	return ops
}

func (w workload) catalog(number int) (entries []winnow.Entry) {
	for i := range w.Window / 10 {
		entries = append(entries, winnow.Entry{Key: Key(i*3 + number%3), Value: fmt.Appendf(nil, "%d %s", number, text[i:][:100])})
	}
	return entries
}

// prepare does what comes before round n, and may be done again after a kill.
func (w workload) prepare(db *winnow.DB, n int) error {
	if n == 0 || w.catalogOf(n) != w.catalogOf(n-1) {
		k, err := db.Keyspace("catalog", keyspaceOptions("catalog"))
		if err != nil {
			return err
		}
		l := k.NewLoader(winnow.ReplaceAll())
		defer l.Close()
		for _, e := range w.catalog(w.catalogOf(n)) {
			err = errors.Join(err, l.Put(e.Key, e.Value))
		}
		if err := errors.Join(err, l.Commit(context.Background())); err != nil {
			return err
		}
	}
	if w.tenantOf(n) == w.tenantOf(n-1) {
		return nil
	}
	return db.DropKeyspace(tenantName(w.tenantOf(n) - 2))
}

// write commits round n. Every fourth is a transaction, which competes for an account.
func (w workload) write(db *winnow.DB, n int) error {
	perform := func(in func(*winnow.Keyspace) Writable) error {
		for _, op := range w.ops(n) {
			k, err := db.Keyspace(op.Keyspace, keyspaceOptions(op.Keyspace))
			if err == nil {
				err = Perform(in(k), op, winnow.WithExpiry(op.Expiry))
			}
			if err != nil {
				return err
			}
		}
		return nil
	}
	if err := w.prepare(db, n); err != nil {
		return err
	}
	if n%4 == 0 {
		return db.Update(context.Background(), func(txn *winnow.Txn) error {
			return errors.Join(transfer(db, txn, n/4), perform(func(k *winnow.Keyspace) Writable { return txn.In(k) }))
		})
	}
	var b winnow.Batch
	if err := perform(func(k *winnow.Keyspace) Writable { return BatchWriter{Batch: b.In(k)} }); err != nil {
		return err
	}
	return db.Write(&b)
}

// transfer moves all but one unit of an account to the next. The accounts always add up to zero.
func transfer(db *winnow.DB, txn *winnow.Txn, i int) error {
	k, err := db.Keyspace("accounts", keyspaceOptions("accounts"))
	if err != nil {
		return err
	}
	balance, err := txn.In(k).Get(Key(i % accounts))
	if err != nil && !errors.Is(err, winnow.ErrNotFound) {
		return err
	}
	return errors.Join(txn.In(k).Put(Key(i%accounts), Int64(1)), txn.In(k).Merge(Key((i+1)%accounts), Int64(Int64Of(balance)-1)))
}

// content returns the entries that the rounds up to n leave in each keyspace, but for the catalog and the accounts.
func (w workload) content(n int) map[string][]winnow.Entry {
	all := map[string][]winnow.Entry{}
	for m := max(0, n+1-w.Window); m <= n; m++ {
		for _, op := range w.ops(m) {
			live := op.Expiry.IsZero() || op.Expiry.After(timeOf(n))
			if op.Kind == winnow.OpPut && live && (m == n || !bytes.Equal(op.Key, roundKey)) {
				all[op.Keyspace] = append(all[op.Keyspace], winnow.Entry{Key: op.Key, Value: op.Value, Expiry: op.Expiry})
			}
		}
	}
	for i := range min(counters, n+1) {
		all["counters"] = append(all["counters"], winnow.Entry{Key: Key(i), Value: Int64((n-i)/counters + 1)})
	}
	for _, entries := range all {
		slices.SortFunc(entries, func(a, b winnow.Entry) int { return bytes.Compare(a.Key, b.Key) })
	}
	return all
}

// wantWhole checks every key of a store whose clock is at its last round, n.
func (w workload) wantWhole(t Tester, db *winnow.DB, n int) {
	t.Helper()
	names, err := db.Keyspaces()
	Must(t, err)
	want := w.content(n)
	for name := range want { // a tenant is dropped just before the first round of the next but one
		if strings.HasPrefix(name, "tenant") && name != tenantName(w.tenantOf(n)) && name != tenantName(w.tenantOf(n+1)-1) &&
			(name != tenantName(w.tenantOf(n)-1) || !slices.Contains(names, name)) {
			delete(want, name)
		}
	}
	for _, name := range append(names, "") {
		got, err := ScanAll(KeyspaceOf(t, db, name, nil).Scan(winnow.Range{}))
		switch Must(t, err); {
		case name == "accounts":
			wantBalance(t, got)
		case name == "catalog" && (n >= 0 || len(got) > 0):
			if loaded := w.catalog(w.catalogOf(n + 1)); !slices.EqualFunc(got, loaded, SameEntry) {
				WantEntries(t, got, w.catalog(w.catalogOf(n)))
			}
		default:
			WantEntries(t, got, want[name])
		}
		delete(want, name)
	}
	for name := range want {
		t.Fatalf("round %d lacks the keyspace %q", n, name)
	}
}

func wantBalance(t Tester, accounts []winnow.Entry) {
	sum := 0
	for _, e := range accounts {
		sum += Int64Of(e.Value)
	}
	if sum != 0 {
		t.Fatalf("the accounts add up to %d", sum)
	}
}
