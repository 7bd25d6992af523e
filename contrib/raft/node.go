package winnowraft

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/raft"
)

// Node is one member of a replicated store. Any node takes any call, and every method is safe from
// any goroutine. Its reads and writes are those of the default keyspace. See [Node.Keyspace] for others.
//
// A call waits, through elections and lost connections, until it is answered or its context ends.
// A write that returns nil is on the disks of a majority, and was applied once. One that ends with
// its context, or with Close, may still be applied, at most once. After any other error it never is.
type Node struct {
	writer

	cfg     *Config
	ctx     context.Context // ends when the node closes
	cancel  context.CancelFunc
	workers sync.WaitGroup
	closing sync.Mutex

	health    *health
	log       *LogStore
	snapshots *snapshotStore
	machine   *machine
	listener  net.Listener
	network   *network
	transport *transport
	raft      *raft.Raft

	leaderMu    sync.Mutex // orders changes of leader
	leader      atomic.Pointer[leadership]
	failure     atomic.Pointer[failure] // the last attempt to reach the leader that failed
	submissions chan *submission
	rounds      rounds
	contention  contention
	counts      counters
	joining     sync.Mutex

	// What only a leader uses.
	clock       clusterClock
	changing    sync.Mutex   // held through a change of members or leader
	handingOver sync.RWMutex // held to keep entries out of the log
}

// Open starts a node, and returns without waiting for its peers. The directory is that of a node
// that was opened before, or one that [Seed] or [Restore] made, or else new or empty.
//
// The state is used as it was left, so a restart takes no longer for its size.
func Open(cfg Config) (*Node, error) {
	n := &Node{listener: cfg.Listener, submissions: make(chan *submission, maxRequests), rounds: rounds{wanted: make(chan struct{}, 1)}}
	n.node = n
	n.ctx, n.cancel = context.WithCancel(context.Background())
	var err error
	if n.cfg, err = cfg.complete(); err == nil {
		err = n.start()
	}
	if err != nil {
		return nil, errors.Join(err, n.Close())
	}
	return n, nil
}

func (n *Node) start() (err error) {
	if err := checkNodeDir(n.cfg); err != nil {
		return err
	}
	if n.log, err = openLog(n.cfg); err != nil {
		return err
	}
	if n.listener == nil {
		if n.listener, err = net.Listen("tcp", n.cfg.Addr); err != nil {
			return fmt.Errorf("winnowraft: %w", err)
		}
	}
	self, err := identify(n.cfg, n.log)
	if err != nil {
		return err
	}
	if err := n.openState(); err != nil {
		return err
	}
	if err := n.startRaft(self); err != nil {
		return err
	}
	n.workers.Go(n.accept)
	n.workers.Go(n.runRounds)
	n.workers.Go(n.runTicks)
	n.workers.Go(n.runSnapshots)
	n.workers.Go(n.runGreetings)
	for range proposers {
		n.workers.Go(n.runProposer)
	}
	return nil
}

func (n *Node) openState() (err error) {
	n.health = newHealth(n.ctx, n.cfg)
	if n.snapshots, err = openSnapshots(n.cfg, n.log); err != nil {
		return err
	}
	newest := n.snapshots.newest()
	if err := n.log.startAt(&newest); err != nil {
		return err
	}
	if err := n.log.checkWhole(newest.Index); err != nil {
		return err
	}
	n.machine = &machine{cfg: n.cfg, log: n.log, snapshots: n.snapshots, writes: &n.health.state, observe: n.contention.observe}
	return n.machine.open(n.ctx)
}

func (n *Node) startRaft(self identity) (err error) {
	n.network = &network{
		ctx: n.ctx, cfg: n.cfg, log: n.log, health: n.health, applied: n.machine.applied,
		idle: map[raft.Server][]*link{}, heard: map[raft.ServerID]report{}, turns: map[raft.ServerID]chan struct{}{},
	}
	n.network.self.Store(&self)
	n.transport = &transport{network: n.network, snapshots: n.snapshots, incoming: make(chan raft.RPC)}
	log := &nodeLog{LogStore: n.log, writes: &n.health.log}
	// Raft begins by storing its term. If that cannot be done, Open fails instead of waiting.
	if err := n.log.Set([]byte(identityKey), self.encode()); err != nil {
		return err
	}
	if n.raft, err = raft.NewRaft(raftConfig(n.cfg, self.id), n.machine, log, log, n.snapshots, n.transport); err != nil {
		return err
	}
	n.transport.raft.Store(n.raft)
	n.raft.RegisterObserver(raft.NewObserver(nil, false, func(o *raft.Observation) bool {
		if _, ok := o.Data.(raft.LeaderObservation); ok {
			n.observeLeader()
		}
		return false
	}))
	n.observeLeader()
	return nil
}

func raftConfig(cfg *Config, id raft.ServerID) *raft.Config {
	return &raft.Config{
		ProtocolVersion:          raft.ProtocolVersionMax,
		LocalID:                  id,
		HeartbeatTimeout:         cfg.ElectionTimeout,
		ElectionTimeout:          cfg.ElectionTimeout,
		LeaderLeaseTimeout:       cfg.ElectionTimeout,
		CommitTimeout:            cfg.ElectionTimeout / 20,
		MaxAppendEntries:         maxAppendEntries,
		BatchApplyCh:             true,
		NoSnapshotRestoreOnStart: true,
		NoLegacyTelemetry:        true,
		Logger:                   raftLogger(cfg.logger()),
		// Node.runSnapshots takes the snapshots and trims the log, by bytes.
		SnapshotInterval:  time.Hour,
		SnapshotThreshold: math.MaxUint64,
		TrailingLogs:      math.MaxUint64,
	}
}

// Close stops the node, which stays a member. Calls under way return [winnow.ErrClosed]. To spare
// the cluster an election, call [Node.TransferLeadership] on a leader first. Close may be called again.
func (n *Node) Close() (err error) {
	n.closing.Lock()
	defer n.closing.Unlock()
	if n.ctx.Err() != nil {
		return nil
	}
	n.cancel()
	if n.listener != nil {
		n.listener.Close()
	}
	if n.raft != nil {
		err = n.raft.Shutdown().Error()
		n.workers.Wait()
		n.network.closeIdle(func(raft.Server) bool { return true })
	}
	if n.machine != nil {
		err = errors.Join(err, n.machine.close())
	}
	if n.log != nil {
		err = errors.Join(err, n.log.db.Close())
	}
	return err
}

// usable returns why a call cannot begin, or nil.
func (n *Node) usable(ctx context.Context) error {
	if n.ctx.Err() != nil {
		return errClosed
	} else if ctx.Err() != nil {
		return n.interrupted(ctx)
	}
	return n.health.err()
}

// Backup writes the cluster's keys to w, as [winnow.DB.Backup] does, with every write that was
// acknowledged before the call. [Restore] makes a cluster of it, and [winnow.Restore] a plain store.
func (n *Node) Backup(ctx context.Context, w io.Writer) error {
	if err := n.barrier(ctx); err != nil {
		return err
	}
	s, err := n.machine.current()
	if err != nil {
		return err
	}
	return s.db.Backup(ctx, w)
}
