package faults

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/rpc"
	"os"
	"strconv"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/winnow/winnow"
	winnowraft "github.com/winnow/winnow/contrib/raft"
)

const (
	childVariable   = "WINNOW_FAULTS_CHILD"
	electionTimeout = 200 * time.Millisecond
	callTimeout     = time.Second
	leaseTTL        = 200 * time.Millisecond
	accounts        = 3 // in each of two keyspaces
)

func TestMain(m *testing.M) {
	if os.Getenv(childVariable) == "" {
		os.Exit(m.Run())
	}
	server := rpc.NewServer()
	if err := server.Register(new(Child)); err != nil {
		panic(err)
	}
	server.ServeConn(pipes{os.Stdin, os.Stdout})
}

type pipes struct {
	io.Reader
	io.WriteCloser
}

// Child is the application around one node. The test calls it over its standard input and output.
type Child struct {
	node  *winnowraft.Node
	skew  atomic.Int64
	stale bool
}

type Setup struct {
	Slot      byte
	Dir, Addr string
	Peers     []string
	Skew      time.Duration
	Stale     bool // plants a fault: reads are local
}

// Open returns the address that the node's proxy is to forward to.
func (c *Child) Open(s Setup, addr *string) error {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	*addr, c.stale = l.Addr().String(), s.Stale
	c.skew.Store(int64(s.Skew))
	c.node, err = winnowraft.Open(winnowraft.Config{
		Dir: s.Dir, Addr: s.Addr, Peers: s.Peers, Listener: l, ElectionTimeout: electionTimeout, SnapshotBytes: 256 << 10,
		Options: &winnow.Options{
			MemoryBudget: 2 << 20, Merge: winnow.Concat(), Logger: slog.New(slog.NewTextHandler(os.Stderr, nil)),
			Now: func() time.Time { return time.Now().Add(time.Duration(c.skew.Load())) },
		},
		Dial: func(ctx context.Context, addr string) (net.Conn, error) {
			conn, err := new(net.Dialer).DialContext(ctx, "tcp", addr)
			if err == nil {
				_, _ = conn.Write([]byte{s.Slot}) // for the proxy; a failure shows at the next write
			}
			return conn, err
		},
	})
	return err
}

func (c *Child) Skew(by time.Duration, _ *bool) error {
	c.skew.Store(int64(by))
	return nil
}

// FillDisk has the kernel refuse, or allow again, every write of this process to a file.
func (c *Child) FillDisk(full bool, _ *bool) error {
	var limit syscall.Rlimit
	if err := syscall.Getrlimit(syscall.RLIMIT_FSIZE, &limit); err != nil {
		return err
	}
	if limit.Cur = limit.Max; full {
		limit.Cur = 0
	}
	return syscall.Setrlimit(syscall.RLIMIT_FSIZE, &limit)
}

type Status struct {
	Leader  string
	Applied uint64
	Healthy bool
}

func (c *Child) Status(_ bool, s *Status) error {
	stats := c.node.Stats()
	*s = Status{stats.Leader, stats.AppliedIndex, c.node.Health() == nil}
	return nil
}

func timed(call func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(context.Background(), callTimeout)
	defer cancel()
	return call(ctx)
}

func (c *Child) Join(addr string, _ *bool) error {
	return timed(func(ctx context.Context) error { return c.node.Join(ctx, addr) })
}

func (c *Child) Remove(addr string, _ *bool) error {
	if err := timed(func(ctx context.Context) error { return c.node.Remove(ctx, addr) }); !errors.Is(err, winnow.ErrNotFound) {
		return err
	}
	return nil
}

func (c *Child) Transfer(addr string, _ *bool) error {
	return timed(func(ctx context.Context) error { return c.node.TransferLeadership(ctx, addr) })
}

type Dump struct {
	Registers map[string]string
	Digest    [sha256.Size]byte // of all keyspaces
}

func (c *Child) Dump(_ bool, d *Dump) error {
	return timed(func(ctx context.Context) error {
		names, err := c.node.Keyspaces(ctx)
		if err != nil {
			return err
		}
		h := sha256.New()
		d.Registers = map[string]string{}
		for _, name := range append(names, "") {
			for e, err := range c.keyspace(name).Local().Scan(winnow.Range{}) {
				if err != nil {
					return err
				} else if name == "" {
					d.Registers[string(e.Key)] = string(e.Value)
				}
				fmt.Fprintf(h, "%q %q %q %d\n", name, e.Key, e.Value, e.Expiry.UnixMilli())
			}
		}
		h.Sum(d.Digest[:0])
		return nil
	})
}

func (c *Child) keyspace(name string) *winnowraft.Keyspace {
	k, err := c.node.Keyspace(name)
	if err != nil {
		panic(err)
	}
	return k
}

func (c *Child) Do(in Input, out *Output) error {
	switch err := timed(func(ctx context.Context) error { return c.do(ctx, in, out) }); {
	case err == nil || errors.Is(err, winnow.ErrNotFound):
		out.End = answered
	case errors.Is(err, context.DeadlineExceeded):
		*out = Output{End: unknown}
	default:
		*out = Output{End: failed}
	}
	return nil
}

func (c *Child) do(ctx context.Context, in Input, out *Output) (err error) {
	key, value := []byte(in.Key), []byte(in.Value)
	var got []byte
	defer func() { out.Value = string(got) }()
	switch in.Kind {
	case opGet:
		if c.stale {
			got, err = c.node.Local().Get(key)
		} else {
			got, err = c.node.Get(ctx, key)
		}
	case opPut:
		err = c.node.Put(ctx, key, value)
	case opDelete:
		err = c.node.Delete(ctx, key)
	case opAppend:
		err = c.node.Merge(ctx, key, value)
	case opPutIfAbsent:
		out.Stored, err = c.node.PutIfAbsent(ctx, key, value)
	case opCompareAndSwap:
		out.Stored, err = c.node.CompareAndSwap(ctx, key, []byte(in.Old), value)
	case opExchange:
		err = c.node.Update(ctx, func(txn *winnowraft.Txn) (err error) {
			if got, err = txn.Get(key); err != nil && !errors.Is(err, winnow.ErrNotFound) {
				return err
			}
			return txn.Put(key, value)
		})
	case opTransfer:
		err = c.node.Update(ctx, func(txn *winnowraft.Txn) error {
			return errors.Join(add(txn.In(c.keyspace("debit")), key, -1), add(txn.In(c.keyspace("credit")), value, 1))
		})
	case opAudit:
		err = c.node.Update(ctx, func(txn *winnowraft.Txn) (err error) {
			if out.Debit, err = sum(txn.In(c.keyspace("debit"))); err == nil {
				out.Credit, err = sum(txn.In(c.keyspace("credit")))
			}
			return err
		})
	case opLease:
		leases := c.keyspace("leases")
		if _, err = leases.PutIfAbsent(ctx, key, value, winnow.WithTTL(leaseTTL)); err == nil {
			got, out.Expiry, err = leases.GetWithExpiry(ctx, key)
		}
	}
	return err
}

func add(txn *winnowraft.Txn, key []byte, amount int) error {
	value, err := txn.Get(key)
	if err != nil && !errors.Is(err, winnow.ErrNotFound) {
		return err
	}
	balance, _ := strconv.Atoi(string(value)) // 0 if absent
	return txn.Put(key, []byte(strconv.Itoa(balance+amount)))
}

func sum(txn *winnowraft.Txn) (total int, _ error) {
	for e, err := range txn.Scan(winnow.Range{}) {
		if err != nil {
			return 0, err
		}
		balance, _ := strconv.Atoi(string(e.Value))
		total += balance
	}
	return total, nil
}
