package backup

import (
	"context"
	"errors"
	"io/fs"
	"slices"
	"sort"
	"time"
)

// Info describes a backup.
type Info struct {
	// Number counts the bucket's backups from 1.
	Number uint64
	// History is the number of the first backup in the same line of writes. A restored store starts
	// a new one.
	History uint64
	// Time is when the store held what the backup holds.
	Time time.Time
	// Until is the last time up to which the changes that follow it are in the bucket, or else Time.
	Until time.Time
	// Bytes is the size of its files, and Added that of those which it shares with no earlier backup.
	Bytes, Added int64
}

func (r *record) info() Info {
	info := Info{Number: r.Number, History: r.History, Time: r.Time, Until: r.Time}
	for _, f := range r.Files {
		if info.Bytes += f.Size; f.Base == r.Number {
			info.Added += f.Size
		}
	}
	return info
}

// List returns the backups in a bucket, oldest first.
func List(ctx context.Context, from Bucket) ([]Info, error) {
	if err := checkBucket(from); err != nil {
		return nil, err
	}
	records, err := recordsBackTo(ctx, from, func(*record) bool { return false })
	if err != nil {
		return nil, err
	}
	chains, err := listChains(ctx, from)
	if err != nil {
		return nil, err
	}
	slices.Reverse(records)
	infos := make([]Info, len(records))
	err = forEach(ctx, len(records), func(ctx context.Context, i int) error {
		r, c := records[i], chains[records[i].History]
		infos[i] = r.info()
		var next *record
		if i+1 < len(records) {
			if next = records[i+1]; next.History == r.History {
				c = c[:sort.Search(len(c), func(j int) bool { return c[j].after >= next.Position.Seq })]
			}
		}
		until, err := c.lastTime(ctx, from, r)
		if infos[i].Until = until; next != nil && until.After(next.Time) {
			infos[i].Until = next.Time
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return infos, nil
}

// lastTime returns the time of the last frame that follows base r with no gap between them.
func (c chain) lastTime(ctx context.Context, b Bucket, r *record) (time.Time, error) {
	for _, e := range slices.Backward(c.from(r.Position.Seq)) {
		s, err := readSegment(ctx, b, e, false)
		switch {
		case errors.Is(err, fs.ErrNotExist): // pruned meanwhile
			return r.Time, nil
		case err != nil:
			return r.Time, err
		case s.Last.Seq <= r.Position.Seq:
			return r.Time, nil
		case s.After == s.Previous || s.After <= r.Position.Seq: // or else it belongs with the next base
			return s.time(), nil
		}
	}
	return r.Time, nil
}
