package background

import (
	"errors"
	"fmt"
	"iter"
	"time"

	"github.com/winnow/winnow/internal/base"
	"github.com/winnow/winnow/internal/manifest"
	"github.com/winnow/winnow/sstable"
)

// verifyDelay is how soon a table that gave an I/O error is read again.
const verifyDelay = time.Second

// Damage returns an error for each of files that is marked as damaged.
func Damage(files iter.Seq[manifest.Stored]) error {
	var errs []error
	for f := range files {
		if err := f.Damage(); err != nil {
			errs = append(errs, fmt.Errorf("compactions go around %s: %w", f.Path(), err))
		}
	}
	return errors.Join(errs...)
}

func damageIn(runs []*manifest.Run) error { return Damage((&manifest.Version{Runs: runs}).Files()) }

func (t task) damage() error { return damageIn(t.plan.Inputs) }

// avoidDamage returns err, unless it came from a damaged input. That is no failure to wait out:
// the next plan goes around the table.
func (c *Compactor) avoidDamage(t task, err error) error {
	if err == nil || t.plan.Move || t.damage() == nil {
		return err
	}
	c.parts.Counters.BackgroundErrors.Add(1)
	c.parts.Logger.Error("a compaction met a damaged table", "error", err)
	return nil
}

func (c *Compactor) verifyLater(t task) {
	if t.damage() != nil || Damage((&manifest.Version{Blobs: t.situation.Version.Blobs}).Files()) != nil {
		c.Verifier.KickIn(verifyDelay)
	}
}

// verify clears the mark of each file that gave an I/O error and can now be read.
func (c *Compactor) verify() (bool, error) {
	keyspaces, _ := c.parts.Tree.Survey()
	defer c.parts.Tree.EndSurvey(keyspaces)
	for _, k := range keyspaces.All {
		c.verifyKeyspace(k)
	}
	return false, nil
}

func (c *Compactor) verifyKeyspace(k *manifest.Keyspace) {
	for f := range k.Version.Files() {
		if damage := f.Damage(); damage == nil || errors.Is(damage, base.ErrCorrupt) {
			continue
		}
		err := readThrough(f)
		f.MarkDamaged(nil)
		f.MarkDamaged(err)
		if err == nil {
			c.Worker.Kick()
			c.changed(k.ID)
		} else {
			c.Verifier.KickIn(10 * verifyDelay)
		}
	}
}

func readThrough(f manifest.Stored) error {
	t, isTable := f.(*manifest.Table)
	if !isTable {
		return f.File().Pieces(func([]byte, int64) error { return nil })
	}
	r, err := t.Reader()
	if err != nil {
		return err
	}
	var it sstable.Iterator
	it.Init(r, base.MaxSeq)
	for e := it.SeekGE(nil); e != nil; {
		e = it.Next()
	}
	return it.Err()
}
