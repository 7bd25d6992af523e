package records

import (
	"bufio"
	"io"
	"time"

	"github.com/winnow/winnow/cmd/internal/textio"
)

// An Operation is part of a change. What is nil, empty for a string, or zero is left out.
type Operation struct {
	Name, Keyspace         string
	Key, Value, Start, End []byte
	Expiry                 time.Time
}

// A ChangeWriter writes changes as JSON Lines, and spells keys and values as a Writer does.
type ChangeWriter struct{ w Writer }

// NewChangeWriter returns a ChangeWriter to w.
func NewChangeWriter(w io.Writer, asHex bool) *ChangeWriter {
	return &ChangeWriter{Writer{out: bufio.NewWriter(w), opts: WriteOptions{Hex: asHex}}}
}

// Write passes on one whole line. An empty position is left out.
func (c *ChangeWriter) Write(position string, ops ...Operation) error {
	w := &c.w
	if w.char('{'); position != "" {
		w.text(`"position":"` + position + `",`)
	}
	w.text(`"ops":[`)
	for i, op := range ops {
		if i > 0 {
			w.char(',')
		}
		w.operation(op)
	}
	w.text("]}\n")
	return w.out.Flush()
}

func (w *Writer) operation(op Operation) {
	if w.text(`{"op":"` + op.Name + `"`); op.Keyspace != "" {
		w.text(`,"keyspace":"`)
		w.encoded([]byte(textio.Escape(op.Keyspace)), appendEscaped)
		w.char('"')
	}
	member := func(start string, b []byte) {
		if b != nil {
			w.member(start, b)
		}
	}
	member(`,"`+keyName, op.Key)
	member(`,"`+valueName, op.Value)
	member(`,"start`, op.Start)
	member(`,"end`, op.End)
	w.endObject(op.Expiry)
}
