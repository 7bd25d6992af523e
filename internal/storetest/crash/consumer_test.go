package crash

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/winnow/winnow"
	. "github.com/winnow/winnow/internal/storetest"
)

// A simConsumer follows the feed of a simulation's store, through its crashes.
type simConsumer struct {
	replica Model // of all keyspaces, as in the ledger
	at      winnow.Position
	// mayMeetGap is set by a load, an upgrade or a fault.
	mayMeetGap bool
}

func (c *simConsumer) apply(op winnow.Op) {
	switch op.Kind {
	case winnow.OpDropKeyspace:
		i := slices.IndexFunc(simKeyspaces, func(k simKeyspace) bool { return k.name == op.Keyspace })
		op = winnow.Op{Kind: winnow.OpDeleteRange, Range: simKeyspaces[i].keys}
	case winnow.OpMerge:
		if !c.replica[string(op.Key)].Expiry.Equal(op.Expiry) { // operands expire with their key, so that had expired
			delete(c.replica, string(op.Key))
		}
	}
	c.replica.Apply(op, Epoch)
}

// follow returns the consumer as it is after all the commits in db, which must leave it with want.
func (s *simulation) follow(db *winnow.DB, want []winnow.Entry) (simConsumer, error) {
	ctx, cancel := context.WithTimeout(context.Background(), Patience)
	defer cancel()
	c, end := simConsumer{replica: maps.Clone(s.consumer.replica), at: s.consumer.at}, db.Stats().Feed.Position
	for change, err := range db.Changes(ctx, c.at) {
		if errors.Is(err, winnow.ErrGap) && (s.consumer.mayMeetGap || !s.has(wholeHistory)) {
			s.tally[tallyFeedGaps]++
			return simConsumer{replica: ledgerOf(want).present, at: end}, nil
		} else if err != nil {
			return c, err
		}
		for _, op := range change.Ops {
			c.apply(op)
		}
		if c.at = change.Position; c.at == end {
			break
		}
	}
	WantEntries(s, c.replica.Scan(winnow.Range{}, s.clock.Now()), want)
	return c, nil
}

// consume makes a write first, so that there is a change to wait for.
func (s *simulation) consume() error {
	if err := s.batch(); err != nil {
		return err
	}
	if err := s.durably(s.db.Sync()); err != nil {
		return err
	}
	c, err := s.follow(s.db, s.acknowledged())
	if err == nil {
		s.consumer = c
	}
	return err
}

// mayErase is false where files may fail to be removed, which EraseHistory would wait for.
func (s *simulation) mayErase() bool { return s.uses(shortHistory) && !s.faulty }

func (s *simulation) eraseHistory() error { return s.durably(EraseStepped(s.db)) }
