package background

import (
	"errors"
	"fmt"
	"time"

	"github.com/winnow/winnow/internal/base"
	"github.com/winnow/winnow/internal/manifest"
	"github.com/winnow/winnow/sstable"
)

// verifyDelay is how soon a table that gave an I/O error is read again.
const verifyDelay = time.Second

// Damage returns an error for each table of v that is marked as damaged.
func Damage(v *manifest.Version) error {
	var errs []error
	for _, t := range v.Tables() {
		if err := t.Damage(); err != nil {
			errs = append(errs, fmt.Errorf("compactions go around %s: %w", t.Path(), err))
		}
	}
	return errors.Join(errs...)
}

func (t task) damage() error { return Damage(&manifest.Version{Runs: t.plan.Inputs}) }

// avoidDamage returns err, unless it came from a damaged input. That is no failure to wait out:
// the next plan goes around the table.
func (c *Compactor) avoidDamage(t task, err error) error {
	if err == nil || t.damage() == nil {
		return err
	}
	c.parts.Counters.BackgroundErrors.Add(1)
	c.parts.Logger.Error("a compaction met a damaged table", "error", err)
	return nil
}

func (c *Compactor) verifyLater(t task) {
	if t.damage() != nil {
		c.Verifier.KickIn(verifyDelay)
	}
}

// verify clears the mark of each table that gave an I/O error and can now be read.
func (c *Compactor) verify() (bool, error) {
	ref, err := c.parts.Tree.Acquire(nil)
	if err != nil {
		return false, err
	}
	defer c.parts.Tree.Release(ref)
	for _, t := range ref.View.Version.Tables() {
		if damage := t.Damage(); damage == nil || errors.Is(damage, base.ErrCorrupt) {
			continue
		}
		err := readThrough(t)
		t.MarkDamaged(nil)
		t.MarkDamaged(err)
		if err == nil {
			c.Worker.Kick()
		} else {
			c.Verifier.KickIn(10 * verifyDelay)
		}
	}
	return false, nil
}

func readThrough(t *manifest.Table) error {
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
