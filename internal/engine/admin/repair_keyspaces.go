package admin

import (
	"fmt"
	"maps"
	"slices"

	"github.com/winnow/winnow/internal/base"
	"github.com/winnow/winnow/internal/manifest"
)

// salvagedKeyspaces are the keyspaces that a repair has come across, in the manifest or in files.
type salvagedKeyspaces struct {
	found     map[uint32]*salvagedKeyspace
	dropped   []uint32 // by the logs
	lastKnown uint32   // to the manifest
	readBlob  func(keyspace uint32, dst []byte, e *base.Entry) ([]byte, error)
}

type salvagedKeyspace struct {
	*manifest.Keyspace
	described bool // by the manifest or a table
	dropped   bool
	newest    newest
}

func (ks *salvagedKeyspaces) get(id uint32) *salvagedKeyspace {
	k := ks.found[id]
	if k == nil {
		k = &salvagedKeyspace{Keyspace: &manifest.Keyspace{ID: id}, dropped: id != 0 && id <= ks.lastKnown}
		k.newest.readBlob = func(dst []byte, e *base.Entry) ([]byte, error) { return ks.readBlob(id, dst, e) }
		ks.found[id] = k
	}
	return k
}

// setKnown takes the keyspaces of a manifest. Any other that it could have known was dropped.
func (ks *salvagedKeyspaces) setKnown(state manifest.State) {
	for _, known := range state.Keyspaces.All {
		k, own := ks.get(known.ID), *known
		k.Keyspace, k.described = &own, true
	}
	ks.lastKnown = state.LastKeyspace
}

// describe takes the record of a table, unless the keyspace is described already. Tables come newest first.
func (k *salvagedKeyspace) describe(record []byte) {
	if parsed, ok := manifest.ParseKeyspace(record); ok && !k.described && parsed.ID == k.ID {
		k.Keyspace, k.described = parsed, true
	}
}

// live returns the keyspaces that were not dropped, by ID. It tells nameless of each that it has to
// make up a name for.
func (ks *salvagedKeyspaces) live(nameless func(*manifest.Keyspace)) (live []*salvagedKeyspace) {
	ks.get(0).described = true
	ids := slices.Sorted(maps.Keys(ks.found))
	owners := map[string]uint32{} // a name's last owner has seen the others dropped
	for _, id := range ids {
		if k := ks.found[id]; k.described {
			owners[k.Name] = id
		}
	}
	for _, id := range ids {
		k := ks.found[id]
		if k.dropped || slices.Contains(ks.dropped, id) || k.described && owners[k.Name] != id {
			continue
		}
		if !k.described {
			for k.Name = fmt.Sprint("keyspace-", id); owners[k.Name] != 0; {
				k.Name += "-repaired"
			}
			nameless(k.Keyspace)
		}
		live = append(live, k)
	}
	return live
}
