package compaction

import (
	"cmp"
	"slices"

	"github.com/winnow/winnow/internal/manifest"
)

// Garbage is the bytes of blob files that no table refers to. Collecting a file means rewriting each
// table that refers to it, and moving the values to a new file.

// A blob file is small below this part of the size at which they are cut.
const smallBlobShare = 64

// blobFileSize grows with the store, so that a small budget does not mean countless files.
func (p *Picker) blobFileSize(v *manifest.Version) int64 {
	return min(max(p.MemtableSize, sum(v.Runs, runWeight)/p.tableCount()), p.sizeLimit())
}

// Collect is Trim, and also moves the table's values out of files.
func (p *Picker) Collect(s Situation, t *manifest.Table, files manifest.Blobs) (plan *Plan, wait bool) {
	if plan, wait = p.Trim(s, t); plan != nil && len(files) > 0 {
		plan.Reason = "garbage in blob files"
		plan.collected = files
	}
	return plan, wait
}

// ExcessGarbage returns how much garbage to collect if v may have one part of it in so many. That is
// half the allowance more than is needed, since each round may rewrite every table.
func ExcessGarbage(v *manifest.Version, parts int64) int64 {
	_, garbage := v.Blobs.Sizes()
	allowed := sum(v.Runs, runWeight) / (parts - 1)
	if garbage <= allowed {
		return 0
	}
	return garbage - allowed/2
}

// Batch returns those of files, which are among the Blobs of s.Version, that are to be collected next:
// those with the most garbage for their size, until they have wanted bytes of it. Their values
// must fit in s.Room beside the rewrite of a table.
func (p *Picker) Batch(s Situation, files manifest.Blobs, wanted int64) (batch manifest.Blobs) {
	var largestTable, moved int64
	for _, t := range s.Version.Tables() {
		if len(t.Blobs) > 0 {
			largestTable = max(largestTable, t.Size)
		}
	}
	// Enough to outweigh the tables' rewrites, and so little that none of them keeps merges waiting for long.
	enough := max(4*sum(s.Version.Runs, runBytes), 4*p.blobFileSize(s.Version))
	garbageShare := func(u manifest.BlobUse) float64 { return float64(u.Unused()) / float64(u.Size) }
	files = slices.Clone(files)
	slices.SortStableFunc(files, func(a, b manifest.BlobUse) int { return cmp.Compare(garbageShare(b), garbageShare(a)) })
	for _, u := range files {
		if wanted <= 0 || moved >= enough {
			break
		}
		if s.Room == 0 || moved+u.Bytes+largestTable <= s.Room {
			batch.Add(u.BlobFile, u.Bytes)
			moved += u.Bytes
			wanted -= u.Unused()
		}
	}
	return batch
}

// smallBlobFiles returns the files that a merge joins into one, so that many small flushes do not
// leave many files.
func (p *planner) smallBlobFiles(plan *Plan) (small manifest.Blobs) {
	room := plan.blobFileSize
	if p.Room > 0 {
		room = min(room, p.Room-plan.room())
	}
	for _, u := range blobsOf(plan.Inputs) {
		if u.Size < plan.blobFileSize/smallBlobShare && u.Bytes <= room {
			small = append(small, u)
			room -= u.Bytes
		}
	}
	if len(small) < 2 {
		return nil
	}
	return small
}

func blobsOf(runs []*manifest.Run) manifest.Blobs {
	var tables []*manifest.Table
	for _, run := range runs {
		tables = append(tables, run.Tables...)
	}
	return manifest.BlobsOf(tables)
}
