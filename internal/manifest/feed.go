package manifest

import (
	"crypto/rand"
	"encoding/binary"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/winnow/winnow/internal/base"
)

// spareEpochs is how many epochs are remembered whatever the history holds.
const spareEpochs = 64

// Feed is what a store of format 2 records for its change feed. It never changes once it is in a State.
type Feed struct {
	Store     uint64 // random, and new for each checkpoint and restore
	FromEmpty bool   // the store held nothing before write 1
	Limit     int64  // the bytes of history to keep, as its last writer asked
	Epochs    []Epoch
	History   []PastLog // oldest first; each goes on from the one before, and the last ends at State.LastSeq
}

// An Epoch is the writes of one writer, up to a failure or its end. The numbers of writes that were
// lost are used again, but only in another epoch, so the two together name a write for good.
type Epoch struct {
	ID    uint64 // random
	After uint64 // the last write before it
	Log   uint64 // logs up to this number belong to earlier epochs
}

// A PastLog is a log that was kept after its flush. It is durable, and holds the writes from After+1 to Last.
type PastLog struct {
	Number      uint64
	After, Last uint64
	Size        int64
}

// A Position is the state of a store after a write.
type Position struct{ Epoch, Seq uint64 }

// MarshalText implements encoding.TextMarshaler.
func (p Position) MarshalText() ([]byte, error) { return []byte(p.String()), nil }

func (p Position) String() string { return fmt.Sprintf("%016x-%d", p.Epoch, p.Seq) }

// UnmarshalText accepts only what MarshalText gives.
func (p *Position) UnmarshalText(text []byte) error {
	epoch, seq, _ := strings.Cut(string(text), "-")
	var parsed Position
	parsed.Epoch, _ = strconv.ParseUint(epoch, 16, 64)
	parsed.Seq, _ = strconv.ParseUint(seq, 10, 64)
	if parsed.String() != string(text) {
		return fmt.Errorf("winnow: %.60q is not a position", text)
	}
	*p = parsed
	return nil
}

func randomID() uint64 {
	var b [8]byte
	rand.Read(b[:])
	return binary.LittleEndian.Uint64(b[:]) | 1
}

// NewEpoch returns an epoch that follows a write, and the logs up to a number.
func NewEpoch(after, log uint64) Epoch { return Epoch{randomID(), after, log} }

// newFeed returns the feed of a state that has none.
func (s State) newFeed() *Feed {
	return &Feed{Store: randomID(), FromEmpty: s.LastSeq == 0 && s.Keyspaces.Weight == 0, Epochs: []Epoch{NewEpoch(s.LastSeq, 0)}}
}

// Position returns the position after a write. It is zero if f is nil, or no longer knows the write's epoch.
func (f *Feed) Position(seq uint64) Position {
	if f == nil || seq < f.Epochs[0].After {
		return Position{}
	}
	i := len(f.Epochs) - 1
	for i > 0 && f.Epochs[i].After >= seq {
		i--
	}
	return Position{f.Epochs[i].ID, seq}
}

// Has reports whether p is in the store's line of writes, provided that the store has come that far.
func (f *Feed) Has(p Position) bool { return p.Epoch != 0 && f.Position(p.Seq) == p }

// LastIn returns a bound on the writes in a log. Any records beyond it are of writes that failed.
func (f *Feed) LastIn(log uint64) uint64 {
	if i := slices.IndexFunc(f.Epochs, func(e Epoch) bool { return e.Log >= log }); i >= 0 {
		return f.Epochs[i].After
	}
	return math.MaxUint64
}

// Past returns the log with the given number, if the history has it.
func (f *Feed) Past(number uint64) (PastLog, bool) {
	if f != nil {
		for _, l := range slices.Backward(f.History) {
			if l.Number <= number {
				return l, l.Number == number
			}
		}
	}
	return PastLog{}, false
}

// WithEpoch returns the epochs with e added, and without those that have no write or are long past.
func (f *Feed) WithEpoch(e Epoch) []Epoch {
	epochs := f.Epochs
	for len(epochs) > 1 && epochs[len(epochs)-1].After >= e.After {
		epochs = epochs[:len(epochs)-1]
	}
	for len(epochs) > spareEpochs && (len(f.History) == 0 || epochs[1].After < f.History[0].After) {
		epochs = epochs[1:]
	}
	return append(slices.Clip(epochs), e)
}

// encode gives random numbers a fixed width, so that a simulation writes the same lengths each time.
func (f *Feed) encode(e *base.Encoder) {
	*e = binary.LittleEndian.AppendUint64(*e, f.Store)
	if f.FromEmpty {
		e.Uint(1)
	} else {
		e.Uint(0)
	}
	e.Size(f.Limit)
	e.Uint(uint64(len(f.Epochs)))
	for _, epoch := range f.Epochs {
		*e = binary.LittleEndian.AppendUint64(*e, epoch.ID)
		e.Uint(epoch.After)
		e.Uint(epoch.Log)
	}
	e.Uint(uint64(len(f.History)))
	for _, l := range f.History {
		for _, v := range [...]uint64{l.Number, l.After, l.Last, uint64(l.Size)} {
			e.Uint(v)
		}
	}
}

func decodeFeed(d *base.Decoder) *Feed {
	id := func() uint64 {
		if b := d.Take(8); b != nil {
			return binary.LittleEndian.Uint64(b)
		}
		return 0
	}
	f := &Feed{Store: id(), FromEmpty: d.UpTo(1) == 1, Limit: d.UpTo(math.MaxInt64)}
	for range d.Count() {
		f.Epochs = append(f.Epochs, Epoch{id(), d.Seq(), d.Uint()})
	}
	for range d.Count() {
		f.History = append(f.History, PastLog{fileNumber(d), d.Seq(), d.Seq(), d.Size()})
	}
	if len(f.Epochs) == 0 {
		d.Fail()
	}
	return f
}
