package main

import (
	"errors"
	"fmt"

	"github.com/winnow/winnow"
	"github.com/winnow/winnow/internal/workload"
)

// A pair is a keyspace among 15 others of its size, and a store that holds just the same records.
type pair struct {
	shared, own *winnow.DB
	all         []*table // of both stores
	one, alone  *table
}

func (b *bench) newPair() (p pair, err error) {
	const keyspaces = 16
	if p.shared, err = b.open(nil); err != nil {
		return p, err
	}
	if p.own, err = b.open(nil); err != nil {
		return p, err
	}
	values := newValues()
	for i := range keyspaces {
		t, err := newTable(p.shared, fmt.Sprint("tenant-", i), i, values)
		if err != nil {
			return p, err
		}
		p.all = append(p.all, t)
	}
	p.one = p.all[keyspaces/2]
	p.alone, err = newTable(p.own, "", keyspaces, values)
	p.all = append(p.all, p.alone)
	return p, err
}

// fill gives the records to all keyspaces in turn, as tenants that share a store would.
func (p pair) fill(records []uint64) error {
	for _, record := range records {
		for _, t := range p.all {
			if err := t.put(record); err != nil {
				return err
			}
		}
	}
	return nil
}

func oneOfSixteen(b *bench) ([]figure, error) {
	const limit = 1.1
	p, err := b.newPair()
	if err != nil {
		return nil, err
	}
	n := b.scaled(100_000)
	records := draw(n, workload.NewPermutation(uint64(n), 1))
	recent := records[:max(n/10, 1)] // so few that those of all keyspaces fit one memtable

	gets := func(title string, among []uint64) (figure, error) {
		chosen := draw(b.scaled(30_000), workload.NewUniform(uint64(len(among)), 2))
		reader := func(t *table) side { return side{operation: func(i int) error { return t.get(among[chosen[i]]) }} }
		return race{title, limit, 101, len(chosen)}.run(b, reader(p.one), reader(p.alone))
	}
	if err := p.fill(recent); err != nil {
		return nil, err
	}
	fromMemtable, err := gets("Get, from the memtable", recent)
	if err != nil {
		return nil, err
	}
	everything := winnow.Range{}
	err = errors.Join(p.fill(records[len(recent):]), p.one.space.Compact(b.ctx, everything), p.alone.space.Compact(b.ctx, everything),
		b.settle(p.shared), b.settle(p.own))
	if err != nil {
		return nil, err
	}
	fromTables, err := gets("Get, from tables", records)
	if err != nil {
		return nil, err
	}

	writer := func(db *winnow.DB, t *table) side {
		return side{
			operation: func(i int) error {
				if i == 0 {
					t.version++
				}
				return t.put(records[i])
			},
			rest: func() error { return b.settle(db) },
		}
	}
	puts, err := race{"Put", limit, 21, n}.run(b, writer(p.shared, p.one), writer(p.own, p.alone))
	for _, t := range p.all {
		err = errors.Join(err, each(0, n, t.get))
	}
	return []figure{fromMemtable, fromTables, puts}, err
}
