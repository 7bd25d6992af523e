package winnowraft

import (
	"errors"
	"io"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/raft"
)

// maxAppendEntries is small because one entry may be large, and holds many requests anyway.
const maxAppendEntries = 32

// A transport carries Raft's messages over a network.
type transport struct {
	*network
	snapshots *snapshotStore
	raft      atomic.Pointer[raft.Raft] // set before any call is served
	incoming  chan raft.RPC

	installing sync.RWMutex // keeps entries from Raft while a snapshot is put in their place
	sending    atomic.Int64 // snapshots

	heartbeatWaits atomic.Bool // for Raft
}

var (
	_ raft.Transport   = (*transport)(nil)
	_ raft.WithPreVote = (*transport)(nil)
)

func (t *transport) Consumer() <-chan raft.RPC     { return t.incoming }
func (t *transport) LocalAddr() raft.ServerAddress { return raft.ServerAddress(t.cfg.Addr) }

func (t *transport) EncodePeer(_ raft.ServerID, addr raft.ServerAddress) []byte { return []byte(addr) }
func (t *transport) DecodePeer(addr []byte) raft.ServerAddress                  { return raft.ServerAddress(addr) }

// SetHeartbeatHandler declines the handler. It changes the term beside Raft's main goroutine, which
// may meanwhile append entries as the leader, under a term that is another's.
func (t *transport) SetHeartbeatHandler(func(raft.RPC)) {}

// AppendEntriesPipeline declines: entries that wait for the previous call then share a sync.
func (t *transport) AppendEntriesPipeline(raft.ServerID, raft.ServerAddress) (raft.AppendPipeline, error) {
	return nil, raft.ErrPipelineReplicationNotSupported
}

// TimeoutNow is never called, since Node.handOver takes the place of Raft's transfer of leadership.
func (t *transport) TimeoutNow(raft.ServerID, raft.ServerAddress, *raft.TimeoutNowRequest, *raft.TimeoutNowResponse) error {
	return errors.ErrUnsupported
}

// AppendEntries sends the entries in as many frames as their size calls for.
func (t *transport) AppendEntries(id raft.ServerID, addr raft.ServerAddress, req *raft.AppendEntriesRequest, resp *raft.AppendEntriesResponse) error {
	to, part, rest := raft.Server{ID: id, Address: addr}, *req, req.Entries
	for {
		count := 0
		for size := 0; count < len(rest) && size < groupSize; count++ {
			size += len(rest[count].Data)
		}
		part.Entries, rest = rest[:count], rest[count:]
		body := encodeAppend(&part)
		reply, err := t.call(t.ctx, to, callAppend, body)
		for err != nil && !isHeartbeat(req) && t.awaitPeer(to, req.Term) {
			reply, err = t.call(t.ctx, to, callAppend, body)
		}
		if err != nil {
			return err
		}
		if *resp, err = decodeAppended(reply); err != nil || !resp.Success || len(rest) == 0 {
			return err
		}
		part.PrevLogEntry, part.PrevLogTerm = part.Entries[count-1].Index, part.Entries[count-1].Term
	}
}

// awaitPeer pauses, and reports whether a failed call is worth repeating. If Raft saw the failures it
// would back off for up to ten seconds, and leave a peer that has come back without entries for that long.
func (t *transport) awaitPeer(to raft.Server, term uint64) bool {
	r := t.raft.Load()
	return sleep(t.ctx, t.cfg.ElectionTimeout/10) && r != nil && r.State() == raft.Leader && r.CurrentTerm() == term &&
		slices.ContainsFunc(members(r), func(s raft.Server) bool { return s.ID == to.ID && s.Address == to.Address })
}

func members(r *raft.Raft) []raft.Server { return r.GetConfiguration().Configuration().Servers }

func (t *transport) RequestVote(id raft.ServerID, addr raft.ServerAddress, req *raft.RequestVoteRequest, resp *raft.RequestVoteResponse) (err error) {
	resp.Term, resp.Granted, err = t.askVote(raft.Server{ID: id, Address: addr}, callVote, req)
	return err
}

func (t *transport) RequestPreVote(id raft.ServerID, addr raft.ServerAddress, req *raft.RequestPreVoteRequest, resp *raft.RequestPreVoteResponse) (err error) {
	vote := raft.RequestVoteRequest{RPCHeader: req.RPCHeader, Term: req.Term, LastLogIndex: req.LastLogIndex, LastLogTerm: req.LastLogTerm}
	resp.Term, resp.Granted, err = t.askVote(raft.Server{ID: id, Address: addr}, callPreVote, &vote)
	return err
}

// askVote tries twice, since a connection that lay idle may have broken, and an election be lost by it.
func (t *transport) askVote(to raft.Server, kind frameKind, req *raft.RequestVoteRequest) (term uint64, granted bool, err error) {
	began := time.Now()
	reply, err := t.call(t.ctx, to, kind, encodeVote(req))
	if err != nil && time.Since(began) < t.cfg.ElectionTimeout {
		reply, err = t.call(t.ctx, to, kind, encodeVote(req))
	}
	return decodeVerdict(reply, err)
}

// errBusy means that Raft has not seen a request.
var errBusy = errors.New("the node is busy")

// deliver gives Raft a request, and returns its response.
func deliver[Response any](t *transport, req raft.WithRPCHeader, content io.Reader) (*Response, error) {
	done := make(chan raft.RPCResponse, 1)
	select {
	case t.incoming <- raft.RPC{Command: req, Reader: content, RespChan: done}:
	case <-time.After(t.cfg.timeout(0)):
		return nil, errBusy
	case <-t.ctx.Done():
		return nil, errClosed
	}
	select {
	case resp := <-done:
		if resp.Error != nil {
			return nil, resp.Error
		}
		return resp.Response.(*Response), nil
	case <-t.ctx.Done():
		return nil, errClosed
	}
}

func (t *transport) serveAppend(body []byte) ([]byte, error) {
	req, err := decodeAppend(body)
	if err != nil {
		return nil, err
	}
	resp := t.answerHeartbeat(req)
	if resp == nil {
		if resp, err = t.deliverAppend(req); err != nil {
			return nil, err
		}
	}
	return encodeAppended(resp), nil
}

// answerHeartbeat returns nil unless req is a heartbeat of the present term. Raft gets that when it is
// free, so a follower that is storing a large entry does not cost the leader its majority. No read or
// commit rests on the answer.
func (t *transport) answerHeartbeat(req *raft.AppendEntriesRequest) *raft.AppendEntriesResponse {
	r := t.raft.Load()
	if !isHeartbeat(req) || req.Term != r.CurrentTerm() {
		return nil
	}
	if t.heartbeatWaits.CompareAndSwap(false, true) {
		go func() {
			defer t.heartbeatWaits.Store(false)
			_, _ = t.deliverAppend(req) // another comes soon
		}()
	}
	return &raft.AppendEntriesResponse{Term: r.CurrentTerm(), LastLog: r.LastIndex(), Success: true}
}

func isHeartbeat(req *raft.AppendEntriesRequest) bool {
	return req.PrevLogEntry == 0 && len(req.Entries) == 0
}

func (t *transport) deliverAppend(req *raft.AppendEntriesRequest) (*raft.AppendEntriesResponse, error) {
	if !t.installing.TryRLock() {
		return nil, errors.New("the node is installing a snapshot")
	}
	defer t.installing.RUnlock()
	// Raft would commit up to its own last entry, though only those up to this one are known to match.
	req.LeaderCommitIndex = min(req.LeaderCommitIndex, req.PrevLogEntry+uint64(len(req.Entries)))
	// What the snapshot covers is committed, so it matches. Raft would reject it once it has left the log.
	if covered := t.snapshots.newest().Index; req.PrevLogEntry <= covered {
		req.Entries = req.Entries[min(covered-req.PrevLogEntry, uint64(len(req.Entries))):]
		req.PrevLogEntry, req.PrevLogTerm = 0, 0
	}
	return deliver[raft.AppendEntriesResponse](t, req, nil)
}

func (t *transport) serveVote(body []byte) ([]byte, error) {
	req, err := decodeVote(body)
	if err != nil {
		return nil, err
	}
	resp, err := deliver[raft.RequestVoteResponse](t, req, nil)
	if err != nil {
		return nil, err
	}
	return encodeVerdict(resp.Term, resp.Granted), nil
}

func (t *transport) servePreVote(body []byte) ([]byte, error) {
	vote, err := decodeVote(body)
	if err != nil {
		return nil, err
	}
	req := raft.RequestPreVoteRequest{RPCHeader: vote.RPCHeader, Term: vote.Term, LastLogIndex: vote.LastLogIndex, LastLogTerm: vote.LastLogTerm}
	resp, err := deliver[raft.RequestPreVoteResponse](t, &req, nil)
	if err != nil {
		return nil, err
	}
	return encodeVerdict(resp.Term, resp.Granted), nil
}

// serveCampaign starts an election at the request of the leader, whose term the body has.
func (t *transport) serveCampaign(body []byte) error {
	d := decoder{rest: body}
	if term := d.number(); d.finish() != nil || term != t.raft.Load().CurrentTerm() {
		return errors.New("the term has changed")
	}
	_, err := deliver[raft.TimeoutNowResponse](t, &raft.TimeoutNowRequest{RPCHeader: senderOf(raft.Server{})}, nil)
	return err
}
