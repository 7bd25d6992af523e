package backup_test

import (
	"bytes"
	"context"
	"errors"
	"io"
	"iter"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/winnow/winnow"
	"github.com/winnow/winnow/backup"
	. "github.com/winnow/winnow/internal/storetest"
	"github.com/winnow/winnow/internal/vfs"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// A source is a store, with a model of what it holds.
type source struct {
	*winnow.DB
	t     *testing.T
	fsys  vfs.FS
	opts  *winnow.Options
	clock *FakeClock
	model Model
	rng   *rand.Rand
}

func newSource(t *testing.T, change ...func(*winnow.Options)) *source {
	s := &source{t: t, fsys: vfs.NewMem(), opts: Tiny(), clock: new(FakeClock), model: Model{}, rng: rand.New(rand.NewPCG(1, 2))}
	s.opts.Now = s.clock.Now
	for _, c := range change {
		c(s.opts)
	}
	s.open()
	return s
}

func (s *source) open() { s.DB = OpenStore(s.t, "store", s.opts, OnFS(s.fsys), MinBlobSize(200)) }

// restored returns the store that a bucket gives for some time, which holds model.
func (s *source) restored(b backup.Bucket, at time.Time, model Model) *source {
	r := &source{t: s.t, fsys: vfs.NewMem(), opts: s.opts, clock: s.clock, model: maps.Clone(model), rng: s.rng}
	Must(s.t, backup.RestoreOn(s.t.Context(), r.fsys, "store", b, at))
	r.open()
	return r
}

// write makes n random writes, a second after the last ones.
func (s *source) write(n int) {
	s.t.Helper()
	s.clock.Advance(time.Second)
	for range n {
		i := s.rng.IntN(200)
		op := winnow.Op{Kind: winnow.OpPut, Key: Key(i), Value: Noise(s.rng.Int(), s.rng.IntN(300))}
		var opts []winnow.PutOption
		switch s.rng.IntN(20) {
		case 0:
			op = winnow.Op{Kind: winnow.OpDeleteRange, Range: winnow.Range{Start: Key(i), End: Key(i + 3)}}
		case 1, 2:
			op.Kind = winnow.OpDelete
		case 3:
			op.Expiry = Epoch.Add(1000 * time.Hour)
			opts = append(opts, winnow.WithExpiry(op.Expiry))
		}
		Must(s.t, Perform(s.DB, op, opts...))
		s.model.Apply(op, Epoch)
	}
}

// A point is what a store held at some time.
type point struct {
	time  time.Time
	model Model
}

func (s *source) point() point { return point{s.clock.Now(), maps.Clone(s.model)} }

// backUp writes some more, rewrites every table, and makes a backup.
func (s *source) backUp(b backup.Bucket) point {
	s.t.Helper()
	s.write(40)
	Must(s.t, s.Compact(s.t.Context(), winnow.Range{}))
	s.write(5)
	Must(s.t, ErrorOf(backup.Create(s.t.Context(), s.DB, b)))
	return s.point()
}

func memBucket() backup.Bucket { return backup.DirOn(vfs.NewMem(), "bucket") }

// restore returns what a store that is restored from b holds. After an error nothing may be left.
func restore(t *testing.T, b backup.Bucket, at time.Time) ([]winnow.Entry, error) {
	t.Helper()
	fsys := vfs.NewMem()
	if err := backup.RestoreOn(t.Context(), fsys, "restored", b, at); err != nil {
		if left, _ := fsys.List("."); len(left) > 0 {
			t.Fatalf("%q is left after %v", left, err)
		}
		return nil, err
	}
	opts := Tiny()
	opts.Now, opts.ReadOnly = new(FakeClock).Now, true
	db := OpenStore(t, "restored", opts, OnFS(fsys))
	entries, err := ScanAll(db.Scan(winnow.Range{}))
	Must(t, errors.Join(err, db.Check(t.Context()), db.Close()))
	return entries, nil
}

func wantPoints(t *testing.T, b backup.Bucket, points ...point) {
	t.Helper()
	for _, p := range points {
		got, err := restore(t, b, p.time)
		Must(t, err)
		WantEntries(t, got, p.model.Scan(winnow.Range{}, Epoch))
	}
}

// wantLatest checks that the bucket is sound, and that its latest state is one of models.
func wantLatest(t *testing.T, b backup.Bucket, models ...Model) {
	t.Helper()
	got, err := restore(t, b, time.Time{})
	Must(t, errors.Join(err, backup.Verify(t.Context(), b)))
	if !slices.ContainsFunc(models, func(m Model) bool { return slices.EqualFunc(got, m.Scan(winnow.Range{}, Epoch), SameEntry) }) {
		WantEntries(t, got, models[0].Scan(winnow.Range{}, Epoch))
	}
}

func names(t *testing.T, b backup.Bucket, prefixes ...string) (all []string) {
	t.Helper()
	for _, prefix := range prefixes {
		for o, err := range b.List(t.Context(), prefix) {
			Must(t, err)
			all = append(all, o.Name)
		}
	}
	return all
}

var everything = []string{"bases/", "objects/", "segments/"}

func get(t *testing.T, b backup.Bucket, name string) []byte {
	t.Helper()
	r, err := b.Get(t.Context(), name)
	Must(t, err)
	data, err := io.ReadAll(r)
	Must(t, errors.Join(err, r.Close()))
	return data
}

func section(data []byte) *io.SectionReader {
	return io.NewSectionReader(bytes.NewReader(data), 0, int64(len(data)))
}

func replace(t *testing.T, b backup.Bucket, name string, data []byte) {
	t.Helper()
	Must(t, errors.Join(b.Delete(t.Context(), name), b.Put(t.Context(), name, section(data))))
}

func clone(t *testing.T, b backup.Bucket) backup.Bucket {
	t.Helper()
	c := memBucket()
	for _, name := range names(t, b, everything...) {
		replace(t, c, name, get(t, b, name))
	}
	return c
}

// A hooked bucket calls before ahead of each operation, which fails with its error.
type hooked struct {
	backup.Bucket
	before func(op, name string) error
}

func (h hooked) Put(ctx context.Context, name string, content *io.SectionReader) error {
	if err := h.before("put", name); err != nil {
		return err
	}
	return h.Bucket.Put(ctx, name, content)
}

func (h hooked) Get(ctx context.Context, name string) (io.ReadCloser, error) {
	if err := h.before("get", name); err != nil {
		return nil, err
	}
	return h.Bucket.Get(ctx, name)
}

func (h hooked) List(ctx context.Context, prefix string) iter.Seq2[backup.Object, error] {
	if err := h.before("list", prefix); err != nil {
		return func(yield func(backup.Object, error) bool) { yield(backup.Object{}, err) }
	}
	return h.Bucket.List(ctx, prefix)
}

func (h hooked) Delete(ctx context.Context, name string) error {
	if err := h.before("delete", name); err != nil {
		return err
	}
	return h.Bucket.Delete(ctx, name)
}
