package manifest

import (
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"
)

func TestKeyspacesAreFoundByNameAtEveryMoment(t *testing.T) {
	const names = 40
	type moment struct {
		keyspaces *Keyspaces
		ids       map[string]uint32
	}
	random := rand.New(rand.NewPCG(1, 0))
	moments := []moment{{NoKeyspaces(), map[string]uint32{"": 0}}}
	for next := uint32(1); next < 300; next++ {
		last := moments[len(moments)-1]
		ids, name := maps.Clone(last.ids), strconv.Itoa(random.IntN(names))
		var edit Edit
		switch id, exists := ids[name]; {
		case exists && random.IntN(3) == 0:
			edit.SetKeyspaces = []*Keyspace{{ID: id, Name: name}}
		case exists && random.IntN(2) == 0:
			edit.DropKeyspace = id
			delete(ids, name)
		default: // also in place of one with that name
			edit.DropKeyspace, edit.SetKeyspaces = id, []*Keyspace{{ID: next, Name: name}}
			ids[name] = next
		}
		keyspaces, err := last.keyspaces.With(&edit)
		if err != nil {
			t.Fatal(err)
		}
		moments = append(moments, moment{keyspaces, ids})
	}
	for at, m := range moments {
		var listed []string
		for k := range m.keyspaces.InOrderOfName() {
			listed = append(listed, k.Name)
		}
		if want := slices.Sorted(maps.Keys(m.ids)); !slices.Equal(listed, want) {
			t.Fatalf("after %d edits the names are %q, want %q", at, listed, want)
		}
		for i := range names {
			name := strconv.Itoa(i)
			id, exists := m.ids[name]
			if k := m.keyspaces.Named(name); (k != nil) != exists || exists && k.ID != id {
				t.Fatalf("after %d edits %q is %v, want ID %d", at, name, k, id)
			}
		}
	}
}

func BenchmarkNamed(b *testing.B) {
	var edit Edit
	for id := range uint32(10_000) {
		edit.SetKeyspaces = append(edit.SetKeyspaces, &Keyspace{ID: id + 1, Name: "tenant-" + strconv.Itoa(int(id))})
	}
	keyspaces, err := NoKeyspaces().With(&edit)
	if err != nil {
		b.Fatal(err)
	}
	for i := 0; b.Loop(); i++ {
		keyspaces.Named(edit.SetKeyspaces[i*7919%10_000].Name)
	}
}
