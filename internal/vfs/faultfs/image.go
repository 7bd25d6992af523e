package faultfs

import (
	"maps"
	"math/rand/v2"
	"slices"
)

// PowerLoss returns what the disk might hold if the power failed now. The same
// state and seed give the same image. d itself carries on unharmed.
//
// Whatever was synced is there. An unsynced 4 KiB page has any of the versions
// it had since, or is torn between them at 512-byte sectors. A file has any
// length within those it had since its last sync. Any subset of the unsynced
// directory operations has happened, though a rename is atomic and operations on
// one name keep their order.
//
// Stores through a mapping are unsynced writes. A page gets a new version when
// an image or an operation on its file finds it changed, not at every store.
func (d *Disk) PowerLoss(seed uint64) *Disk {
	d.mu.Lock()
	defer d.mu.Unlock()
	rng := rand.New(rand.NewPCG(seed, 0))
	names, odds := d.journal.fork(), survivalOdds(rng)
	names.commit(func(change) bool { return rng.Float64() < odds })

	c := newCopier(d)
	c.file = func(data *content) *content { return data.afterPowerLoss(rng) }
	c.dir = func(dir *node) (visible, durable entries) { return names.durable[dir], names.durable[dir] }
	c.image.tree.Root = c.node(d.tree.Root)
	return c.image
}

// ProcessDeath returns the disk as the next process would find it if this one
// were killed now: everything is there and no lock is held. What was unsynced
// still is, so a power loss can yet take it. d itself carries on unharmed.
func (d *Disk) ProcessDeath() *Disk {
	d.mu.Lock()
	defer d.mu.Unlock()
	c := newCopier(d)
	c.file = (*content).share
	c.dir = func(dir *node) (visible, durable entries) { return dir.Entries, d.journal.durable[dir] }
	c.image.tree.Root = c.node(d.tree.Root)
	for _, pending := range d.journal.pending {
		copied := slices.Clone(pending)
		for i, e := range copied {
			copied[i].Dir, copied[i].Node = c.node(e.Dir), c.node(e.Node)
		}
		c.image.journal.record(copied)
	}
	return c.image
}

// survivalOdds draws the chance that an unsynced change survives. Fair coins
// would almost never lose everything, nothing, or just one page of many.
func survivalOdds(rng *rand.Rand) float64 {
	odds := [...]float64{0, 0, 0.1, 0.5, 0.5, 0.9, 1}
	return odds[rng.IntN(len(odds))]
}

// copier builds an image. It copies each node and inode once, so links stay links.
type copier struct {
	image  *Disk
	file   func(*content) *content
	dir    func(*node) (visible, durable entries)
	nodes  map[*node]*node
	inodes map[*inode]*inode
}

func newCopier(from *Disk) *copier {
	image := NewDisk(from.opts)
	image.capacity = from.capacity
	return &copier{image: image, nodes: map[*node]*node{}, inodes: map[*inode]*inode{}}
}

func (c *copier) node(n *node) *node {
	if n == nil || c.nodes[n] != nil {
		return c.nodes[n]
	}
	copied := new(node)
	c.nodes[n] = copied
	if n.File != nil {
		copied.File = c.inode(n.File)
	} else {
		visible, durable := c.dir(n)
		copied.Entries = c.entries(visible)
		c.image.journal.durable[copied] = c.entries(durable)
	}
	return copied
}

// entries goes in sorted order, because c.file may draw random numbers.
func (c *copier) entries(from entries) entries {
	copied := make(entries, len(from))
	for _, name := range slices.Sorted(maps.Keys(from)) {
		copied[name] = c.node(from[name])
	}
	return copied
}

func (c *copier) inode(n *inode) *inode {
	if c.inodes[n] == nil {
		n.settle()
		c.inodes[n] = &inode{data: c.file(n.data)}
	}
	return c.inodes[n]
}
