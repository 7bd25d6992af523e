package faults

import (
	"errors"
	"slices"
	"syscall"
	"time"
)

// A fault begins with a victim, which is the leader half the time, and lasts until cluster.heal.
type fault struct {
	name  string
	begin func(c *cluster, victim int)
}

// firstFaults need a cluster that works.
var firstFaults = []fault{
	{"full disk", (*cluster).fillDisk},
	{"lost replies", (*cluster).loseReplies},
	{"skewed clocks", (*cluster).skewClocks},
	{"kill", (*cluster).kill},
	{"kill all", func(c *cluster, _ int) {
		for _, slot := range c.members {
			c.kill(slot)
		}
	}},
}

// anyFaults may also come on top of another.
var anyFaults = []fault{
	{"partition", (*cluster).partition},
	{"one-way partition", (*cluster).partitionOneWay},
	{"pause", func(c *cluster, victim int) {
		if p := c.processes[victim].Load(); p != nil {
			must(c.t, p.cmd.Process.Signal(syscall.SIGSTOP))
		}
	}},
	{"hand-over", func(c *cluster, victim int) { _ = c.try(victim, "Transfer", c.addrs[c.other(victim)]) }},
	{"join or leave", (*cluster).resize},
	{"lost disk", (*cluster).replace},
}

func (c *cluster) other(slot int) int {
	for {
		if other := c.members[c.random.IntN(len(c.members))]; other != slot {
			return other
		}
	}
}

// victims picks two, while every node runs.
func (c *cluster) victims() (victims [2]int) {
	leader := -1
	for _, slot := range c.members {
		if c.status(slot).Leader == c.addrs[slot] {
			leader = slot
		}
	}
	for i := range victims {
		if victims[i] = c.other(-1); c.random.IntN(2) == 0 && leader >= 0 {
			victims[i] = leader
		}
	}
	return victims
}

// partition cuts off the victim, or it and one other, or cuts only the link between the two.
func (c *cluster) partition(victim int) {
	other, shape := c.other(victim), c.random.IntN(4)
	inside := func(slot int) bool { return slot == victim || slot == other && shape == 0 }
	for a := range slots {
		for b := range slots {
			if inside(a) && !inside(b) && (shape != 1 || b == other) {
				c.routes[a][b].held.Store(true)
				c.routes[b][a].held.Store(true)
			}
		}
	}
}

// partitionOneWay stops the bytes, or else the calls, that go to the victim or come from it.
func (c *cluster) partitionOneWay(victim int) {
	inward, calls := c.random.IntN(2) == 0, c.random.IntN(2) == 0
	for slot := range slots {
		r := &c.routes[victim][slot]
		if inward {
			r = &c.routes[slot][victim]
		}
		r.shut.Store(calls)
		r.held.Store(!calls)
	}
}

func (c *cluster) loseReplies(int) {
	for a := range slots {
		for b := range slots {
			c.routes[a][b].lossy.Store(true)
		}
	}
	before := c.lostReplies.Load()
	c.await("a reply to lose", func() error { return unless(c.lostReplies.Load() > before) })
}

func (c *cluster) fillDisk(victim int) {
	must(c.t, c.processes[victim].Load().call(hangLimit, "FillDisk", true, new(bool)))
	c.await("the node to notice its full disk", func() error { return unless(!c.status(victim).Healthy) })
}

// skewClocks sets the clocks of the victim and another, by up to a second, a minute or an hour either way.
func (c *cluster) skewClocks(victim int) {
	for _, slot := range []int{victim, c.other(victim)} {
		most := []time.Duration{time.Second, time.Minute, time.Hour}[c.random.IntN(3)]
		c.setups[slot].Skew = time.Duration(c.random.Int64N(int64(2*most))) - most
		must(c.t, c.processes[slot].Load().call(hangLimit, "Skew", c.setups[slot].Skew, new(bool)))
	}
}

// change makes one attempt now, and leaves the rest to heal.
func (c *cluster) change(attempt func() error) {
	if attempt() != nil {
		c.finish = attempt
	}
}

// resize adds a node, or removes the victim. That runs on, and its clients go on asking it.
func (c *cluster) resize(victim int) {
	if c.finish != nil {
		return
	}
	if size := len(c.members); size == minMembers || size < slots && c.random.IntN(2) == 0 {
		slot := 0
		for slices.Contains(c.members, slot) {
			slot++
		}
		c.members = append(c.members, slot)
		c.replace(slot)
		return
	}
	c.members = slices.DeleteFunc(c.members, func(slot int) bool { return slot == victim })
	via := c.other(victim)
	c.change(func() error { return c.try(via, "Remove", c.addrs[victim]) })
}

func (c *cluster) replace(slot int) {
	if c.finish != nil || !slices.Contains(c.members, slot) {
		return
	}
	c.wipe(slot)
	c.start(slot)
	via := c.other(slot)
	c.change(func() error { return c.try(slot, "Join", c.addrs[via]) })
}

func unless(done bool) error {
	if done {
		return nil
	}
	return errors.New("it has not happened")
}
