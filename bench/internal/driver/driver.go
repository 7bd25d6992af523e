// Package driver puts Winnow and its peers behind one interface, each set up for
// speed under the same promises: checksums on, fast compression, 10 filter bits per
// key, and every read seeing the writes that returned before it.
package driver

import (
	"fmt"
	"runtime/debug"
	"slices"
	"strings"
)

const (
	filterBitsPerKey = 10
	largeValue       = 4 << 10 // the size from which a peer keeps a value apart from its key
)

// Config is what every engine is given.
type Config struct {
	Dir    string
	Memory int64 // bytes, for memtables and caches together
	Sync   bool  // every write waits for the disk
	// LargeValues turns on Pebble's value separation. Badger's is always on.
	LargeValues bool
	// EncryptionKey encrypts Winnow and Badger, and means nothing to the others.
	EncryptionKey []byte
}

// Memtable returns the size of one memtable: 64 MiB out of 384.
func (c Config) Memtable() int64 { return c.Memory / 6 }

// cache returns what is left to an engine that keeps two memtables outside its cache.
func (c Config) cache() int64 { return c.Memory - 2*c.Memtable() }

// Expect tells a client what most of its lookups will find, for an engine that has
// a better call for each case. It never changes an answer.
type Expect bool

// The two expectations.
const (
	Present Expect = false
	Absent  Expect = true
)

// A Store is an open engine.
type Store interface {
	NewClient(Expect) Client
	Close() error
}

// A Waiter is a Store that can wait for its own background work.
type Waiter interface {
	Wait() error
}

// A Subject is the Store under test, which some rows measure alone.
type Subject interface {
	CompactAll() error
	BlocksRead() int64
}

// A CgoStore is a Store that is reached through cgo.
type CgoStore interface {
	// EmptyCall crosses into C and back, as each operation does once.
	EmptyCall()
}

// A Client is one goroutine's access to a Store. It keeps no argument past the call,
// and what it hands out holds only until its next call. An absent key's value is nil.
type Client interface {
	Get(key []byte) ([]byte, error)
	// GetMany calls visit for each key, in order.
	GetMany(keys [][]byte, visit func(key, value []byte)) error
	// Scan opens an iterator at start, and visits limit entries, at least 1, or all that remain.
	Scan(start []byte, limit int, visit func(key, value []byte)) error
	Put(key, value []byte) error
	PutBatch(keys, values [][]byte) error
	Close() error
}

// A Tester is a Client that can test for a key without fetching its value.
type Tester interface {
	Has(key []byte) (bool, error)
}

// A Viewer is a Client whose Get must copy a large value, and which can lend it instead.
type Viewer interface {
	// View calls visit once, as GetMany would.
	View(key []byte, visit func(key, value []byte)) error
}

// A Lister is a Client that can walk keys without fetching their values.
type Lister interface {
	// List opens an iterator that is bounded to a prefix, and visits every key in it. The end is
	// the first key past them all. With both nil it visits every key.
	List(prefix, end []byte, visit func(key []byte)) error
}

// An Engine is a store under comparison.
type Engine struct {
	Name    string
	Version string
	Open    func(Config) (Store, error)
	// ReadsOnly marks a reference that is loaded in key order and then only read.
	ReadsOnly bool
}

// optional holds the engines that build tags add.
var optional []Engine

// Engines returns the engines in this build.
func Engines() []Engine {
	return append([]Engine{
		{Name: "winnow", Open: openWinnow},
		{Name: "pebble", Version: moduleVersion("github.com/cockroachdb/pebble/v2"), Open: openPebble},
		{Name: "badger", Version: moduleVersion("github.com/dgraph-io/badger/v4"), Open: openBadger},
		{Name: "goleveldb", Version: moduleVersion("github.com/syndtr/goleveldb"), Open: openLevelDB},
		{Name: "bbolt", Version: moduleVersion("go.etcd.io/bbolt"), Open: openBolt, ReadsOnly: true},
	}, optional...)
}

// Names returns the names of the engines in this build.
func Names() []string {
	var names []string
	for _, e := range Engines() {
		names = append(names, e.Name)
	}
	return names
}

// Find returns the engine with the given name.
func Find(name string) (Engine, error) {
	i := slices.Index(Names(), name)
	if i < 0 {
		return Engine{}, fmt.Errorf("no engine %q: this build has %s (rocksdb needs -tags rocksdb)",
			name, strings.Join(Names(), ", "))
	}
	return Engines()[i], nil
}

func moduleVersion(path string) string {
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, dep := range info.Deps {
			if dep.Path == path {
				return dep.Version
			}
		}
	}
	return ""
}

// getEach is GetMany for an engine that has nothing to share between lookups.
func getEach(c Client, keys [][]byte, visit func(key, value []byte)) error {
	for _, key := range keys {
		value, err := c.Get(key)
		if err != nil {
			return err
		}
		visit(key, value)
	}
	return nil
}
