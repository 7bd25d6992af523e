package faults

import (
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/rpc"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync/atomic"
	"syscall"
	"testing"
	"time"
)

const (
	slots      = 5
	minMembers = 3
	// hangLimit only turns a hang into a failure. No result depends on how long anything takes.
	hangLimit = 2 * time.Minute
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// A process is one run of a Child.
type process struct {
	cmd    *exec.Cmd
	client *rpc.Client
	killed atomic.Bool
	exited chan struct{}
}

// A cluster belongs to the test's goroutine. Clients use only processes.
type cluster struct {
	*network
	t         *testing.T
	random    *rand.Rand
	dir       string
	members   []int
	setups    [slots]Setup
	applied   [slots]uint64 // when each was last asked
	processes [slots]atomic.Pointer[process]
	finish    func() error // completes a change of members, or is nil
}

func newCluster(t *testing.T, stale bool) *cluster {
	c := &cluster{network: newNetwork(t), t: t, random: rand.New(rand.NewPCG(*seed, 0)), dir: t.ArtifactDir()}
	data := t.TempDir()
	for slot := range slots {
		c.setups[slot] = Setup{Slot: byte(slot), Dir: filepath.Join(data, fmt.Sprint(slot)), Addr: c.addrs[slot], Stale: stale}
		t.Cleanup(func() { c.kill(slot) })
	}
	for slot := range minMembers {
		c.members, c.setups[slot].Peers = append(c.members, slot), c.addrs[:minMembers]
		c.start(slot)
	}
	return c
}

func (c *cluster) start(slot int) {
	self, err := os.Executable()
	must(c.t, err)
	log, err := os.OpenFile(filepath.Join(c.dir, fmt.Sprint(slot, ".log")), os.O_RDWR|os.O_CREATE|os.O_APPEND, 0o600)
	must(c.t, err)
	p := &process{cmd: exec.Command(self), exited: make(chan struct{})}
	p.cmd.Env = append(os.Environ(), childVariable+"=1", "GORACE=halt_on_error=1")
	p.cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	p.cmd.Stderr = io.MultiWriter(log) // through a pipe, which a full disk does not stop
	in, inErr := p.cmd.StdinPipe()
	out, outErr := p.cmd.StdoutPipe()
	must(c.t, errors.Join(inErr, outErr, p.cmd.Start()))
	p.client = rpc.NewClient(pipes{out, in})
	go func() {
		defer close(p.exited)
		defer log.Close()
		if err := p.cmd.Wait(); !p.killed.Load() {
			text, _ := os.ReadFile(log.Name())
			c.t.Errorf("node %d ended by itself, with %v:\n%s", slot, err, text[max(0, len(text)-8<<10):])
		}
	}()
	var target string
	err = p.call(hangLimit, "Open", c.setups[slot], &target)
	if err != nil {
		p.kill()
		c.t.Fatalf("node %d does not open: %v", slot, err)
	}
	c.processes[slot].Store(p)
	if before, s := c.applied[slot], c.status(slot); s.Applied < before {
		c.t.Errorf("node %d went back from entry %d to %d at a restart", slot, before, s.Applied)
	}
	c.targets[slot].Store(&target)
}

func (p *process) kill() {
	p.killed.Store(true)
	_ = p.cmd.Process.Kill() // it may have ended by itself, which is reported
	<-p.exited
}

func (c *cluster) kill(slot int) {
	c.targets[slot].Store(nil)
	if p := c.processes[slot].Swap(nil); p != nil {
		p.kill()
	}
}

// wipe kills a node and takes its disk away.
func (c *cluster) wipe(slot int) {
	c.kill(slot)
	must(c.t, os.RemoveAll(c.setups[slot].Dir))
	c.setups[slot].Peers, c.applied[slot] = nil, 0
}

// call may still write to reply after it has returned an error.
func (p *process) call(limit time.Duration, method string, arg, reply any) error {
	if p == nil {
		return errors.New("the node is down")
	}
	done := make(chan error, 1)
	go func() { done <- p.client.Call("Child."+method, arg, reply) }()
	select {
	case err := <-done:
		return err
	case <-time.After(limit):
		return errors.New("the node does not answer")
	}
}

// try calls a node that may be down or paused.
func (c *cluster) try(slot int, method string, arg any) error {
	return c.processes[slot].Load().call(2*callTimeout, method, arg, new(bool))
}

func (c *cluster) status(slot int) (s Status) {
	must(c.t, c.processes[slot].Load().call(hangLimit, "Status", false, &s))
	c.applied[slot] = s.Applied
	return s
}

func (c *cluster) await(what string, check func() error) {
	c.t.Helper()
	for limit := time.Now().Add(hangLimit); ; time.Sleep(10 * time.Millisecond) {
		if err := check(); err == nil {
			return
		} else if c.t.Failed() || time.Now().After(limit) {
			c.t.Fatalf("waiting for %s: %v", what, err)
		}
	}
}

// heal ends every fault but the clocks' skew, and completes a change of members.
func (c *cluster) heal() {
	c.network.heal()
	for slot := range slots {
		if p := c.processes[slot].Load(); p != nil {
			must(c.t, p.cmd.Process.Signal(syscall.SIGCONT))
			must(c.t, p.call(hangLimit, "FillDisk", false, new(bool)))
		} else if slices.Contains(c.members, slot) {
			c.start(slot)
		}
	}
	if c.finish != nil {
		c.await("the change of members", c.finish)
		c.finish = nil
	}
}
