package winnowraft

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"runtime"
	"slices"

	"github.com/winnow/winnow"
)

const (
	proposers   = 2    // so that one proposal is gathered while another is replicated
	maxRequests = 1024 // in a proposal, and waiting for one
)

// A submission is a request on its way to the log.
type submission struct {
	ctx     context.Context
	request []byte
	alone   bool
	done    chan result
}

type result struct {
	outcome outcome
	err     error
}

// submit replicates a request, and reports whether its checks were met.
func (n *Node) submit(ctx context.Context, request []byte, alone bool) (bool, error) {
	if len(request) > MaxWriteSize {
		return false, tooLarge("write", len(request), MaxWriteSize)
	} else if err := n.usable(ctx); err != nil {
		return false, err
	}
	s := &submission{ctx, request, alone, make(chan result, 1)}
	queue := n.submissions
	for {
		select {
		case queue <- s:
			queue = nil
		case r := <-s.done:
			return r.met()
		case <-ctx.Done():
			return false, n.interrupted(ctx)
		case <-n.ctx.Done():
			return false, errClosed
		}
	}
}

func (r result) met() (bool, error) {
	switch {
	case r.err != nil:
		return false, fmt.Errorf("winnowraft: %w", r.err)
	case r.outcome == outcomeTooLarge:
		return false, fmt.Errorf("winnowraft: a key is too long, or there are too many keyspaces: %w", winnow.ErrTooLarge)
	case r.outcome == outcomeMerge:
		return false, fmt.Errorf("winnowraft: the merge operator refused an operand, or failed: %w", winnow.ErrMerge)
	}
	return r.outcome == outcomeDone, nil
}

// runProposer is one session. Its name is new with each start, so it needs no memory of its own.
func (n *Node) runProposer() {
	session := []byte(rand.Text())
	var next *submission
	for serial := uint64(1); ; serial++ {
		if next == nil {
			select {
			case next = <-n.submissions:
			case <-n.ctx.Done():
				return
			}
		}
		var group []*submission
		group, next = n.gather(next)
		n.replicate(session, serial, group)
	}
}

// gather returns first with the submissions that wait behind it, and one that has to go alone, or nil.
func (n *Node) gather(first *submission) (group []*submission, next *submission) {
	runtime.Gosched() // callers that were answered together come back together
	group = []*submission{first}
	for size := len(first.request); !first.alone && size < groupSize-4*maxRequests && len(group) < maxRequests; {
		select {
		case s := <-n.submissions:
			if s.alone {
				return group, s
			}
			group, size = append(group, s), size+len(s.request)
		default:
			return group, nil
		}
	}
	return group, nil
}

// replicate repeats a proposal, unchanged, until it is answered or none of its callers waits.
func (n *Node) replicate(session []byte, serial uint64, group []*submission) {
	proposal := appendProposalHead(nil, session, serial)
	abandoned := func(s *submission) bool { return s.ctx.Err() != nil }
	awaited := func(s *submission) bool { return !abandoned(s) }
	group = slices.DeleteFunc(group, abandoned)
	for _, s := range group {
		proposal = appendBytes(proposal, s.request)
	}
	// Once an attempt may have reached the log, a refusal of another does not show that none did.
	for inDoubt := false; n.ctx.Err() == nil && slices.ContainsFunc(group, awaited); {
		var outcomes []outcome
		var err error
		if inDoubt && len(proposal) > groupSize {
			outcomes, err = n.storedOutcomes(session, serial)
		}
		if outcomes == nil && err == nil {
			outcomes, _, err = n.askLeader(callPropose, proposal)
		}
		if _, refused := errors.AsType[refusal](err); err != nil && (!refused || inDoubt) {
			_, unsent := errors.AsType[notLeader](err)
			inDoubt = inDoubt || !unsent
			n.counts.retries.Add(1)
			continue
		} else if err == nil && len(outcomes) != len(group) {
			err = errMalformed
		}
		for i, s := range group {
			if err != nil {
				s.done <- result{err: err}
			} else {
				s.done <- result{outcome: outcomes[i]}
			}
		}
		n.counts.writes.Add(int64(len(group)))
		return
	}
}

// storedOutcomes returns those of a proposal that has been applied, or nil. If a large one has cost
// a leader its place, more copies of it in the log would do the same to the next.
func (n *Node) storedOutcomes(session []byte, serial uint64) ([]outcome, error) {
	if err := n.catchUp(); err != nil {
		return nil, err
	}
	if s, err := n.machine.current(); err == nil {
		if last, outcomes, err := s.lastOf(session); err == nil && last == serial {
			return outcomes, nil
		}
	}
	return nil, nil
}
