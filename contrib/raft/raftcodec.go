package winnowraft

import "github.com/hashicorp/raft"

// Raft's messages, as they are sent. Its own decoders panic at some input, so nothing reaches them unchecked.

func appendSender(dst []byte, h raft.RPCHeader) []byte {
	return appendBytes(appendBytes(dst, h.ID), h.Addr)
}

func senderOf(s raft.Server) raft.RPCHeader {
	return raft.RPCHeader{ProtocolVersion: raft.ProtocolVersionMax, ID: []byte(s.ID), Addr: []byte(s.Address)}
}

func (d *decoder) sender() raft.RPCHeader {
	return raft.RPCHeader{ProtocolVersion: raft.ProtocolVersionMax, ID: d.bytes(), Addr: d.bytes()}
}

func (d *decoder) configuration(data []byte) raft.Configuration {
	defer func() {
		if recover() != nil {
			d.fail()
		}
	}()
	return raft.DecodeConfiguration(data)
}

func encodeAppend(req *raft.AppendEntriesRequest) []byte {
	size := 128
	for _, e := range req.Entries {
		size += len(e.Data) + 32
	}
	dst := appendSender(make([]byte, 0, size), req.RPCHeader)
	dst = appendNumbers(dst, req.Term, req.PrevLogEntry, req.PrevLogTerm, req.LeaderCommitIndex)
	for _, e := range req.Entries {
		dst = appendLog(dst, e)
	}
	return dst
}

func decodeAppend(body []byte) (*raft.AppendEntriesRequest, error) {
	d := decoder{rest: body}
	req := &raft.AppendEntriesRequest{
		RPCHeader: d.sender(), Term: d.number(), PrevLogEntry: d.number(), PrevLogTerm: d.number(), LeaderCommitIndex: d.number(),
	}
	for len(d.rest) > 0 {
		e := d.log(req.PrevLogEntry + 1 + uint64(len(req.Entries)))
		if e.Type == raft.LogConfiguration {
			d.configuration(e.Data)
		} else if e.Type != raft.LogCommand && e.Type != raft.LogNoop {
			d.fail()
		}
		if req.Entries = append(req.Entries, &e); len(req.Entries) > maxAppendEntries {
			d.fail()
		}
	}
	return req, d.err
}

func encodeAppended(resp *raft.AppendEntriesResponse) []byte {
	return appendFlag(appendFlag(appendNumbers(nil, resp.Term, resp.LastLog), resp.Success), resp.NoRetryBackoff)
}

func decodeAppended(body []byte) (raft.AppendEntriesResponse, error) {
	d := decoder{rest: body}
	resp := raft.AppendEntriesResponse{Term: d.number(), LastLog: d.number(), Success: d.flag(), NoRetryBackoff: d.flag()}
	return resp, d.finish()
}

func encodeVote(req *raft.RequestVoteRequest) []byte {
	return appendFlag(appendNumbers(appendSender(nil, req.RPCHeader), req.Term, req.LastLogIndex, req.LastLogTerm), req.LeadershipTransfer)
}

func decodeVote(body []byte) (*raft.RequestVoteRequest, error) {
	d := decoder{rest: body}
	req := &raft.RequestVoteRequest{
		RPCHeader: d.sender(), Term: d.number(), LastLogIndex: d.number(), LastLogTerm: d.number(), LeadershipTransfer: d.flag(),
	}
	return req, d.finish()
}

// A verdict is the reply to a request for a vote, or to a snapshot.
func encodeVerdict(term uint64, yes bool) []byte { return appendFlag(appendNumbers(nil, term), yes) }

func decodeVerdict(body []byte, err error) (term uint64, yes bool, _ error) {
	if err != nil {
		return 0, false, err
	}
	d := decoder{rest: body}
	term, yes = d.number(), d.flag()
	return term, yes, d.finish()
}

// encodeInstall takes the size of the snapshot's files.
func encodeInstall(req *raft.InstallSnapshotRequest, size int64) []byte {
	dst := appendNumbers(appendSender(nil, req.RPCHeader), req.Term, req.LastLogIndex, req.LastLogTerm, req.ConfigurationIndex, uint64(size))
	return appendBytes(dst, req.Configuration)
}

func decodeInstall(body []byte) (*raft.InstallSnapshotRequest, error) {
	d := decoder{rest: body}
	req := &raft.InstallSnapshotRequest{
		RPCHeader: d.sender(), SnapshotVersion: raft.SnapshotVersionMax, Term: d.number(), LastLogIndex: d.number(),
		LastLogTerm: d.number(), ConfigurationIndex: d.number(), Size: int64(d.number()), Configuration: d.bytes(),
	}
	d.configuration(req.Configuration)
	return req, d.finish()
}
