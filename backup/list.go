package backup

import (
	"context"
	"slices"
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
	var infos []Info
	for _, r := range slices.Backward(records) {
		infos = append(infos, r.info())
	}
	return infos, nil
}
