package winnowraft

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/hashicorp/raft"
)

// maxSnapshotWait bounds how long a snapshot is held for a peer that does not answer.
const maxSnapshotWait = time.Minute

// InstallSnapshot sends the files of the snapshot that content names.
func (t *transport) InstallSnapshot(id raft.ServerID, addr raft.ServerAddress, req *raft.InstallSnapshotRequest, resp *raft.InstallSnapshotResponse, content io.Reader) error {
	name, err := io.ReadAll(content)
	if err != nil {
		return err
	}
	dir, to := t.snapshots.path(string(name)), raft.Server{ID: id, Address: addr}
	files, size, err := listFiles(dir)
	if err != nil {
		return err
	}
	for began, wanted := time.Now(), false; ; {
		err := t.withLink(t.ctx, to, func(l *link) error {
			reply, err := t.exchange(l, callInstall, encodeInstall(req, size), t.cfg.timeout(0))
			if wanted = err == nil && len(reply) == 0; wanted {
				reply, err = t.sendFiles(l, files, size)
			}
			resp.Term, resp.Success, err = decodeVerdict(reply, err)
			return err
		})
		if err == nil || wanted || time.Since(began) > maxSnapshotWait || !t.awaitPeer(to, req.Term) {
			return err
		}
	}
}

func listFiles(dir string) (paths []string, size int64, err error) {
	entries, err := os.ReadDir(dir)
	for _, e := range entries {
		info, err := e.Info()
		if err != nil {
			return nil, 0, err
		}
		paths, size = append(paths, filepath.Join(dir, e.Name())), size+info.Size()
	}
	return paths, size, err
}

func (t *transport) sendFiles(l *link, paths []string, size int64) ([]byte, error) {
	t.sending.Add(1)
	defer t.sending.Add(-1)
	buf := make([]byte, groupSize)
	for _, path := range paths {
		if err := sendFile(l, path, buf); err != nil {
			return nil, err
		}
	}
	return t.exchange(l, partEnd, nil, 4*t.cfg.timeout(size/4))
}

func sendFile(l *link, path string, buf []byte) error {
	f, err := os.Open(path)
	if err != nil {
		return err
	}
	defer f.Close()
	for err = l.send(partFile, []byte(filepath.Base(path))); err == nil; {
		var n int
		if n, err = f.Read(buf); errors.Is(err, io.EOF) {
			return nil
		} else if err == nil {
			err = l.send(partData, buf[:n])
		}
	}
	return err
}

// serveInstall receives and checks the files before Raft hears of them, so that it stays free meanwhile.
func (t *transport) serveInstall(l *link, body []byte) ([]byte, error) {
	req, err := decodeInstall(body)
	if err != nil {
		return nil, err
	}
	if verdict, err := t.needless(req); verdict != nil || err != nil {
		return verdict, err
	}
	if err := t.reply(l, nil, nil); err != nil {
		return nil, err
	}
	name := t.snapshots.reserve()
	defer t.snapshots.release(name)
	if err = receiveFiles(l, t.snapshots.path(name), req.Size); err == nil {
		err = t.snapshots.verify(t.ctx, name, req.LastLogIndex)
	}
	if err != nil {
		t.cfg.logger().Warn("a snapshot from the leader was not installed", "error", err)
		return nil, err
	}
	return t.install(req, name)
}

// needless returns the verdict on a snapshot that is not to be installed, or nil. Raft would install
// one that it is already past, and go back to that snapshot's members.
func (t *transport) needless(req *raft.InstallSnapshotRequest) ([]byte, error) {
	if term := t.raft.Load().CurrentTerm(); req.Term < term {
		return encodeVerdict(term, false), nil
	}
	term, err := t.log.termAt(req.LastLogIndex)
	if err != nil || term != req.LastLogTerm && req.LastLogIndex > t.snapshots.newest().Index {
		return nil, err
	}
	return encodeVerdict(req.Term, true), nil
}

func (t *transport) install(req *raft.InstallSnapshotRequest, name string) ([]byte, error) {
	t.installing.Lock()
	defer t.installing.Unlock()
	if verdict, err := t.needless(req); verdict != nil || err != nil {
		return verdict, err
	}
	req.Size = int64(len(name))
	resp, err := deliver[raft.InstallSnapshotResponse](t, req, strings.NewReader(name))
	if err != nil {
		return nil, err
	}
	if resp.Success {
		err = t.dropConflicts(req)
	}
	return encodeVerdict(resp.Term, resp.Success), err
}

// dropConflicts follows an installed snapshot. Raft keeps entries from the snapshot's index on, though
// they conflict with it, and would then reject every append. An entry in the place of the snapshot's
// last makes it drop them. Raft must take that entry however long it is busy, and whatever its term
// has become: a restart discards a log that conflicts, with all that was appended to it since.
func (t *transport) dropConflicts(snapshot *raft.InstallSnapshotRequest) error {
	for term := snapshot.Term; ; {
		resp, err := deliver[raft.AppendEntriesResponse](t, &raft.AppendEntriesRequest{
			RPCHeader: snapshot.RPCHeader, Term: term,
			Entries: []*raft.Log{{Index: snapshot.LastLogIndex, Term: snapshot.LastLogTerm, Type: raft.LogNoop}},
		}, nil)
		switch {
		case errors.Is(err, errBusy):
		case err == nil && !resp.Success && resp.Term > term:
			term = resp.Term
		default:
			return err
		}
	}
}

// receiveFiles durably fills a new directory with files that have size bytes in all.
func receiveFiles(l *link, dir string, size int64) error {
	if err := l.cfg.makeDir(dir); err != nil {
		return err
	}
	kind, body, err := l.receive(groupSize, l.cfg.timeout(groupSize))
	for err == nil && kind == partFile {
		name := string(body)
		if !filepath.IsLocal(name) || filepath.Base(name) != name {
			return fmt.Errorf("a snapshot has a file named %q", name)
		}
		var f *os.File
		if f, err = os.OpenFile(filepath.Join(dir, name), os.O_WRONLY|os.O_CREATE|os.O_EXCL, l.cfg.fileMode()); err != nil {
			return err
		}
		for err == nil {
			if kind, body, err = l.receive(groupSize, l.cfg.timeout(groupSize)); err != nil || kind != partData {
				break
			}
			if size -= int64(len(body)); size < 0 {
				err = errors.New("a snapshot is larger than it was said to be")
			} else if _, err = f.Write(body); err == nil && size/syncSize != (size+int64(len(body)))/syncSize {
				err = f.Sync()
			}
		}
		err = errors.Join(err, f.Sync(), f.Close())
	}
	if err == nil && (kind != partEnd || size != 0) {
		return errors.New("a snapshot is cut short")
	}
	return err
}

// syncSize keeps each sync of a large file short, since the sender waits for only so long.
const syncSize = 16 << 20
