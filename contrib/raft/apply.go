package winnowraft

import (
	"bytes"
	"errors"

	"github.com/winnow/winnow"
)

// apply stores the entry at index, and returns the outcomes of its requests. A proposal that was
// applied before has the outcomes that it had then, and one that its session has given up has none.
//
// An error is this node's own. Nothing of the entry is then stored that a second call would not repeat.
func (s *state) apply(index uint64, e entry) ([]outcome, error) {
	if err := s.moveClock(e.time); err != nil {
		return nil, err
	}
	serial, outcomes, err := s.lastOf(e.session)
	if err != nil {
		return nil, err
	}
	if e.serial <= serial {
		if e.serial < serial {
			outcomes = nil
		}
		_, err := s.write(index, proposal{}, nil)
		return outcomes, err
	}
	if outcomes, err = s.prepare(e.requests); err != nil {
		return nil, err
	}
	for done := false; !done && err == nil; {
		done, err = s.write(index, e.proposal, outcomes)
	}
	return outcomes, err
}

func sessionKey(session []byte) []byte { return append([]byte(sessionKeyPrefix), session...) }

func (s *state) lastOf(session []byte) (serial uint64, outcomes []outcome, err error) {
	record, err := s.reserved.Get(sessionKey(session))
	if errors.Is(err, winnow.ErrNotFound) {
		return 0, nil, nil
	} else if err != nil {
		return 0, nil, err
	}
	d := decoder{rest: record}
	serial, outcomes = d.number(), d.bytes()
	return serial, outcomes, d.finish()
}

// prepare does what cannot be done in a transaction, and returns the outcomes so far.
func (s *state) prepare(requests []request) ([]outcome, error) {
	outcomes := make([]outcome, len(requests))
	for i, r := range requests {
		for _, c := range r.checks {
			if c.kind == checkOperator {
				if err := s.checkOperator(c.keyspace, string(c.tag)); err != nil {
					return nil, err
				}
			}
		}
		for _, w := range r.writes {
			change := s.create
			if w.kind == writeDrop {
				change = s.drop
			}
			if err := change(w.keyspace); errors.Is(err, winnow.ErrTooLarge) {
				outcomes[i] = outcomeTooLarge
			} else if err != nil {
				return nil, err
			}
		}
	}
	return outcomes, nil
}

// write runs the requests that have not failed yet in one transaction, and records how they end.
// If one is refused after some of its writes, nothing is committed and write must be called again.
func (s *state) write(index uint64, p proposal, outcomes []outcome) (done bool, err error) {
	txn := s.db.Begin()
	defer txn.Rollback() //nolint:errcheck // it always returns nil
	next := s.progress
	next.applied = index
	for i, r := range p.requests {
		if outcomes[i] != outcomeDone {
			continue
		}
		if outcomes[i], err = s.check(txn, r.checks); err != nil {
			return false, err
		} else if outcomes[i] != outcomeDone {
			continue
		}
		for j, w := range r.writes {
			opt, expires := w.expiry.at(next.time)
			if outcomes[i], err = refusalOf(w.do(txn.In(s.keyspace(w.keyspace)), opt)); err != nil {
				return false, err
			} else if outcomes[i] != outcomeDone && j > 0 {
				return false, nil
			} else if outcomes[i] != outcomeDone {
				break
			}
			next.lastExpiry = max(next.lastExpiry, expires)
		}
	}
	if p.session != nil {
		if err := txn.In(s.reserved).Put(sessionKey(p.session), appendBytes(appendNumbers(nil, p.serial), outcomes)); err != nil {
			return false, err
		}
	}
	return true, s.commit(txn, next)
}

// refusalOf tells the errors that every node gets from those that are this one's own.
func refusalOf(err error) (outcome, error) {
	switch {
	case errors.Is(err, winnow.ErrTooLarge):
		return outcomeTooLarge, nil
	case errors.Is(err, winnow.ErrMerge):
		return outcomeMerge, nil
	}
	return outcomeDone, err
}

// do makes a write in txn, which is in the step's keyspace.
func (s *step) do(txn *winnow.Txn, opt winnow.PutOption) error {
	switch s.kind {
	case writePut:
		return txn.Put(s.key, s.value, opt)
	case writeMerge:
		return txn.Merge(s.key, s.value, opt)
	case writeDelete:
		return txn.Delete(s.key)
	case writeDeleteRange:
		return txn.DeleteRange(s.keyRange())
	}
	return nil
}

func (s *state) check(txn *winnow.Txn, checks []step) (outcome, error) {
	for _, c := range checks {
		if met, err := c.holds(s.view(txn, c.keyspace)); err != nil {
			return refusalOf(err)
		} else if !met {
			return outcomeUnmet, nil
		}
	}
	return outcomeDone, nil
}

func (s *step) holds(v winnow.Reader) (bool, error) {
	switch s.kind {
	case checkAbsent:
		found, err := v.Has(s.key)
		return !found, err
	case checkValue:
		value, _, err := v.GetWithExpiry(s.key)
		if errors.Is(err, winnow.ErrNotFound) {
			return false, nil
		}
		return bytes.Equal(value, s.value), err
	case checkKey, checkRange:
		sum, err := s.digest(v)
		return bytes.Equal(sum, s.tag), err
	}
	return true, nil
}
