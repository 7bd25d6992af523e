package winnowraft

import (
	"slices"
	"testing"
	"time"

	"github.com/hashicorp/raft"
)

func TestConflictsAreDroppedThoughRaftIsBusyAndInALaterTerm(t *testing.T) {
	const snapshotTerm, laterTerm = 3, 5
	cfg := &Config{ElectionTimeout: time.Millisecond}
	tr := &transport{network: &network{ctx: t.Context(), cfg: cfg}, incoming: make(chan raft.RPC)}
	done := make(chan error)
	go func() {
		done <- tr.dropConflicts(&raft.InstallSnapshotRequest{Term: snapshotTerm, LastLogIndex: 70, LastLogTerm: 2})
	}()
	time.Sleep(5 * cfg.timeout(0))

	var terms []uint64
	for {
		select {
		case rpc := <-tr.incoming:
			req := rpc.Command.(*raft.AppendEntriesRequest)
			if entry := req.Entries[0]; entry.Index != 70 || entry.Term != 2 {
				t.Errorf("the entry is %d of term %d, want 70 of term 2", entry.Index, entry.Term)
			}
			terms = append(terms, req.Term)
			rpc.Respond(&raft.AppendEntriesResponse{Term: laterTerm, Success: req.Term >= laterTerm}, nil)
		case err := <-done:
			if want := []uint64{snapshotTerm, laterTerm}; err != nil || !slices.Equal(terms, want) {
				t.Fatalf("Raft got the entry in terms %v, with error %v; want %v", terms, err, want)
			}
			return
		}
	}
}
