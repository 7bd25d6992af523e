package feed

import (
	"context"
	"errors"
	"io/fs"

	"github.com/winnow/winnow/internal/engine/tree"
	"github.com/winnow/winnow/internal/manifest"
)

// CheckHistory reads every log that is kept as history, and reports all that are damaged. One that is
// missing is only a gap: a full disk takes the files before the manifest can say so.
func CheckHistory(ctx context.Context, t *tree.Tree) error {
	f := t.Feed()
	if f == nil {
		return nil
	}
	var errs []error
	for _, past := range f.History {
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		errs = append(errs, checkLog(t, past))
	}
	return errors.Join(errs...)
}

func checkLog(t *tree.Tree, past manifest.PastLog) error {
	l, err := openLog(t.Dir, past.Number, past.After)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	defer l.close()
	if err = l.extend(pastExtent(past)); err == nil {
		_, err = l.next(past.Last)
	}
	return err
}
