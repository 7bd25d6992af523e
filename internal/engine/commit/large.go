package commit

import (
	"github.com/winnow/winnow/internal/base"
	"github.com/winnow/winnow/internal/batch"
	"github.com/winnow/winnow/internal/engine/tree"
)

// noteLargeValues records where the log has the large values of op or, if that is nil, of b, so that
// a flush may leave them there. It follows their logging, and needs the lock.
func (c *Committer) noteLargeValues(op *base.Entry, b *batch.Batch) {
	seq := c.lastSeq
	note := func(op *base.Entry, end int64) {
		if seq++; op.Kind == base.KindPut && len(op.Value) >= c.opts.MinKeptSize {
			c.active.LargeValues = append(c.active.LargeValues, tree.LoggedValue{Seq: seq, Offset: end - int64(len(op.Value))})
		}
	}
	if op != nil {
		note(op, c.logEnd)
		return
	}
	var next base.Entry
	for r := batch.NewReader(b.Data); r.Next(&next); {
		note(&next, c.logEnd-int64(r.Left()))
	}
}
