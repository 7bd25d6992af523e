package cost

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/winnow/winnow"
	. "github.com/winnow/winnow/internal/storetest"
)

// A bystander is something else that a store holds, in a quantity that follows n. It leaves the
// subject's values as they were.
type bystander struct {
	name string
	add  func(s *scene, n int)
}

var bystanders = slices.Concat(deadBystanders, []bystander{
	{"live keys", liveKeys},
	{"large values", func(s *scene, n int) {
		s.each(1, func(key []byte) error { return s.db.Put(key, Noise(n, 200*n)) })
	}},
	{"versions of a large value", func(s *scene, n int) {
		for i := range 3 {
			s.each(1, func(key []byte) error { return s.db.Put(key, Noise(i, 100*n)) })
			s.db.NewSnapshot()
		}
	}},
	{"long shared prefixes", func(s *scene, n int) {
		s.each(n/10, func(key []byte) error {
			return s.db.Put(slices.Concat(key[:2], []byte(strings.Repeat("p", 2<<10)), key), smallValue)
		})
	}},
	{"keys of other keyspaces", func(s *scene, n int) {
		for i := range 3 {
			other := s.keyspace(fmt.Sprint("other ", i))
			s.each(n, func(key []byte) error { return other.Put(slices.Concat(subjectKey(hotKey), key), key) })
			Must(s, other.DeleteRange(subjectRange))
		}
	}},
	{"operands of neighbours", func(s *scene, n int) {
		s.needFormat2()
		s.each(n, func(key []byte) error {
			return s.db.Merge(key[:2], key, winnow.WithTTL(time.Duration(len(key)+n)*time.Hour))
		})
	}},
	{"versions of a hot key", func(s *scene, n int) {
		for range n {
			Must(s, s.db.Put(subjectKey(hotKey), smallValue))
			s.db.NewSnapshot()
		}
	}},
	{"versions of a neighbour", func(s *scene, n int) {
		s.each(n, func(key []byte) error {
			defer s.db.NewSnapshot()
			return s.db.Put(key[:2], key)
		})
	}},
	{"range deletions over a hot key", func(s *scene, n int) {
		key := subjectKey(hotKey)
		for range n {
			Must(s, errors.Join(s.db.DeleteRange(winnow.Prefix(key)), s.db.Put(key, smallValue)))
			s.db.NewSnapshot()
		}
	}},
})

// hotKey is the key of the subject that the lookups read.
const hotKey = 5

// deadBystanders leave no live key, so they can also lie amid the subject.
var deadBystanders = []bystander{
	{"deleted keys", func(s *scene, n int) {
		liveKeys(s, n)
		s.each(n, s.db.Delete)
	}},
	{"deleted keys that a snapshot holds", func(s *scene, n int) {
		liveKeys(s, n)
		s.db.NewSnapshot()
		s.each(n, s.db.Delete)
	}},
	{"expired keys", func(s *scene, n int) {
		s.each(n, func(key []byte) error { return s.db.Put(key, key, winnow.WithTTL(time.Hour)) })
		s.clock.Advance(time.Hour)
	}},
	{"a deleted range", func(s *scene, n int) {
		liveKeys(s, n)
		s.db.NewSnapshot()
		for _, side := range s.sides {
			Must(s, s.db.DeleteRange(winnow.Prefix([]byte(side))))
		}
	}},
	{"range deletions", func(s *scene, n int) {
		liveKeys(s, n)
		s.each(n, func(key []byte) error { return s.db.DeleteRange(winnow.Prefix(key)) })
	}},
	{"range deletions that grow", func(s *scene, n int) {
		s.each(n, func(key []byte) error {
			side := key[:len(key)-len("000000")]
			return errors.Join(s.db.Put(key, key), s.db.DeleteRange(winnow.Range{Start: side, End: winnow.Prefix(key).End}))
		})
	}},
	{"range deletions between snapshots", func(s *scene, n int) {
		s.each(n, func(key []byte) error {
			err := s.db.Put(key, key)
			s.db.NewSnapshot()
			return errors.Join(err, s.db.DeleteRange(winnow.Prefix(key)))
		})
	}},
}

func liveKeys(s *scene, n int) {
	s.each(n, func(key []byte) error { return s.db.Put(key, key) })
}
