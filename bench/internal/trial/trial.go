// Package trial measures one engine in one scenario. The work is split into stages,
// each in a new process, so that no engine inherits another's heap, and so that
// memory and disk traffic can be read off the process as a whole.
package trial

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"time"

	"github.com/winnow/winnow/bench/internal/driver"
)

// A Trial is one round of one engine.
type Trial struct {
	Engine     string
	Scenario   Scenario
	CorpusFile string // from WriteCorpus, if the scenario has a corpus
	Rows       []string
	Dir        string        // where to make the stores
	Duration   time.Duration // of each row that is not a fixed amount of work
	Profile    string        // if not empty, the file for a CPU profile of the only row
}

// Figures maps the names of rows to what was measured.
type Figures map[string]float64

type stage string

// The stages, in the order in which they run.
const (
	warm       stage = "warm"        // fills a store by single puts, reads it, then updates it
	load       stage = "load"        // fills a second store by batches, for the next five stages
	reopen     stage = "reopen"      // opens and closes it, which turns its log into tables
	disk       stage = "disk"        // reads it from many goroutines, with what the page cache has kept
	cold       stage = "cold"        // evicts, opens and reads it
	crash      stage = "crash"       // adds to its log, and is killed
	recovery   stage = "recovery"    // opens it again
	synced     stage = "synced"      // writes to empty stores
	syncedFill stage = "synced fill" // fills a store by synced batches
	heap       stage = "heap"        // fills and compacts a store under a busy collector
	prefixes   stage = "prefixes"    // fills a store with keys in groups, and scans between them
)

// A job is what a child process is asked to do.
type job struct {
	Trial
	Stage stage
}

const jobVariable = "WINNOW_COMPARE_JOB"

// Run measures the rows that the engine takes part in, and removes its stores.
// After an error it still returns the figures of the stages that finished.
func (t Trial) Run(ctx context.Context) (figures Figures, err error) {
	engine, err := driver.Find(t.Engine)
	if err != nil {
		return nil, err
	}
	rows := slices.DeleteFunc(rowsNamed(t.Rows), func(row Row) bool { return engine.ReadsOnly && !row.reads })
	t.Rows = nil
	for _, row := range rows {
		t.Rows = append(t.Rows, row.Name)
	}
	if t.Dir, err = os.MkdirTemp(t.Dir, "winnow-compare-"); err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, remove(t.Dir)) }()

	figures = Figures{}
	for _, s := range plan(rows) {
		found, err := job{t, s}.spawn(ctx)
		if err != nil {
			return figures, fmt.Errorf("%s, %s stage: %w", t.Engine, s, err)
		}
		maps.Copy(figures, found)
	}
	return figures, nil
}

// plan returns the stages that the rows need.
func plan(rows []Row) []stage {
	needed := map[stage]bool{}
	for _, row := range rows {
		needed[row.stage] = true
	}
	needed[crash] = needed[recovery]
	needed[load] = needed[load] || needed[reopen] || needed[disk] || needed[cold] || needed[crash]
	all := []stage{warm, load, reopen, disk, cold, crash, recovery, synced, syncedFill, heap, prefixes}
	return slices.DeleteFunc(all, func(s stage) bool { return !needed[s] })
}

// remove deletes dir and waits for the file system to record that, so that the next
// engine does not pay for it.
func remove(dir string) error {
	if err := os.RemoveAll(dir); err != nil {
		return err
	}
	parent, err := os.Open(filepath.Dir(dir))
	if err != nil {
		return err
	}
	return errors.Join(parent.Sync(), parent.Close())
}

// spawn runs the job in a copy of this program, which must call ServeIfChild.
func (j job) spawn(ctx context.Context) (Figures, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	request, err := json.Marshal(j)
	if err != nil {
		return nil, err
	}
	var stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, self)
	cmd.Env = append(os.Environ(), jobVariable+"="+string(request))
	cmd.Stderr = &stderr
	reply, err := cmd.Output()
	killedAsPlanned := j.Stage == crash && len(reply) > 0
	if err != nil && !killedAsPlanned {
		return nil, fmt.Errorf("%w: %s", err, bytes.TrimSpace(stderr.Bytes()))
	}
	var figures Figures
	err = json.Unmarshal(reply, &figures)
	return figures, err
}

// ServeIfChild does a stage's work and exits, if a Trial started this process.
func ServeIfChild() {
	request, ok := os.LookupEnv(jobVariable)
	if !ok {
		return
	}
	if err := serve(request); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	os.Exit(0)
}

func serve(request string) error {
	var j job
	if err := json.Unmarshal([]byte(request), &j); err != nil {
		return err
	}
	engine, err := driver.Find(j.Engine)
	if err != nil {
		return err
	}
	r, err := newRunner(j.Trial, engine)
	if err != nil {
		return err
	}
	if err := r.run(j.Stage); err != nil {
		return err
	}
	if err := json.NewEncoder(os.Stdout).Encode(r.figures); err != nil || j.Stage != crash {
		return err
	}
	self, err := os.FindProcess(os.Getpid())
	if err != nil {
		return err
	}
	return self.Kill()
}
