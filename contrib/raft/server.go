package winnowraft

import (
	"context"
	"errors"
	"io"
	"net"
	"time"
)

// accept serves each connection in a goroutine of its own, until the listener is closed.
func (n *Node) accept() {
	for {
		raw, err := n.listener.Accept()
		if err == nil {
			n.workers.Go(func() { n.serve(raw) })
		} else if errors.Is(err, net.ErrClosed) || !sleep(n.ctx, 50*time.Millisecond) {
			return
		}
	}
}

func (n *Node) serve(raw net.Conn) {
	defer raw.Close()
	defer context.AfterFunc(n.ctx, func() { raw.Close() })()
	l, err := n.network.admit(raw)
	if err != nil {
		if !errors.Is(err, net.ErrClosed) && !errors.Is(err, io.EOF) {
			n.counts.refused.Add(1)
			n.cfg.logger().Debug("a connection was refused", "from", raw.RemoteAddr(), "error", err)
		}
		return
	}
	for {
		kind, body, err := l.receive(maxFrameSize, 2*maxIdleTime)
		if err != nil {
			return
		}
		var reply []byte
		if err = n.health.err(); err == nil {
			reply, err = n.answer(l, kind, body)
		}
		if n.network.reply(l, reply, err) != nil || err != nil {
			return
		}
	}
}

func (n *Node) answer(l *link, kind frameKind, body []byte) ([]byte, error) {
	switch kind {
	case callAppend:
		return n.transport.serveAppend(body)
	case callVote:
		return n.transport.serveVote(body)
	case callPreVote:
		return n.transport.servePreVote(body)
	case callCampaign:
		return nil, n.transport.serveCampaign(body)
	case callInstall:
		return n.transport.serveInstall(l, body)
	case callTerm:
		return appendNumbers(nil, n.raft.CurrentTerm()), nil
	}
	return n.lead(n.ctx, l.peer, kind, body)
}
