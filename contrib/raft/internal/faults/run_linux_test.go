package faults

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"time"
)

var (
	seed      = flag.Uint64("seed", 1, "of the faults and the clients")
	minOps    = flag.Int("ops", 1000, "run until so many operations have been answered")
	minFaults = flag.Int("faults", 0, "run until there have been so many faults; each kind comes once in any case")
)

const (
	clientsPerSlot = 3
	liveRegisters  = 3
	// The clients move on to new registers after so many operations, which keeps each check small.
	// One with an unknown end makes a check far harder, and counts as many.
	opsPerGeneration = 300
	unknownWeight    = 25
)

var mix = []opKind{
	opGet, opGet, opGet, opGet, opGet, opGet, opPut, opDelete, opAppend, opAppend, opPutIfAbsent,
	opCompareAndSwap, opCompareAndSwap, opExchange, opTransfer, opAudit, opLease,
}

// startClients returns a function that stops them. Each keeps to one slot, so that the nodes on both
// sides of a partition have work.
func startClients(c *cluster, h *history) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var clients sync.WaitGroup
	for id := range slots * clientsPerSlot {
		clients.Go(func() { runClient(ctx, c, h, id) })
	}
	stop = func() {
		cancel()
		clients.Wait()
	}
	c.t.Cleanup(stop)
	return stop
}

func runClient(ctx context.Context, c *cluster, h *history, id int) {
	random := rand.New(rand.NewPCG(*seed, uint64(1+id)))
	var lastRead [liveRegisters]string
	for serial := 0; ctx.Err() == nil; serial++ {
		p := c.processes[id%slots].Load()
		if p == nil {
			time.Sleep(10 * time.Millisecond)
			continue
		}
		ends, r := h.counts(), random.IntN(liveRegisters)
		generation := (ends[answered] + unknownWeight*ends[unknown]) / opsPerGeneration
		in := Input{Kind: mix[random.IntN(len(mix))], Key: fmt.Sprint(generation, "/", r), Value: fmt.Sprint(id, ".", serial, ";")}
		switch in.Kind {
		case opCompareAndSwap:
			in.Old = lastRead[r]
		case opTransfer:
			in.Key, in.Value = fmt.Sprint(random.IntN(accounts)), fmt.Sprint(random.IntN(accounts))
		case opLease:
			in.Key = "lease"
		}
		if out := perform(p, h, id, in); out.End != answered {
			time.Sleep(20 * time.Millisecond)
		} else if in.Kind == opGet {
			lastRead[r] = out.Value
		}
	}
}

// perform gives up on a paused node, so that new calls are waiting for it when it wakes.
func perform(p *process, h *history, client int, in Input) (out Output) {
	called, reply := h.now(), new(Output)
	if p.call(callTimeout+callTimeout/10, "Do", in, reply) == nil {
		out = *reply
	}
	h.record(client, called, in, out)
	return out
}

// disturb runs one or two faults together, heals them, and waits until the cluster works again.
func disturb(c *cluster, h *history, faults ...fault) {
	victims := c.victims()
	for i, f := range faults {
		c.t.Logf("%v: %s, node %d of %v", time.Duration(h.now()).Round(time.Millisecond), f.name, victims[i], c.members)
		f.begin(c, victims[i])
	}
	time.Sleep(electionTimeout + time.Duration(c.random.Int64N(int64(callTimeout+callTimeout/2))))
	c.heal()
	awaitAnswers(c, h)
}

func awaitAnswers(c *cluster, h *history) {
	before := h.counts()[answered]
	c.await("answers", func() error { return unless(h.counts()[answered] >= before+50) })
	for _, slot := range c.members {
		c.await(fmt.Sprint("an answer from node ", slot), func() error {
			return unless(perform(c.processes[slot].Load(), h, slot, Input{Kind: opAudit}).End == answered)
		})
	}
}

// conclude compares the nodes, adds a last read of every register, and checks the history.
func conclude(c *cluster, h *history) error {
	called := h.now()
	var last *Dump
	c.await("the nodes to hold the same", func() error { // a write with an unknown end may still land
		last = nil
		for _, slot := range c.members {
			d := new(Dump)
			if err := c.processes[slot].Load().call(hangLimit, "Dump", false, d); err != nil {
				return err
			} else if last != nil && d.Digest != last.Digest {
				return fmt.Errorf("node %d differs", slot)
			}
			last = d
		}
		return nil
	})
	for key := range h.registers {
		h.record(0, called, Input{Kind: opGet, Key: key}, Output{End: answered, Value: last.Registers[key]})
	}
	var audit Output
	c.await("an audit", func() error {
		audit = perform(c.processes[c.members[0]].Load(), h, 0, Input{Kind: opAudit})
		return unless(audit.End == answered)
	})
	return h.check(audit)
}

func TestHistoriesAreLinearizableUnderFaults(t *testing.T) {
	c, h := newCluster(t, false), newHistory()
	stop := startClients(c, h)
	awaitAnswers(c, h)
	all := slices.Concat(firstFaults, anyFaults)
	for _, i := range c.random.Perm(len(all)) {
		disturb(c, h, all[i])
	}
	count := len(all)
	for count < *minFaults || h.counts()[answered] < *minOps {
		faults := []fault{all[c.random.IntN(len(all))]}
		if c.random.IntN(2) == 0 {
			faults = append(faults, anyFaults[c.random.IntN(len(anyFaults))])
		}
		disturb(c, h, faults...)
		count += len(faults)
	}
	stop()
	ends := h.counts()
	must(t, conclude(c, h))
	t.Logf("%d faults; %d operations answered, %d failed and %d unknown; %d registers, %d transfers, %d holders of the lease, %d lost replies",
		count, ends[answered], ends[failed], ends[unknown], len(h.registers), h.transfers[answered], len(h.leases), c.lostReplies.Load())
	if h.transfers[answered] == 0 || len(h.leases) < 2 {
		t.Error("the transfers or the lease were never put to the test")
	}
}

func TestAPlantedStaleReadIsCaught(t *testing.T) {
	if testing.Short() {
		t.Skip("it tests the checker, and no more of the nodes")
	}
	c, h := newCluster(t, true), newHistory()
	stop := startClients(c, h)
	c.await("answers", func() error { return unless(h.counts()[answered] >= 1000) })
	disturb(c, h, fault{"partition", (*cluster).partition})
	stop()
	if err := conclude(c, h); !errors.Is(err, errNotLinearizable) {
		t.Fatalf("with local reads the check gave %v", err)
	}
}
