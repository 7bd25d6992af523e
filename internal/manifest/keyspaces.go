package manifest

import (
	"cmp"
	"fmt"
	"iter"
	"slices"
	"strings"
	"sync/atomic"
)

// Keyspaces is the keyspaces of a store at one moment, and so all its tables. It never changes.
type Keyspaces struct {
	All    []*Keyspace // by ID, so the default one is first
	ids    []uint32    // of All
	level0 []int32     // likewise: how many runs each has there
	byName []uint32    // the IDs in order of name; shared until a name changes
	refs   atomic.Int32

	// Level0Runs is the most that any of them has.
	Level0Runs int
	// Weight is the size of all their tables, and of the values that those refer to.
	Weight int64
}

// NoKeyspaces returns those of a store that holds nothing.
func NoKeyspaces() *Keyspaces {
	return &Keyspaces{All: []*Keyspace{{Version: new(Version)}}, ids: []uint32{0}, level0: []int32{0}, byName: []uint32{0}}
}

// Find returns the keyspace with the given ID, or nil.
func (ks *Keyspaces) Find(id uint32) *Keyspace {
	if id == 0 {
		return ks.All[0]
	}
	return ks.search(id)
}

func (ks *Keyspaces) search(id uint32) *Keyspace {
	if i, found := slices.BinarySearch(ks.ids, id); found {
		return ks.All[i]
	}
	return nil
}

// Named returns the keyspace with the given name, or nil.
func (ks *Keyspaces) Named(name string) *Keyspace {
	if i, found := ks.searchName(name); found {
		return ks.Find(ks.byName[i])
	}
	return nil
}

func (ks *Keyspaces) searchName(name string) (int, bool) {
	return slices.BinarySearchFunc(ks.byName, name, func(id uint32, name string) int { return strings.Compare(ks.Find(id).Name, name) })
}

// InOrderOfName yields the keyspaces, the default one first.
func (ks *Keyspaces) InOrderOfName() iter.Seq[*Keyspace] {
	return func(yield func(*Keyspace) bool) {
		for _, id := range ks.byName {
			if !yield(ks.Find(id)) {
				return
			}
		}
	}
}

// Tables yields every table with its place in its keyspace.
func (ks *Keyspaces) Tables() iter.Seq2[Place, *Table] {
	return func(yield func(Place, *Table) bool) {
		for _, k := range ks.All {
			for place, t := range k.Version.Tables() {
				if !yield(place, t) {
					return
				}
			}
		}
	}
}

// Files yields every table and blob file.
func (ks *Keyspaces) Files() iter.Seq[Stored] {
	return func(yield func(Stored) bool) {
		for _, k := range ks.All {
			for f := range k.Version.Files() {
				if !yield(f) {
					return
				}
			}
		}
	}
}

// Blobs returns the blob files, each of which belongs to one keyspace.
func (ks *Keyspaces) Blobs() (all Blobs) {
	for _, k := range ks.All {
		all = append(all, k.Version.Blobs...)
	}
	slices.SortFunc(all, func(a, b BlobUse) int { return cmp.Compare(a.Number, b.Number) })
	return all
}

// Ref is Version.Ref for all of them.
func (ks *Keyspaces) Ref() {
	if ks.refs.Add(1) == 1 {
		for _, k := range ks.All {
			k.Version.Ref()
		}
	}
}

// Unref is Version.Unref for all of them.
func (ks *Keyspaces) Unref() (unused []Stored) {
	if ks.refs.Add(-1) == 0 {
		for _, k := range ks.All {
			unused = append(unused, k.Version.Unref()...)
		}
	}
	return unused
}

// With returns what e makes of the keyspaces and their tables. Those that it leaves alone are shared.
func (ks *Keyspaces) With(e *Edit) (*Keyspaces, error) {
	if len(e.SetKeyspaces)+len(e.DropTables)+len(e.AddTables) == 0 && e.DropKeyspace == 0 {
		return ks, nil
	}
	next := &Keyspaces{All: slices.Clone(ks.All), ids: slices.Clone(ks.ids), level0: slices.Clone(ks.level0), byName: ks.byName, Weight: ks.Weight}
	if len(e.SetKeyspaces) > 0 || e.DropKeyspace != 0 {
		next.byName = slices.Clone(ks.byName)
	}
	for _, k := range e.SetKeyspaces {
		next.set(*k)
	}
	if i, found := slices.BinarySearch(next.ids, e.DropKeyspace); found && i > 0 {
		next.forgetName(e.DropKeyspace)
		next.setVersion(i, new(Version))
		next.All, next.ids, next.level0 = slices.Delete(next.All, i, i+1), slices.Delete(next.ids, i, i+1), slices.Delete(next.level0, i, i+1)
	}
	added := map[uint32][]Placed{}
	if len(e.DropTables) > 0 {
		added[e.Keyspace] = nil
	}
	for _, t := range e.AddTables {
		added[t.KeyspaceID()] = append(added[t.KeyspaceID()], t)
	}
	for id, tables := range added {
		i, found := slices.BinarySearch(next.ids, id)
		if !found {
			return nil, fmt.Errorf("a table is in keyspace %d, which does not exist", id)
		}
		v, err := next.All[i].Version.With(e.DropTables, tables)
		if err != nil {
			return nil, err
		}
		next.setVersion(i, v)
	}
	next.Level0Runs = int(slices.Max(next.level0))
	return next, nil
}

func (ks *Keyspaces) setVersion(i int, v *Version) {
	k := *ks.All[i]
	ks.Weight += v.weight() - k.Version.weight()
	k.Version = v
	ks.All[i], ks.level0[i] = &k, int32(len(v.Level(0)))
}

func (v *Version) weight() (total int64) {
	for _, run := range v.Runs {
		total += run.Weight()
	}
	return total
}

// set adds k without tables, or gives it those of the keyspace that it replaces.
func (ks *Keyspaces) set(k Keyspace) {
	i, found := slices.BinarySearch(ks.ids, k.ID)
	if found {
		ks.forgetName(k.ID)
		k.Version = ks.All[i].Version
		ks.All[i] = &k
	} else {
		k.Version = new(Version)
		ks.All, ks.ids, ks.level0 = slices.Insert(ks.All, i, &k), slices.Insert(ks.ids, i, k.ID), slices.Insert(ks.level0, i, 0)
	}
	at, _ := ks.searchName(k.Name)
	ks.byName = slices.Insert(ks.byName, at, k.ID)
}

func (ks *Keyspaces) forgetName(id uint32) {
	i := slices.Index(ks.byName, id)
	ks.byName = slices.Delete(ks.byName, i, i+1)
}
