package backup

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"sync"
	"sync/atomic"
	"time"

	"github.com/winnow/winnow"
	"github.com/winnow/winnow/internal/crypt"
	"github.com/winnow/winnow/internal/engine/work"
	"github.com/winnow/winnow/internal/manifest"
)

const (
	// A new base is due when the segments since the last outweigh the store, or else leastOutweighed.
	// Each is a request to a restore, so it weighs at least leastWeight, and there are at most maxSegments.
	leastWeight   = 16 << 10
	maxSegments   = 20_000
	lastBaseRetry = 10 * time.Minute
	// ownerChecks is after how many intervals a session looks whether another store has made a base.
	ownerChecks = 10
)

var leastOutweighed int64 = 256 << 20 // tests lower it

// errStartAgain ends a session whose feed or bucket has to be looked at afresh.
var errStartAgain = errors.New("the stream has to start again")

// A session uploads the feed from one position on.
type session struct {
	*stream
	queue    frameQueue
	after    uint64 // the last write before the next segment
	previous uint64 // the last write in the segment before that

	base      uint64     // the number of the latest that is known
	baseKey   *crypt.Key // that is known to open it, or nil
	checkedAt time.Time
	unchecked bool // a segment has been sent since
	segments  int  // since that base
	weight    int64
	rebasing  atomic.Bool
}

func (s *stream) runSession(ctx context.Context) error {
	t, err := readTip(ctx, s.store, s.bucket)
	if err != nil {
		return err
	}
	if err := s.checkOwner(t); err != nil {
		return err
	}
	resumes := t.leadsTo(s.store) && (s.gapAt == nil || *s.gapAt != t.end())
	seq := s.store.Tree.Visible()
	from := s.store.Tree.Feed().Position(seq)
	if resumes {
		from = t.end()
	}
	return s.runFrom(ctx, t, from, resumes)
}

// checkOwner refuses, once the stream has a history, any other that is not a start from nothing.
func (s *stream) checkOwner(t tip) error {
	if err := t.admit(s.store); err != nil {
		return err
	}
	if s.history != 0 && t.base != nil && !t.damaged && !t.leadsTo(s.store) && !t.isForgotten(s.store) {
		return fmt.Errorf("%w: a copy of this store is writing there too", ErrOtherStore)
	}
	return nil
}

// runFrom reads the feed already while it makes the first base, which may take long.
func (s *stream) runFrom(ctx context.Context, t tip, from manifest.Position, resumes bool) error {
	var helpers sync.WaitGroup
	defer helpers.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	n := &session{stream: s, after: from.Seq, checkedAt: time.Now()}
	reader := newFrameReader(s, s.store.Cursor(from), &n.queue)
	helpers.Go(func() { reader.run(ctx) })

	base := t.base
	if !resumes {
		var err error
		if base, err = create(ctx, s.store, s.bucket); err != nil {
			return err
		}
	}
	if key := s.store.Tree.Keys().Key(); key != nil {
		if _, err := base.newImport(key); err == nil {
			n.baseKey = key
		}
	}
	if t.segment != nil && t.segment.History == base.History {
		n.previous = t.segment.Last.Seq
	}
	if resumes {
		for _, e := range t.chain.from(base.Position.Seq) {
			n.count(e.Size)
		}
	}
	s.history, s.gapAt, n.base = base.History, nil, base.Number
	return n.run(ctx, &helpers, from)
}

func (n *session) count(size int64) {
	n.segments, n.weight = n.segments+1, n.weight+max(size, leastWeight)
}

func (n *session) run(ctx context.Context, helpers *sync.WaitGroup, at manifest.Position) error {
	for {
		next, err := n.queue.take(ctx)
		if err == nil && len(next.frames) > 0 {
			at, err = next.last, n.send(ctx, next)
		}
		if err == nil {
			err = n.checkBucket(ctx, errors.Is(next.end, errEnded))
		}
		if err != nil {
			return err
		}
		n.succeeded(next.safeAt)
		switch {
		case errors.Is(next.end, errEnded):
			return n.leaveUnderPresentKey(ctx)
		case errors.Is(next.end, winnow.ErrGap):
			n.gapAt = &at
			return startAgain(ctx, n.interval/10) // so that a feed which keeps failing makes no flood of bases
		case next.end != nil:
			return next.end
		}
		n.rebase(ctx, helpers)
	}
}

func startAgain(ctx context.Context, delay time.Duration) error {
	if err := work.Sleep(ctx, delay); err != nil {
		return err
	}
	return errStartAgain
}

// send keeps trying, so that the frames keep their times through an outage.
func (n *session) send(ctx context.Context, next frames) error {
	s := &segment{
		layout: layout{Version: layoutVersion}, History: n.history, Store: storeID(n.store),
		After: n.after, Last: next.last, Previous: n.previous, Frames: next.frames,
	}
	data, err := s.encode(n.store.Tree.Keys())
	for err == nil {
		// After a silence a free name proves nothing: a copy of the store may have taken it, and pruned it.
		n.unchecked = true
		if err := n.checkBucket(ctx, false); err != nil {
			return err
		}
		err = claim(ctx, n.bucket, s.name(), data)
		if errors.Is(err, fs.ErrExist) { // another stream has been there, and may be of this very store
			return startAgain(ctx, n.interval/10)
		} else if err == nil {
			n.after, n.previous, n.unchecked = s.Last.Seq, s.Last.Seq, true
			n.count(int64(len(data)))
			return nil
		}
		err = n.pause(ctx, err)
	}
	return err
}

// isOwn reports whether a base has the writes of this store, and not those of a copy of its directory.
func (n *session) isOwn(r *record) bool {
	_ = n.store.Refresh() // or else the next session reports it
	return r.Store == storeID(n.store) && n.store.Tree.Feed().Has(r.Position)
}

// checkBucket notices, around an upload, that the bucket has been emptied or has
// gone to another store. If it cannot be read now, the next check will do.
func (n *session) checkBucket(ctx context.Context, last bool) error {
	if !n.unchecked || !last && time.Since(n.checkedAt) < ownerChecks*n.interval {
		return nil
	}
	n.checkedAt = time.Now()
	numbers, err := listBases(ctx, n.bucket)
	if err == nil && (len(numbers) == 0 || numbers[len(numbers)-1] != n.base) {
		var latest *record
		switch latest, err = latestRecord(ctx, n.bucket); {
		case err != nil:
		case latest == nil || latest.History != n.history || !n.isOwn(latest):
			return errStartAgain
		default:
			n.base, n.segments, n.weight = latest.Number, 0, 0
		}
	}
	n.unchecked = err != nil
	return nil
}

// leaveUnderPresentKey makes the base that a change of key calls for, if that is not there yet. Whoever
// has seen the stream end well may destroy the old key.
func (n *session) leaveUnderPresentKey(ctx context.Context) error {
	key := n.store.Tree.Keys().Key()
	if key == nil {
		return nil
	}
	latest, err := latestRecord(ctx, n.bucket)
	if err == nil && latest != nil {
		if _, err = latest.newImport(key); errors.Is(err, winnow.ErrKey) {
			_, err = create(ctx, n.store, n.bucket)
		}
	}
	return err
}

// rebase has a base made beside the segments when one is due, or the store has a new key.
func (n *session) rebase(ctx context.Context, helpers *sync.WaitGroup) {
	view, key := n.store.Tree.Peek(), n.store.Tree.Keys().Key()
	due := n.segments >= maxSegments || n.weight > max(view.Keyspaces.Weight+view.MemtableBytes(), leastOutweighed)
	if !due && key == n.baseKey || n.rebasing.Swap(true) {
		return
	}
	n.segments, n.weight, n.baseKey = 0, 0, key
	helpers.Go(func() {
		defer n.rebasing.Store(false)
		defer n.setBaseFailure(nil)
		// No failure ends the stream. If the store is damaged, the segments are what will save it.
		for delay := time.Second; ; delay = min(2*delay, lastBaseRetry) {
			_, err := create(ctx, n.store, n.bucket)
			if n.setBaseFailure(err); err == nil || work.Sleep(ctx, delay) != nil {
				return
			}
		}
	})
}
