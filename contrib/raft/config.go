package winnowraft

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"path/filepath"
	"slices"
	"time"

	"github.com/winnow/winnow"
)

// Config configures a [Node]. Only Dir and Addr are required.
type Config struct {
	// Dir holds the node's files. It is created if there is none.
	Dir string
	// Addr is the host and port at which the other nodes reach this one.
	Addr string
	// Peers is the addresses of all the nodes of a new cluster, this one included, and the same
	// on each. It is used only if Dir is new. Without it a new node waits for [Node.Join].
	Peers []string

	// TLS has the node's certificate, and in RootCAs the authority that signs those of the cluster.
	// Both ends of a connection are verified, and whoever has such a certificate is trusted.
	TLS *tls.Config
	// InsecurePlaintext allows addresses beyond loopback without TLS. Anyone who can reach the node
	// can then read and change every key.
	InsecurePlaintext bool

	// Options are those of the node's stores. Now is this node's vote on the cluster's time, and
	// Sync and Format have no effect. Every node needs the same Merge, and the same EncryptionKey,
	// which covers the state, the log and the snapshots.
	Options *winnow.Options
	// Keyspace returns the options of a keyspace other than the default one, or nil. It is called
	// from any goroutine, and must give a name the same merge operator on every node.
	Keyspace func(name string) *winnow.KeyspaceOptions

	// ElectionTimeout is how long a leader may be silent. It is at least 50 ms, and by default 500.
	ElectionTimeout time.Duration
	// SnapshotBytes is how much log is written between snapshots, with 1 KiB added for each entry.
	// A node keeps up to twice as much. The default is 256 MiB.
	SnapshotBytes int64

	// Listener takes the connections that are made to Addr. The node closes it, even if Open
	// fails. With nil the node listens on Addr.
	Listener net.Listener
	// Dial connects to another node, beneath TLS. The default uses TCP.
	Dial func(ctx context.Context, addr string) (net.Conn, error)
}

const (
	minElectionTimeout = 50 * time.Millisecond
	maxAddrSize        = 300
	logMemoryBudget    = 32 << 20
)

// complete returns a copy of c with the defaults filled in.
func (c Config) complete() (*Config, error) {
	if err := c.check(); err != nil {
		return nil, fmt.Errorf("winnowraft: invalid %w", err)
	}
	opts := *cmp.Or(c.Options, new(winnow.Options))
	opts.Logger = cmp.Or(opts.Logger, slog.New(slog.DiscardHandler))
	opts.EncryptionKey = slices.Clone(opts.EncryptionKey)
	if opts.Now == nil {
		opts.Now = time.Now
	}
	c.Options = &opts
	c.Peers = slices.Sorted(slices.Values(c.Peers))
	c.ElectionTimeout = cmp.Or(c.ElectionTimeout, 500*time.Millisecond)
	c.SnapshotBytes = cmp.Or(c.SnapshotBytes, 256<<20)
	if c.Dial == nil {
		c.Dial = func(ctx context.Context, addr string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, "tcp", addr)
		}
	}
	var err error
	c.Dir, err = filepath.Abs(c.Dir)
	return &c, err
}

func (c *Config) check() error {
	switch {
	case c.Dir == "":
		return errors.New("Config.Dir: it is empty")
	case c.ElectionTimeout != 0 && c.ElectionTimeout < minElectionTimeout:
		return fmt.Errorf("Config.ElectionTimeout: %v is less than %v", c.ElectionTimeout, minElectionTimeout)
	case c.SnapshotBytes < 0:
		return fmt.Errorf("Config.SnapshotBytes: %d is negative", c.SnapshotBytes)
	case c.Options != nil && (c.Options.ReadOnly || c.Options.InMemory || c.Options.MustExist):
		return errors.New("Config.Options: a node cannot be ReadOnly, InMemory or MustExist")
	}
	if err := c.checkSecurity(); err != nil {
		return err
	}
	if err := c.checkAddr(c.Addr); err != nil {
		return fmt.Errorf("Config.Addr: %w", err)
	}
	for i, addr := range c.Peers {
		if err := c.checkAddr(addr); err != nil {
			return fmt.Errorf("Config.Peers: %w", err)
		} else if slices.Contains(c.Peers[:i], addr) {
			return fmt.Errorf("Config.Peers: %s is there twice", addr)
		}
	}
	if len(c.Peers) > 0 && !slices.Contains(c.Peers, c.Addr) {
		return fmt.Errorf("Config.Peers: it lacks this node's Addr, %s; to enter a cluster that exists, leave it empty and call Join", c.Addr)
	}
	return nil
}

// checkAddr returns why no node can be reached at addr, or nil.
func (c *Config) checkAddr(addr string) error {
	host, port, err := net.SplitHostPort(addr)
	switch {
	case err != nil:
		return fmt.Errorf("%q is not a host and a port: %w", addr, err)
	case len(addr) > maxAddrSize:
		return fmt.Errorf("an address of %d bytes is longer than %d", len(addr), maxAddrSize)
	case host == "" || net.ParseIP(host).IsUnspecified() || port == "" || port == "0":
		return fmt.Errorf("%q names no one host and port that another node could connect to", addr)
	}
	return c.checkPlaintext(addr)
}

func (c *Config) logger() *slog.Logger { return c.Options.Logger }

// timeout is how long a peer has for a message of the given size.
func (c *Config) timeout(bytes int64) time.Duration {
	return 4*c.ElectionTimeout + time.Duration(bytes>>20)*time.Second
}

// stateOptions returns the options of the state and its snapshots, for which clock has the time
// in Unix milliseconds.
func (c *Config) stateOptions(clock func() int64) *winnow.Options {
	opts := *c.Options
	opts.Sync, opts.Format = false, 2
	opts.Now = func() time.Time { return time.UnixMilli(clock()) }
	return &opts
}

func (c *Config) logOptions() *winnow.Options {
	opts := *c.Options
	opts.Sync, opts.Format, opts.Merge, opts.MemtableSize, opts.FeedBytes = true, 2, nil, 0, 0
	opts.Filter = winnow.FilterOptions{Disabled: true}       // Raft asks for entries that exist
	opts.Now = func() time.Time { return time.UnixMilli(0) } // nothing in it expires
	if opts.Memory == nil {
		opts.MemoryBudget = min(cmp.Or(opts.MemoryBudget, logMemoryBudget), logMemoryBudget)
	}
	return &opts
}

func (c *Config) keyspaceOptions(name string) *winnow.KeyspaceOptions {
	if name == "" || c.Keyspace == nil {
		return nil
	}
	return c.Keyspace(name)
}

// operator returns the name of a keyspace's merge operator, or "".
func (c *Config) operator(keyspace string) string {
	if keyspace == "" && c.Options.Merge != nil {
		return c.Options.Merge.Name
	}
	if opts := c.keyspaceOptions(keyspace); opts != nil && opts.Merge != nil {
		return opts.Merge.Name
	}
	return ""
}
