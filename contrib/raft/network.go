package winnowraft

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/raft"
)

const (
	maxIdleLinks = 16          // to one peer
	maxIdleTime  = time.Minute // a server waits twice as long
)

// A network makes calls to peers, and remembers what their replies said of them.
type network struct {
	ctx     context.Context // ends when the node closes
	cfg     *Config
	log     *LogStore
	health  *health
	applied func() uint64
	self    atomic.Pointer[identity]

	mu    sync.Mutex
	idle  map[raft.Server][]*link
	heard map[raft.ServerID]report
	turns map[raft.ServerID]chan struct{}
}

// A report is what a peer last said of itself.
type report struct {
	at      time.Time
	clock   time.Time
	applied uint64
}

func (n *network) id() raft.ServerID { return n.self.Load().id }

// report returns the zero one if the peer has never replied.
func (n *network) report(id raft.ServerID) (r report, recent bool) {
	if id == n.id() {
		return report{time.Now(), n.cfg.Options.Now(), n.applied()}, true
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	r = n.heard[id]
	return r, time.Since(r.at) < 2*n.cfg.ElectionTimeout
}

// turn returns a peer's semaphore, which has room for one.
func (n *network) turn(id raft.ServerID) chan struct{} {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.turns[id] == nil {
		n.turns[id] = make(chan struct{}, 1)
	}
	return n.turns[id]
}

// call sends one call to a node, whose ID may be empty, and returns the reply.
func (n *network) call(ctx context.Context, to raft.Server, kind frameKind, body []byte) (reply []byte, err error) {
	err = n.withLink(ctx, to, func(l *link) error {
		reply, err = n.exchange(l, kind, body, n.cfg.timeout(int64(len(body))))
		return err
	})
	return reply, err
}

// withLink runs use on a connection, which it breaks if ctx ends and keeps only if use succeeds.
func (n *network) withLink(ctx context.Context, to raft.Server, use func(*link) error) error {
	if n.ctx.Err() != nil {
		return errClosed
	} else if err := n.health.err(); err != nil {
		return err
	}
	to.Suffrage = raft.Voter // it is no part of the key
	l, err := n.take(ctx, to)
	if err == nil {
		stop := context.AfterFunc(ctx, func() { l.raw.Close() })
		if err = use(l); stop() && err == nil {
			n.keep(to, l)
			return nil
		}
		l.raw.Close()
	}
	if err != nil {
		n.closeIdle(func(s raft.Server) bool { return s == to }) // they are likely to be broken too
		return fmt.Errorf("%s: %w", to.Address, err)
	}
	return nil
}

func (n *network) take(ctx context.Context, to raft.Server) (*link, error) {
	n.mu.Lock()
	for len(n.idle[to]) > 0 {
		last := len(n.idle[to]) - 1
		l := n.idle[to][last]
		n.idle[to] = n.idle[to][:last]
		if time.Since(l.idleAt) < maxIdleTime {
			n.mu.Unlock()
			return l, nil
		}
		l.raw.Close()
	}
	n.mu.Unlock()
	l, _, err := n.dial(ctx, to)
	return l, err
}

func (n *network) keep(to raft.Server, l *link) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if len(n.idle[to]) >= maxIdleLinks || n.ctx.Err() != nil {
		l.raw.Close()
		return
	}
	l.idleAt = time.Now()
	n.idle[to] = append(n.idle[to], l)
}

func (n *network) closeIdle(of func(raft.Server) bool) {
	n.mu.Lock()
	defer n.mu.Unlock()
	for to, links := range n.idle {
		if of(to) {
			for _, l := range links {
				l.raw.Close()
			}
			delete(n.idle, to)
		}
	}
}

// exchange sends a frame, and waits for the reply.
func (n *network) exchange(l *link, kind frameKind, body []byte, wait time.Duration) ([]byte, error) {
	if err := l.send(kind, body); err != nil {
		return nil, err
	}
	kind, body, err := l.receive(groupSize, wait)
	if err != nil {
		return nil, err
	}
	d := decoder{rest: body}
	r := report{time.Now(), d.time(), d.number()}
	if d.err != nil {
		return nil, d.err
	} else if err := decodeError(kind, d.rest); err != nil {
		return nil, err
	}
	if l.peer != "" {
		n.mu.Lock()
		n.heard[l.peer] = r
		n.mu.Unlock()
	}
	return d.rest, nil
}

// reply answers a call with body, or with the failure if there is one.
func (n *network) reply(l *link, body []byte, failure error) error {
	if n.ctx.Err() != nil { // see nodeLog.SetUint64
		return errClosed
	}
	kind := replyDone
	if failure != nil {
		kind, body = encodeError(failure)
	}
	head := appendTime(make([]byte, 0, 32+len(body)), n.cfg.Options.Now())
	return l.send(kind, append(appendNumbers(head, n.applied()), body...))
}
