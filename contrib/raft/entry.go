package winnowraft

import (
	"fmt"

	"github.com/winnow/winnow"
)

// What a Node puts in the log:
//
//	entry:    header | time | ticket | proposal, or nothing if the entry only moves the time
//	proposal: session | serial | request...
//	request:  size | losses | step...
//	step:     kind | keyspace | key | value | tag | unbounded | kind of expiry | milliseconds
//
// A request is one call, and is atomic. A proposal is the requests that met on one node.
const entryHeader header = "WnE\x01"

// MaxWriteSize is the most bytes that one write, batch or transaction of a [Node] may take: its
// keys and values, those that it compares or read, and about ten more for each.
const MaxWriteSize = 16 << 20

// reservedKeyspace holds what a state knows about itself.
const reservedKeyspace = "winnow.raft"

type entry struct {
	time   int64  // the cluster's, in Unix milliseconds
	ticket uint64 // by which the leader that made the entry waits for it
	proposal
}

// A session sends one proposal at a time, with rising serials, and repeats it until it has an answer.
type proposal struct {
	session  []byte
	serial   uint64
	requests []request
}

type request struct {
	losses uint64 // conflicts that this transaction has had
	checks []step
	writes []step
}

type step struct {
	kind       stepKind
	keyspace   string
	key, value []byte // of a range, its start and its end
	tag        []byte
	unbounded  bool // the range has no end
	expiry     expiry
}

type stepKind uint64

const (
	checkOperator stepKind = iota + 1 // tag is the name of the keyspace's merge operator
	checkAbsent
	checkValue
	checkKey   // tag is the digest of what was read
	checkRange // likewise
	writePut
	writeMerge
	writeDelete
	writeDeleteRange
	writeCreate // only creates the keyspace, as every write does
	writeDrop   // alone in its proposal, since it is not atomic with anything else
	stepKinds
)

func rangeStep(kind stepKind, keyspace string, r winnow.Range) step {
	return step{kind: kind, keyspace: keyspace, key: r.Start, value: r.End, unbounded: r.End == nil}
}

func (s *step) keyRange() winnow.Range {
	if s.unbounded {
		return winnow.Range{Start: s.key}
	}
	return winnow.Range{Start: s.key, End: append([]byte{}, s.value...)}
}

func checkKeyspaceName(name string) error {
	if len(name) > winnow.MaxNameSize {
		return tooLarge("keyspace's name", len(name), winnow.MaxNameSize)
	} else if name == reservedKeyspace {
		return fmt.Errorf("winnowraft: the keyspace %q is reserved", name)
	}
	return nil
}

func tooLarge(what string, size, limit int) error {
	return fmt.Errorf("winnowraft: the %s has %d bytes, and the limit is %d: %w", what, size, limit, winnow.ErrTooLarge)
}

func appendStep(dst []byte, s step) []byte {
	dst = appendText(appendNumbers(dst, uint64(s.kind)), s.keyspace)
	dst = appendFlag(appendBytes(appendBytes(appendBytes(dst, s.key), s.value), s.tag), s.unbounded)
	return appendNumbers(dst, uint64(s.expiry.kind), uint64(s.expiry.millis))
}

func (d *decoder) step() step {
	s := step{
		kind: stepKind(d.number()), keyspace: d.text(), key: d.bytes(), value: d.bytes(), tag: d.bytes(),
		unbounded: d.flag(), expiry: expiry{expiryKind(d.number()), int64(d.number())},
	}
	if s.kind == 0 || s.kind >= stepKinds || s.expiry.kind >= expiryKinds || checkKeyspaceName(s.keyspace) != nil ||
		s.kind == writeDrop && s.keyspace == "" {
		d.fail()
	}
	return s
}

func (d *decoder) request() request {
	inner := decoder{rest: d.bytes()}
	r := request{losses: inner.number()}
	for len(inner.rest) > 0 {
		if s := inner.step(); s.kind < writePut {
			r.checks = append(r.checks, s)
		} else {
			r.writes = append(r.writes, s)
		}
	}
	if inner.err != nil {
		d.fail()
	}
	return r
}

func appendProposalHead(dst, session []byte, serial uint64) []byte {
	return appendNumbers(appendBytes(dst, session), serial)
}

func decodeProposal(record []byte) (proposal, error) {
	d := decoder{rest: record}
	p := proposal{session: d.bytes(), serial: d.number()}
	for len(d.rest) > 0 {
		p.requests = append(p.requests, d.request())
	}
	for _, r := range p.requests {
		for _, s := range r.writes {
			if s.kind == writeDrop && len(p.requests)+len(r.checks)+len(r.writes) > 2 {
				d.fail()
			}
		}
	}
	if len(p.session) == 0 || len(p.session) > maxSessionSize || p.serial == 0 {
		d.fail()
	}
	return p, d.err
}

const maxSessionSize = 64

func encodeEntry(now int64, ticket uint64, proposal []byte) []byte {
	dst := append(make([]byte, 0, len(proposal)+32), entryHeader...)
	return append(appendNumbers(dst, uint64(now), ticket), proposal...)
}

func decodeEntry(record []byte) (e entry, err error) {
	d := decoder{rest: record}
	d.header(entryHeader)
	e.time, e.ticket = int64(d.number()), d.number()
	if len(d.rest) == 0 {
		return e, d.err
	}
	e.proposal, err = decodeProposal(d.rest)
	return e, err
}

// An outcome is what became of a request. It is stored, so it has nothing that could differ among nodes.
type outcome = byte

const (
	outcomeDone outcome = iota
	outcomeUnmet
	outcomeTooLarge
	outcomeMerge
)
