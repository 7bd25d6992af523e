package winnowraft

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/winnow/winnow"
)

// A peer is a directory and an address, with the Node that runs there now.
type peer struct {
	*Node
	t      *testing.T
	config Config
	port   *port
	skew   atomic.Int64 // of its clock
	cut    atomic.Bool  // nothing reaches it or leaves it
	mute   atomic.Int64 // so many replies to its proposals are lost
}

// A group is the peers of one test.
type group struct {
	t     *testing.T
	ctx   context.Context // its deadline only turns a hang into a failure
	edit  func(*Config)
	peers []*peer
	known sync.Map // the peers, by address
}

// newGroup starts a cluster. The keyspace "sums" has an operator.
func newGroup(t *testing.T, size int, edit func(*Config)) *group {
	t.Parallel()
	return startGroup(t, size, edit)
}

// steady is for a test that needs its leader to stay, however busy the machine.
func steady(c *Config) { c.ElectionTimeout = 10 * time.Second }

func startGroup(t *testing.T, size int, edit func(*Config)) *group {
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	t.Cleanup(cancel)
	g := &group{t: t, ctx: ctx, edit: edit}
	var addrs []string
	for range size {
		addrs = append(addrs, g.add().config.Addr)
	}
	for _, p := range g.peers {
		p.config.Peers = addrs
		p.open()
	}
	if size > 0 { // so that a long election timeout costs no time; an election under way does as well
		first := g.peers[0]
		_ = first.transport.serveCampaign(appendNumbers(nil, 1))
	}
	return g
}

// add makes a peer that is not open yet.
func (g *group) add() *peer {
	p := &peer{t: g.t, port: newPort(g.t)}
	p.config = Config{
		Dir: g.t.TempDir(), Addr: p.port.Addr().String(), ElectionTimeout: 200 * time.Millisecond,
		Options: &winnow.Options{MemoryBudget: 4 << 20, Now: func() time.Time { return time.Now().Add(time.Duration(p.skew.Load())) }},
		Keyspace: func(name string) *winnow.KeyspaceOptions {
			if name == "sums" {
				return &winnow.KeyspaceOptions{Merge: winnow.SumInt64()}
			}
			return nil
		},
		Dial: func(ctx context.Context, addr string) (net.Conn, error) {
			to, ok := g.known.Load(addr)
			if !ok {
				return nil, errors.New("no such peer")
			}
			conn, err := new(net.Dialer).DialContext(ctx, "tcp", addr)
			return &faultyConn{Conn: conn, from: p, to: to.(*peer)}, err
		},
	}
	if g.edit != nil {
		g.edit(&p.config)
	}
	g.known.Store(p.config.Addr, p)
	g.peers = append(g.peers, p)
	g.t.Cleanup(p.close)
	return p
}

func (p *peer) tryOpen() (err error) {
	cfg := p.config
	cfg.Listener = p.port.listen()
	p.Node, err = Open(cfg)
	return err
}

func (p *peer) open() *peer {
	p.t.Helper()
	must(p.t, p.tryOpen())
	return p
}

func (p *peer) close() {
	if p.Node != nil {
		must(p.t, p.Close())
	}
}

// roles returns the leader and the others, as p knows them.
func (g *group) roles(p *peer) (leader *peer, followers []*peer) {
	g.t.Helper()
	all, err := p.Members(g.ctx)
	must(g.t, err)
	for _, m := range all {
		if p, _ := g.known.Load(m.Addr); m.Leader {
			leader = p.(*peer)
		} else {
			followers = append(followers, p.(*peer))
		}
	}
	return leader, followers
}

func (g *group) put(p *peer, key, value string, opts ...winnow.PutOption) {
	g.t.Helper()
	must(g.t, p.Put(g.ctx, []byte(key), []byte(value), opts...))
}

// want checks all of a keyspace, as lines gives it.
func (g *group) want(p *peer, keyspace string, want ...string) {
	g.t.Helper()
	if got := lines(g.t, p.in(keyspace).Scan(g.ctx, winnow.Range{})); !slices.Equal(got, want) {
		g.t.Fatalf("keyspace %q has %q, want %q", keyspace, got, want)
	}
}

func (p *peer) in(keyspace string) *Keyspace {
	k, err := p.Keyspace(keyspace)
	must(p.t, err)
	return k
}

// briefly returns a context for a call that must not succeed.
func (g *group) briefly() context.Context {
	ctx, cancel := context.WithTimeout(g.ctx, 300*time.Millisecond)
	g.t.Cleanup(cancel)
	return ctx
}

func wantEqual[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s: got %v, want %v", what, got, want)
	}
}

func wantText(t testing.TB, err error, text string) {
	t.Helper()
	if !strings.Contains(fmt.Sprint(err), text) {
		t.Fatalf("got error %v, want one with %q", err, text)
	}
}

type faultyConn struct {
	net.Conn
	from, to *peer
	proposed bool
}

func (c *faultyConn) Write(p []byte) (int, error) {
	if c.from.cut.Load() || c.to.cut.Load() {
		return 0, errors.New("the link is cut")
	}
	c.proposed = len(p) >= frameHeadSize && frameKind(p[frameHeadSize-1]) == callPropose
	return c.Conn.Write(p)
}

func (c *faultyConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	if c.proposed && c.from.mute.Add(-1) >= 0 {
		return 0, errors.New("the reply is lost")
	}
	return n, err
}

// A port stays bound while its node restarts, so that nothing else can take the address.
type port struct {
	net.Listener
	current atomic.Pointer[portListener]
}

func newPort(t *testing.T) *port {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	t.Cleanup(func() { l.Close() })
	p := &port{Listener: l}
	p.listen().Close()
	go func() {
		for conn, err := l.Accept(); err == nil; conn, err = l.Accept() {
			to := p.current.Load()
			select {
			case to.conns <- conn:
			case <-to.ctx.Done():
				conn.Close()
			}
		}
	}()
	return p
}

func (p *port) listen() net.Listener {
	l := &portListener{Listener: p.Listener, conns: make(chan net.Conn)}
	l.ctx, l.cancel = context.WithCancel(context.Background())
	p.current.Store(l)
	return l
}

type portListener struct {
	net.Listener
	conns  chan net.Conn
	ctx    context.Context
	cancel context.CancelFunc
}

func (l *portListener) Accept() (net.Conn, error) {
	select {
	case conn := <-l.conns:
		return conn, nil
	case <-l.ctx.Done():
		return nil, net.ErrClosed
	}
}

func (l *portListener) Close() error {
	l.cancel()
	return nil
}
