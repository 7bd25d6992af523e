package compaction

import (
	"cmp"
	"math"

	"github.com/winnow/winnow/internal/manifest"
)

const (
	// level0Runs is how many runs start a compaction of level 0.
	level0Runs = 4
	// maxFanout is the most by which a level exceeds the one above it.
	maxFanout    = 8
	maxTableSize = 64 << 20
)

// levels is the size that each level has, and should have.
//
// Targets are taken from the last level up. It is whatever size it is, and there are
// as many levels above it as it takes to come down, in equal steps of at most maxFanout,
// to what one compaction of level 0 brings. The levels above those stay empty.
type levels struct {
	bytes, target [manifest.Levels]int64
	total         int64
}

func (p *Picker) levels(v *manifest.Version) (l levels) {
	for _, run := range v.Runs {
		l.bytes[run.Level] += run.Bytes
		l.total += run.Bytes
	}
	l.target[lastLevel] = math.MaxInt64
	last := float64(l.bytes[lastLevel])
	ratio := max(1, last/float64(p.MemtableSize*level0Runs/2))
	steps := min(lastLevel, math.Ceil(math.Log(ratio)/math.Log(maxFanout)))
	for up := 1; up < int(steps); up++ {
		l.target[lastLevel-up] = int64(last / math.Pow(ratio, float64(up)/steps))
	}
	return l
}

// below returns the level into which level compacts: the next that has or should have data.
func (l *levels) below(level int) int {
	for level = min(level+1, lastLevel); l.bytes[level] == 0 && l.target[level] == 0; {
		level++
	}
	return level
}

// fullness is 1 or more for a level, below 0, that should be compacted.
func (l *levels) fullness(level int) float64 {
	if l.target[level] == 0 {
		return float64(min(l.bytes[level], 1)) * 2
	}
	return float64(l.bytes[level]) / float64(l.target[level])
}

// level0Fullness is 1 or more if level 0, with so many runs, should be compacted. Two runs
// are enough if they outweigh the level below, since the merge then costs little more than
// their flushes did, and every later read gains by it.
func (p *Picker) level0Fullness(l *levels, runs int) float64 {
	fullness := float64(runs) / level0Runs
	if runs >= 2 && l.bytes[0] >= max(l.bytes[l.below(0)], p.MemtableSize/2) {
		return max(fullness, 1)
	}
	return fullness
}

// tableSize grows with the store, so that a small budget does not mean countless files.
func (p *Picker) tableSize(l *levels) int64 {
	return min(max(p.MemtableSize/2, l.total/p.tableCount()), p.sizeLimit())
}

func (p *Picker) sizeLimit() int64 { return cmp.Or(p.TableLimit, maxTableSize) }

// tableCount is into how many tables a large store is cut, until they reach their greatest size.
func (p *Picker) tableCount() int64 { return min(p.affordableTables()/2, 256) }

// affordableTables is how many tables the budget has room for. Each takes about 600 bytes, open or not.
func (p *Picker) affordableTables() int64 { return max(p.MemtableSize>>10, 64) }

// tableTombstones bounds a table's range tombstones, which are in memory for as long as it is open.
func (p *Picker) tableTombstones() int { return int(max(p.MemtableSize>>10, 128)) }

// tableKeys bounds the hashes that are held in memory while a table is written.
func (p *Picker) tableKeys() int64 { return max(p.MemtableSize/64, 1<<16) }

// writeSize is that of a huge page, if the budget can spare one for each table that is being written.
func (p *Picker) writeSize() int {
	const hugePage = 2 << 20
	if p.MemtableSize < 32*hugePage {
		return 0
	}
	return hugePage
}

// Debt estimates how many bytes must be rewritten before no level is over its target.
func (p *Picker) Debt(v *manifest.Version) (debt int64) {
	l := p.levels(v)
	for level := range lastLevel {
		excess, below := l.bytes[level]-l.target[level], l.below(level)
		if excess <= 0 || level == 0 && p.level0Fullness(&l, len(v.Level(0))) < 1 {
			continue
		}
		debt += excess + int64(float64(l.bytes[below])*float64(excess)/float64(l.bytes[level]))
		l.bytes[below] += excess
	}
	return debt
}
