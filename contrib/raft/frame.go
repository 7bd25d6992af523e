package winnowraft

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"net"
	"time"

	"github.com/hashicorp/raft"
)

// Nodes exchange frames, one call and then its reply at a time on each connection:
//
//	frame: size of body (4 bytes) | CRC-32C of kind and body (4 bytes) | kind | body
//
// The first call is a hello. A reply's body begins with its sender's clock and applied index.
type frameKind byte

const (
	callHello frameKind = iota + 1
	callAppend
	callVote
	callPreVote
	callCampaign
	callInstall // if the reply asks for them, the snapshot's files follow, and then a second reply
	callTerm
	callPropose
	callRead
	callMembers
	callJoin
	callRemove
	callTransfer

	partFile // a name, whose content follows
	partData
	partEnd

	replyDone
	replyFailed    // and may succeed later; the rest is why
	replyRefused   // and will be again; the rest is why
	replyNotLeader // the rest is the leader's address, or empty
	replyLost      // the caller's directory is not the one that its id had
)

const (
	frameHeadSize = 9
	maxHelloSize  = 2 << 10
	// groupSize is where requests stop being added to a proposal, and entries or data to a frame.
	groupSize    = 1 << 20
	maxFrameSize = MaxWriteSize + 3*groupSize
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// A link is a connection to a peer, for one goroutine at a time.
type link struct {
	raw    net.Conn // beneath TLS, whose Close would wait for the peer
	cfg    *Config
	r      *bufio.Reader
	w      *bufio.Writer
	peer   raft.ServerID
	idleAt time.Time
}

func newLink(cfg *Config, raw, secured net.Conn) *link {
	return &link{raw: raw, cfg: cfg, r: bufio.NewReaderSize(secured, 16<<10), w: bufio.NewWriterSize(secured, 16<<10)}
}

func (l *link) send(kind frameKind, body []byte) error {
	if err := l.raw.SetWriteDeadline(time.Now().Add(l.cfg.timeout(int64(len(body))))); err != nil {
		return err
	}
	head := append(binary.BigEndian.AppendUint32(make([]byte, 0, frameHeadSize), uint32(len(body))), 0, 0, 0, 0, byte(kind))
	binary.BigEndian.PutUint32(head[4:], frameChecksum(head, body))
	_, _ = l.w.Write(head) // Flush repeats any error
	_, _ = l.w.Write(body)
	return l.w.Flush()
}

func frameChecksum(head, body []byte) uint32 {
	return crc32.Update(crc32.Checksum(head[frameHeadSize-1:], castagnoli), castagnoli, body)
}

// receive waits for a frame to begin, and then gives it the time that its size calls for.
func (l *link) receive(limit int, wait time.Duration) (frameKind, []byte, error) {
	if err := l.raw.SetReadDeadline(time.Now().Add(wait)); err != nil {
		return 0, nil, err
	}
	head := make([]byte, frameHeadSize)
	if _, err := io.ReadFull(l.r, head); err != nil {
		return 0, nil, err
	}
	size := int64(binary.BigEndian.Uint32(head))
	if size > int64(limit) {
		return 0, nil, fmt.Errorf("a message has %d bytes, and the limit is %d; the other end may be no node, or differ in its use of TLS", size, limit)
	}
	if size > int64(l.r.Buffered()) {
		if err := l.raw.SetReadDeadline(time.Now().Add(l.cfg.timeout(size))); err != nil {
			return 0, nil, err
		}
	}
	body := make([]byte, size)
	if _, err := io.ReadFull(l.r, body); err != nil {
		return 0, nil, err
	}
	if frameChecksum(head, body) != binary.BigEndian.Uint32(head[4:]) {
		return 0, nil, errors.New("a message has the wrong checksum")
	}
	return frameKind(head[frameHeadSize-1]), body, nil
}

// A refusal is an error that trying again would not end.
type refusal string

func (r refusal) Error() string { return string(r) }

func refuse(format string, args ...any) error { return refusal(fmt.Sprintf(format, args...)) }

// notLeader is the error of a node that does not lead. It is the address of the one that does, or empty.
type notLeader string

func (notLeader) Error() string { return "no leader is known" }

var errLost = errors.New("winnowraft: the cluster knows this node by a directory that is gone, and the present one lacks what " +
	"that had acknowledged: remove the directory, open the node without Config.Peers, and call Join")

func encodeError(err error) (frameKind, []byte) {
	if leader, ok := errors.AsType[notLeader](err); ok {
		return replyNotLeader, []byte(leader)
	} else if _, ok := errors.AsType[refusal](err); ok {
		return replyRefused, []byte(err.Error())
	} else if errors.Is(err, errLost) {
		return replyLost, nil
	}
	return replyFailed, []byte(err.Error())
}

// decodeError returns nil for replyDone.
func decodeError(kind frameKind, body []byte) error {
	switch kind {
	case replyDone:
		return nil
	case replyNotLeader:
		return notLeader(body)
	case replyRefused:
		return refusal(body)
	case replyLost:
		return errLost
	case replyFailed:
		return errors.New(string(body))
	}
	return errMalformed
}
