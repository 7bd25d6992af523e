package commit

import (
	"github.com/winnow/winnow/internal/base"
	"github.com/winnow/winnow/internal/batch"
	"github.com/winnow/winnow/internal/engine/background"
)

// Check returns the error that would refuse op now, whatever the state of its key.
func (c *Committer) Check(op *base.Entry) error {
	if err := c.Writable(); err != nil {
		return err
	}
	if err := base.CheckLimits(op); err != nil {
		return err
	}
	k, err := c.parts.Tree.Peek().Keyspace(op.Keyspace)
	if err != nil || op.Kind != base.KindMerge {
		return err
	}
	if err := background.NeedFormat2("Merge", c.parts.Tree.Format()); err != nil {
		return err
	}
	return k.Operator.Check(op.Value)
}

// checkMerges returns the error that refuses an operand of b.
func (c *Committer) checkMerges(b *batch.Batch) error {
	var op base.Entry
	for r := batch.NewReader(b.Data); b.Merges && r.Next(&op); {
		if op.Kind == base.KindMerge {
			if err := c.Check(&op); err != nil {
				return err
			}
		}
	}
	return nil
}

// checkKeyspaces returns an error if op or, if that is nil, b is in a keyspace that has been dropped.
// Under the lock that cannot change.
func (c *Committer) checkKeyspaces(op *base.Entry, b *batch.Batch) (err error) {
	view := c.parts.Tree.Peek()
	if op != nil {
		_, err = view.Keyspace(op.Keyspace)
		return err
	}
	for i := 0; i < len(b.Keyspaces) && err == nil; i++ {
		_, err = view.Keyspace(b.Keyspaces[i])
	}
	return err
}
