package memtable

import "github.com/winnow/winnow/internal/base"

// About one overwrite in 1<<shortcutBits has a shortcut. The others need not read the version
// that they replace, which is seldom in the processor's cache.
const shortcutBits = 4

// earnsShortcut picks sequence numbers in a way that no regular pattern of writes follows.
func earnsShortcut(seq uint64) bool {
	const golden = 0x9E3779B97F4A7C15
	x := seq * golden
	return (x^x>>32)*golden>>(64-shortcutBits) == 0
}

func (v *version) hasShortcut() bool { return v.older != 0 && earnsShortcut(v.seq()) }

// addVersion makes e the newest version of n, which is at r.
func (t *Table) addVersion(n *node, r ref, e *base.Entry) {
	links := overwriteWords
	if earnsShortcut(e.Seq) {
		links += shortcutWords
	}
	older := ref(n.newest.Load())
	v := t.alloc(links+versionWords(e)) + ref(links)
	t.arena.version(v).write(e, older)
	*t.arena.overwrite(v) = overwrite{r, ref(t.lastOverwrite.Load())}
	if links > overwriteWords {
		*t.arena.shortcut(v) = t.arena.shortcutAbove(older)
	}
	n.newest.Store(uint32(v))
	t.lastOverwrite.Store(uint32(v))
}

// shortcutAbove returns the shortcut of a version that replaces older. Two jumps of one length
// join into one, as in skew binary counting, so a logarithmic number of steps reaches any version.
func (a arena) shortcutAbove(older ref) shortcut {
	parent := older
	for parent != 0 && !a.version(parent).hasShortcut() {
		parent = a.version(parent).older
	}
	if parent == 0 {
		return shortcut{}
	}
	if first := a.shortcut(parent); first.jump != 0 {
		if second := a.shortcut(first.jump); second.length == first.length {
			return shortcut{parent, second.jump, 2*first.length + 1}
		}
	}
	return shortcut{parent, parent, 1}
}

// visible sets e to the newest version of n at or below seq, if there is one.
func (t *Table) visible(n *node, seq uint64, e *base.Entry) bool {
	v := t.arena.version(ref(n.newest.Load()))
	if v.seq() > seq {
		if v = t.arena.newestAt(n, seq); v == nil {
			return false
		}
	}
	e.Key = n.key()
	v.read(e)
	return true
}

// newestAt returns the newest version of n at or below seq, or nil.
func (a arena) newestAt(n *node, seq uint64) *version {
	r := ref(n.newest.Load())
	for a.version(r).seq() > seq {
		if r = a.towards(r, seq); r == 0 {
			return nil
		}
	}
	return a.version(r)
}

// towards returns a version older than r, or 0 if there is none. It passes over none
// that is at or below seq.
func (a arena) towards(r ref, seq uint64) ref {
	v := a.version(r)
	if v.hasShortcut() {
		switch s := a.shortcut(r); {
		case s.parent == 0:
		case a.version(s.jump).seq() > seq:
			return s.jump
		case a.version(s.parent).seq() > seq:
			return s.parent
		}
	}
	return v.older
}
