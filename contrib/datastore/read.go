package winnowds

import (
	"bytes"
	"context"
	"errors"
	"path"
	"sync"

	ds "github.com/ipfs/go-datastore"
	"github.com/ipfs/go-datastore/query"

	"github.com/winnow/winnow"
)

// A reader is a store or a transaction.
type reader interface {
	Get(key []byte) ([]byte, error)
	NewIterator(winnow.Range, ...winnow.IterOption) *winnow.Iterator
}

// translate returns ds.ErrNotFound itself, because many callers compare with ==.
func translate(err error) error {
	if errors.Is(err, winnow.ErrNotFound) {
		return ds.ErrNotFound
	}
	return err
}

func get(r reader, key ds.Key) ([]byte, error) {
	value, err := r.Get(key.Bytes())
	return value, translate(err)
}

// run answers q from r. The iterator handles the prefix and an order by key, and the
// datastore library the rest. Every use of r is under mu.
func run(ctx context.Context, r reader, mu *sync.Mutex, q query.Query) (query.Results, error) {
	rest := q
	rest.Prefix = ""
	var opts []winnow.IterOption
	if len(q.Orders) > 0 { // keys are unique, so after an order by key no other counts
		switch q.Orders[0].(type) {
		case query.OrderByKey, *query.OrderByKey:
			rest.Orders = nil
		case query.OrderByKeyDescending, *query.OrderByKeyDescending:
			rest.Orders = nil
			opts = append(opts, winnow.Reverse())
		}
	}
	c := &cursor{ctx: ctx, query: q, mu: mu, sized: !q.KeysOnly || q.ReturnsSizes}
	if !c.sized {
		opts = append(opts, winnow.KeysOnly())
	}
	if err := c.open(r, opts); err != nil {
		return nil, err
	}
	return query.NaiveQueryApply(rest, query.ResultsFromIterator(q, query.Iterator{Next: c.next, Close: c.close})), nil
}

// below returns the keys under a query's prefix, which is a path: /a has /a/b, not /a or /ab.
func below(prefix string) winnow.Range {
	if prefix = path.Clean("/" + prefix); prefix == "/" {
		return winnow.Range{}
	}
	return winnow.Prefix([]byte(prefix + "/"))
}

// A cursor turns an iterator into results. They may be read on a goroutine of the library's,
// while the caller goes on using the iterator's transaction.
type cursor struct {
	ctx   context.Context
	query query.Query
	sized bool

	mu           *sync.Mutex // guards what follows
	it           *winnow.Iterator
	begun, ended bool
}

func (c *cursor) open(r reader, opts []winnow.IterOption) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.it = r.NewIterator(below(c.query.Prefix), opts...); c.it.Err() != nil {
		return c.it.Close()
	}
	return nil
}

// next closes the iterator at an error too, since Results.Rest does not.
func (c *cursor) next() (query.Result, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.ended {
		return query.Result{}, false
	}
	err := c.ctx.Err()
	if err == nil && c.move() {
		if e := c.entry(); c.it.Err() == nil { // reading the value may fail
			return query.Result{Entry: e}, true
		}
	}
	c.ended = true
	if failure := c.it.Close(); failure != nil {
		err = failure
	}
	return query.Result{Error: err}, err != nil
}

func (c *cursor) move() bool {
	if c.begun {
		return c.it.Next()
	}
	c.begun = true
	return c.it.First()
}

func (c *cursor) entry() query.Entry {
	e := query.Entry{Key: string(c.it.Key()), Size: -1}
	if c.sized {
		e.Size = len(c.it.Value())
	}
	if !c.query.KeysOnly {
		e.Value = bytes.Clone(c.it.Value())
	}
	if c.query.ReturnExpirations {
		e.Expiration = c.it.Expiry()
	}
	return e
}

func (c *cursor) close() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.ended = true
	return c.it.Close()
}
