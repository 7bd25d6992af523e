package winnowraft

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"errors"
	"fmt"
	"net"

	"github.com/hashicorp/raft"
)

// A hello opens a connection. The reply is the identity of the node that was called.
type hello struct {
	from      identity
	to        raft.ServerID // empty for whichever node has the address
	directory string        // that the caller knows it by, or empty
	keyProof  []byte
}

func (h hello) encode() []byte {
	return appendBytes(appendText(appendText(h.from.encode(), h.to), h.directory), h.keyProof)
}

// keyProof is the same on nodes with the same key for their stores, or with none, and does not reveal it.
// A node with another key could not read a snapshot, and one with none would store the log in plain.
func (c *Config) keyProof() []byte {
	mac := hmac.New(sha256.New, c.Options.EncryptionKey)
	fmt.Fprint(mac, "winnow raft hello ", len(c.Options.EncryptionKey))
	return mac.Sum(nil)
}

func decodeHello(body []byte) (hello, error) {
	d := decoder{rest: body}
	h := hello{d.identity(), raft.ServerID(d.text()), d.text(), d.bytes()}
	return h, d.finish()
}

// dial connects to a node. If this one is in no cluster yet, it only learns who that is.
func (n *network) dial(ctx context.Context, to raft.Server) (*link, identity, error) {
	ctx, cancel := context.WithTimeout(ctx, n.cfg.timeout(0))
	defer cancel()
	if err := n.cfg.checkPlaintext(string(to.Address)); err != nil {
		return nil, identity{}, refusal(err.Error())
	}
	raw, err := n.cfg.Dial(ctx, string(to.Address))
	if err != nil {
		return nil, identity{}, err
	}
	stop := context.AfterFunc(ctx, func() { raw.Close() })
	l, peer, err := n.greet(ctx, raw, to)
	if !stop() || err != nil {
		raw.Close()
		return nil, identity{}, errors.Join(err, ctx.Err())
	}
	return l, peer, nil
}

func (n *network) greet(ctx context.Context, raw net.Conn, to raft.Server) (*link, identity, error) {
	secured, err := n.cfg.secureClient(ctx, raw, string(to.Address))
	if err != nil {
		return nil, identity{}, err
	}
	known, err := n.log.lookup(peerKeyPrefix + string(to.ID))
	if err != nil {
		return nil, identity{}, err
	}
	l, self := newLink(n.cfg, raw, secured), *n.self.Load()
	reply, err := n.exchange(l, callHello, hello{self, to.ID, string(known), n.cfg.keyProof()}.encode(), n.cfg.timeout(0))
	if errors.Is(err, errLost) {
		n.markLost()
	}
	if err != nil {
		return nil, identity{}, err
	}
	d := decoder{rest: reply}
	peer := d.identity()
	if err := d.finish(); err != nil || self.cluster == "" {
		return l, peer, err
	}
	if err := n.recognize(peer); errors.Is(err, errLost) {
		return nil, peer, errors.New("the node there has lost its directory")
	} else if err != nil {
		return nil, peer, err
	}
	l.peer = peer.id
	return l, peer, nil
}

// admit returns a link once a connection has proved to be from a node of this cluster.
func (n *network) admit(raw net.Conn) (*link, error) {
	ctx, cancel := context.WithTimeout(n.ctx, n.cfg.timeout(0))
	defer cancel()
	secured, err := n.cfg.secureServer(ctx, raw)
	if err != nil {
		return nil, err
	}
	l := newLink(n.cfg, raw, secured)
	kind, body, err := l.receive(maxHelloSize, n.cfg.timeout(0))
	if err != nil {
		return nil, err
	} else if kind != callHello {
		return nil, errMalformed
	}
	h, err := decodeHello(body)
	if err == nil {
		err = n.checkHello(h)
	}
	if err := errors.Join(err, n.reply(l, n.self.Load().encode(), err)); err != nil {
		return nil, err
	} else if h.from.cluster == "" {
		return nil, net.ErrClosed // it calls again as a member
	}
	l.peer = h.from.id
	return l, nil
}

func (n *network) checkHello(h hello) error {
	switch self := n.self.Load(); {
	case self.cluster == "":
		return errors.New("the node there has not joined a cluster")
	case !hmac.Equal(h.keyProof, n.cfg.keyProof()):
		return refusal("the node there has another Options.EncryptionKey")
	case h.from.cluster == "":
		return n.health.err()
	case h.from.cluster != self.cluster:
		return refusal("the node there belongs to another cluster, or was first opened with other Peers")
	case h.to != "" && h.to != self.id:
		return errors.New("another node has that address now")
	case h.directory != "" && h.directory != self.directory:
		n.markLost()
		return errors.New("the node there has lost its directory")
	}
	return n.recognize(h.from)
}

// recognize records a peer's directory when they first meet, and returns errLost if that has changed.
func (n *network) recognize(peer identity) error {
	key := peerKeyPrefix + string(peer.id)
	switch known, err := n.log.lookup(key); {
	case err != nil:
		return err
	case known == nil:
		return n.log.Set([]byte(key), []byte(peer.directory))
	case string(known) != peer.directory:
		return fmt.Errorf("%s: %w", peer.id, errLost)
	}
	return nil
}

func (n *network) markLost() {
	if n.health.lost.Swap(&errLost) == nil {
		n.cfg.logger().Error("the node stands aside", "error", errLost)
	}
}
