//go:build unix

package crash

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/winnow/winnow"
	"github.com/winnow/winnow/internal/manifest"
	. "github.com/winnow/winnow/internal/storetest"
	"github.com/winnow/winnow/internal/vfs"
)

// childDirVar gives a child its directory. A test that finds it set runs as the child.
const childDirVar = "WINNOW_TEST_CHILD_DIR"

// childCommand returns a command that runs one test of this binary on dir.
func childCommand(t *testing.T, test, dir string) *exec.Cmd {
	self, err := os.Executable()
	Must(t, err)
	cmd := exec.CommandContext(t.Context(), self, "-test.run=^"+test+"$", "-test.timeout=2m", "-test.v="+strconv.FormatBool(test == t.Name()))
	cmd.Env = append(os.Environ(), childDirVar+"="+dir)
	return cmd
}

func startChild(t *testing.T, cmd *exec.Cmd) {
	err := cmd.Start()
	if errors.Is(err, syscall.ENOEXEC) || errors.Is(err, fs.ErrPermission) {
		t.Skipf("no such child can be started here: %v", err)
	}
	Must(t, err)
}

// runChild runs a child to its end, and takes on its verdict.
func runChild(t *testing.T, cmd *exec.Cmd) {
	var out bytes.Buffer
	cmd.Stdout, cmd.Stderr = &out, &out
	startChild(t, cmd)
	err := cmd.Wait()
	if err == nil && bytes.Contains(out.Bytes(), []byte("--- SKIP")) {
		t.Skip(out.String())
	} else if err != nil || !bytes.Contains(out.Bytes(), []byte("--- PASS")) {
		t.Fatalf("the child failed: %v\n%s", err, &out)
	}
}

// TestChildWritesRounds is the writer that other tests kill. It prints each round once it has returned.
func TestChildWritesRounds(t *testing.T) {
	dir := os.Getenv(childDirVar)
	if dir == "" {
		t.Skip("runs only as a child of other tests")
	}
	opts := Tiny()
	opts.MemtableSize = 16 << 10
	opts.Sync = filepath.Base(dir) == "synced"
	fmt.Println(-1)
	db := OpenStore(t, dir, opts)
	for n := LastRound(t, db) + 1; ; n++ {
		Must(t, WriteRound(db, n))
		_, err := fmt.Println(n)
		Must(t, err)
	}
}

// A childWriter is a process that runs TestChildWritesRounds.
type childWriter struct {
	t      *testing.T
	cmd    *exec.Cmd
	done   atomic.Int64 // the last round that it has printed; -2 before it starts to open the store
	ended  chan struct{}
	output bytes.Buffer // anything else
}

func startChildWriter(t *testing.T, dir string) *childWriter {
	w := &childWriter{t: t, cmd: childCommand(t, "TestChildWritesRounds", dir), ended: make(chan struct{})}
	w.done.Store(-2)
	out, err := w.cmd.StdoutPipe()
	Must(t, err)
	w.cmd.Stderr = w.cmd.Stdout
	startChild(t, w.cmd)
	t.Cleanup(func() { _ = w.cmd.Wait() }) // the test's context has killed it
	go w.follow(out)
	return w
}

func (w *childWriter) follow(out io.Reader) {
	defer close(w.ended)
	for lines := bufio.NewScanner(out); lines.Scan(); {
		if n, err := strconv.ParseInt(lines.Text(), 10, 64); err == nil {
			w.done.Store(n)
		} else {
			fmt.Fprintln(&w.output, lines.Text())
		}
	}
}

// round returns the last round that is done, and fails the test if the writer has ended.
func (w *childWriter) round() int {
	select {
	case <-w.ended:
		w.t.Fatalf("the writer ended by itself:\n%s", &w.output)
	default:
	}
	return int(w.done.Load())
}

func (w *childWriter) await(round int) {
	for w.round() < round {
		time.Sleep(200 * time.Microsecond)
	}
}

// kill returns the last round that was acknowledged.
func (w *childWriter) kill() int {
	Must(w.t, w.cmd.Process.Kill())
	<-w.ended
	if _ = w.cmd.Wait(); w.output.Len() > 0 {
		w.t.Fatalf("the writer said:\n%s", &w.output)
	}
	return int(w.done.Load())
}

func TestWritesSurviveSIGKILL(t *testing.T) {
	kills := 16
	if testing.Short() {
		kills = 4
	}
	for mode, rounds := range map[string]int{"synced": 100, "unsynced": 1000} {
		t.Run(mode, func(t *testing.T) {
			dir := filepath.Join(t.TempDir(), mode)
			random := rand.New(rand.NewPCG(9, 9))
			stored := -1
			for i := range kills {
				w := startChildWriter(t, dir)
				if i%3 == 2 { // while it recovers from the last kill
					w.await(-1)
					time.Sleep(time.Duration(random.IntN(3000)) * time.Microsecond)
				} else {
					w.await(stored + 1 + random.IntN(rounds))
				}
				acknowledged := max(w.kill(), stored)

				// A read-only look leaves the recovery to the next child.
				opts := Tiny()
				opts.ReadOnly = i%4 != 3
				db := OpenStore(t, dir, opts)
				if stored = WantWholeRounds(t, db); stored != acknowledged && stored != acknowledged+1 {
					t.Fatalf("kill %d: round %d was acknowledged, and the store ends at %d", i, acknowledged, stored)
				}
				Must(t, errors.Join(db.Check(context.Background()), db.Close()))
			}
		})
	}
}

func TestReadOnlyBesideAWriterInAnotherProcess(t *testing.T) {
	dir := t.TempDir()
	w := startChildWriter(t, dir)
	w.await(400)
	_, err := winnow.Open(dir, nil)
	WantErr(t, err, winnow.ErrLocked)
	_, err = winnow.Repair(context.Background(), dir, t.TempDir())
	WantErr(t, err, winnow.ErrLocked)
	watchWriter(t, dir, w.round)
	if last := w.kill(); WantWholeRounds(t, OpenStore(t, dir, Tiny())) < last {
		t.Errorf("round %d is lost", last)
	}
}

func TestAKilledWritersStoreIsReadWithoutWritePermission(t *testing.T) {
	if dir := os.Getenv(childDirVar); dir != "" {
		readAsNobody(t, dir)
		return
	}
	dir := t.TempDir()
	w := startChildWriter(t, dir)
	w.await(500)
	last := w.kill()
	before := ReadImage(t, vfs.OS, dir)
	if len(before.Names(manifest.LogExt)) == 0 {
		t.Fatal("the writer left no log")
	}
	for name := range before {
		Must(t, os.Chmod(filepath.Join(dir, name), 0o444))
	}
	Must(t, os.Chmod(dir, 0o555))
	defer func() { Must(t, os.Chmod(dir, 0o755)) }()
	cmd := childCommand(t, t.Name(), dir)
	cmd.Args = append(cmd.Args, strconv.Itoa(last))
	runChild(t, cmd)
	before.WantIn(t, vfs.OS, dir)
}

func readAsNobody(t *testing.T, dir string) {
	Must(t, os.Chdir(dir)) // its parents may be private
	if os.Geteuid() == 0 {
		if err := syscall.Setuid(65534); err != nil {
			t.Skipf("root ignores permissions, and cannot become another user: %v", err)
		}
	}
	_, err := winnow.Open(".", nil)
	WantErr(t, err, fs.ErrPermission)
	acknowledged, err := strconv.Atoi(os.Args[len(os.Args)-1])
	Must(t, err)
	if got := WantWholeRounds(t, OpenStore(t, ".", &winnow.Options{ReadOnly: true})); got < acknowledged {
		t.Errorf("round %d was acknowledged, and the store ends at %d", acknowledged, got)
	}
}

func TestHundredsOfTablesUnderALimitOf64Descriptors(t *testing.T) {
	if testing.Short() {
		t.Skip("writes hundreds of files")
	}
	dir := os.Getenv(childDirVar)
	if dir == "" {
		runChild(t, childCommand(t, t.Name(), t.TempDir()))
		return
	}
	const keys = 6000
	Must(t, syscall.Setrlimit(syscall.RLIMIT_NOFILE, &syscall.Rlimit{Cur: 64, Max: 64}))
	db := OpenStore(t, dir, Tiny())
	want := Model{}
	random := rand.NewChaCha8([32]byte{})
	for first := 0; first < keys; first += keys / 250 { // each load leaves a table
		loader := db.NewLoader()
		for i := first; i < first+keys/250; i++ {
			e := winnow.Entry{Key: Key(i), Value: make([]byte, 24)}
			_, _ = random.Read(e.Value)
			want[string(e.Key)] = e
			Must(t, loader.Put(e.Key, e.Value))
		}
		Must(t, loader.Commit(context.Background()))
	}
	if tables := len(db.Tables()); tables < 200 {
		t.Fatalf("only %d tables", tables)
	}
	Must(t, db.Close())

	db = OpenStore(t, dir, Tiny())
	var iterators []*winnow.Iterator
	for i := 0; i < keys; i += keys / 100 {
		it := db.NewIterator(winnow.Range{})
		if iterators = append(iterators, it); !it.SeekGE(Key(i)) || !bytes.Equal(it.Value(), want[string(Key(i))].Value) {
			t.Fatalf("seeking %s: %v", Key(i), it.Err())
		}
	}
	WantWhole(t, db, want)
	for i := 0; i < keys; i += 50 {
		Must(t, db.Delete(Key(i)))
		delete(want, string(Key(i)))
	}
	copied, repaired := filepath.Join(dir, "copied"), filepath.Join(dir, "repaired")
	Must(t, db.Checkpoint(context.Background(), copied))
	_, err := winnow.Repair(context.Background(), copied, repaired)
	Must(t, errors.Join(err, db.Compact(context.Background(), winnow.Range{}), db.Health()))
	for _, it := range iterators {
		Must(t, it.Close())
	}
	WantWhole(t, db, want)
	WantWhole(t, OpenStore(t, repaired, Tiny()), want)
}

func TestATableIsCutUnderAMapping(t *testing.T) {
	image, table, want := LargeTable(t)
	for _, size := range []int64{0, 100<<10 + 1} {
		dir := t.TempDir()
		image.WriteTo(t, vfs.OS, dir)
		db, err := winnow.Open(dir, nil)
		Must(t, err)
		WantWhole(t, db, want)
		if db.Stats().CacheHits == 0 {
			t.Log("the table is not read through a mapping here")
		}
		Must(t, os.Truncate(filepath.Join(dir, table), size))
		refused := 0
		for i := LargeTableKeys - 1; i >= 0; i -= 7 {
			if value, err := db.Get(Key(i)); err != nil {
				WantErr(t, err, winnow.ErrCorrupt)
				refused++
			} else if !bytes.Equal(value, want[string(Key(i))].Value) {
				t.Fatalf("%s is %q", Key(i), value)
			}
		}
		got, err := ScanAll(db.Scan(winnow.Range{}))
		if refused > 0 { // or else the cache had it all
			WantErr(t, err, winnow.ErrCorrupt)
		}
		WantEntries(t, got, want.Scan(winnow.Range{}, Epoch)[:len(got)])
		WantErr(t, db.Check(context.Background()), winnow.ErrCorrupt)
		Must(t, db.Close())
	}
}

func TestALogIsCutUnderAMapping(t *testing.T) {
	dir := t.TempDir()
	db := OpenStore(t, dir, &winnow.Options{MemoryBudget: 16 << 20, SyncInterval: time.Hour})
	n := 0
	for ; n < 100; n++ {
		Must(t, WriteRound(db, n))
	}
	log := ReadImage(t, vfs.OS, dir).Names(manifest.LogExt)[0]
	Must(t, os.Truncate(filepath.Join(dir, log), 0))
	WantErr(t, db.Check(context.Background()), winnow.ErrCorrupt)

	// The write that meets the fault fails, and the next one gets a new log.
	if err := WriteRound(db, n); err != nil {
		WantErr(t, err, vfs.ErrFault)
		if got := WantWholeRounds(t, db); got != n-1 {
			t.Fatalf("round %d failed, and the store ends at %d", n, got)
		}
	}
	for ; n < 200; n++ {
		Must(t, WriteRound(db, n))
	}
	Must(t, db.Close())
	if got := WantWholeRounds(t, OpenStore(t, dir, Tiny())); got != n-1 {
		t.Errorf("the store ends at round %d of %d", got, n-1)
	}
}
