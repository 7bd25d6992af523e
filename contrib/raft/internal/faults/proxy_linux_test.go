package faults

import (
	"io"
	"math/rand/v2"
	"net"
	"sync/atomic"
	"testing"
	"time"
)

// A route is the way from one slot to another.
type route struct {
	held  atomic.Bool // bytes wait, whoever made the connection, and arrive late
	shut  atomic.Bool // the connections that the first slot makes are broken
	lossy atomic.Bool // some replies to the first slot's calls are lost with their connection
}

// A network has a proxy for each slot, whose address is the one that nodes know.
type network struct {
	routes      [slots][slots]route
	addrs       [slots]string
	targets     [slots]atomic.Pointer[string] // nil while no process runs there
	lostReplies atomic.Int64
}

func newNetwork(t *testing.T) *network {
	n := new(network)
	t.Cleanup(n.heal)
	for slot := range slots {
		l, err := net.Listen("tcp", "127.0.0.1:0")
		must(t, err)
		t.Cleanup(func() { l.Close() })
		n.addrs[slot] = l.Addr().String()
		go func() {
			for conn, err := l.Accept(); err == nil; conn, err = l.Accept() {
				go n.forward(conn, slot)
			}
		}()
	}
	return n
}

func (n *network) heal() {
	for from := range slots {
		for to := range slots {
			r := &n.routes[from][to]
			r.held.Store(false)
			r.shut.Store(false)
			r.lossy.Store(false)
		}
	}
}

// forward takes a connection whose first byte is the slot that made it.
func (n *network) forward(caller net.Conn, to int) {
	defer caller.Close()
	var from [1]byte
	_, err := io.ReadFull(caller, from[:])
	target := n.targets[to].Load()
	if err != nil || from[0] >= slots || target == nil {
		return
	}
	callee, err := net.Dial("tcp", *target)
	if err != nil {
		return
	}
	out, back := &n.routes[from[0]][to], &n.routes[to][from[0]]
	go pump(callee, caller, out, out.shut.Load)
	pump(caller, callee, back, func() bool {
		lose := out.lossy.Load() && rand.N(4) == 0
		if lose {
			n.lostReplies.Add(1)
		}
		return lose
	})
}

func pump(dst, src net.Conn, r *route, lose func() bool) {
	defer dst.Close()
	for buf := make([]byte, 16<<10); ; {
		size, err := src.Read(buf)
		for r.held.Load() {
			time.Sleep(10 * time.Millisecond)
		}
		if err != nil || lose() {
			return
		} else if _, err := dst.Write(buf[:size]); err != nil {
			return
		}
	}
}
