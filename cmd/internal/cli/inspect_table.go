package cli

import (
	"cmp"
	"context"
	"fmt"

	"github.com/winnow/winnow/cmd/internal/records"
	"github.com/winnow/winnow/internal/base"
	"github.com/winnow/winnow/internal/cache"
	"github.com/winnow/winnow/internal/manifest"
	"github.com/winnow/winnow/internal/vfs"
	"github.com/winnow/winnow/sstable"
)

func (in *inspector) table(ctx context.Context) error {
	in.title("Table")
	pages := cache.New(32 << 20)
	defer pages.Close()
	file := cache.NewFiles(vfs.OS, 1).File(in.path, in.size)
	defer file.Close()
	r, err := sstable.Open(file, pages, sstable.ReaderOptions{Secret: in.keys.Tables()})
	if err != nil {
		return err
	}
	defer r.Close()
	verified := r.Verify(ctx) // before any other read, since it does not check cached blocks again
	regions, laidOut := r.Layout()
	in.properties(r.Properties())
	in.filter(r.Properties(), regions)
	in.layout(regions)
	in.rangeDeletions(r)
	return cmp.Or(verified, laidOut, in.entries(ctx, r))
}

func (in *inspector) properties(p sstable.Properties) {
	if k, ok := manifest.ParseKeyspace(p.KeyspaceRecord); ok {
		in.names[k.ID] = k.Name
		in.out.printf("  belongs to   %s%s\n", in.keyspace(k.ID), describeOptions(k))
	}
	in.out.printf("  keys         %s\n", in.span(p.Bounds))
	in.out.printf("  entries      %d, with %s and %s\n", p.Entries, records.Count(p.Deletions, "deletion"), records.Count(p.OldVersions, "old version"))
	if p.Operands > 0 {
		in.out.printf("  operands     %d of the entries\n", p.Operands)
	}
	in.out.printf("  raw size     %s\n", byteSize(p.RawBytes))
	in.out.printf("  compression  %s\n", compressionName(sstable.Compression(p.Compression)))
	in.out.printf("  format       %d\n", p.Format)
	blobs, _ := manifest.DecodeBlobs(p.BlobFiles, new(manifest.TableSet).NewBlobFile)
	for _, u := range blobs[:min(int64(len(blobs)), in.limit)] {
		in.out.printf("  refers to    %s of %s\n", byteSize(u.Bytes), manifest.Name(u.Number, manifest.BlobExt))
	}
	in.omitted(int64(len(blobs)))
}

func compressionName(c sstable.Compression) string {
	names := map[sstable.Compression]string{sstable.None: "none", sstable.S2: "s2", sstable.Zstd: "zstd"}
	return cmp.Or(names[c], "unknown")
}

func (in *inspector) filter(p sstable.Properties, regions []sstable.Region) {
	in.out.printf("\nFilter\n")
	if p.FilterBytes == 0 {
		in.out.printf("  none\n")
		return
	}
	for _, region := range regions {
		if region.Detail != "" {
			in.out.printf("  %s\n", region.Detail)
		}
	}
	bits := 8 * float64(p.FilterBytes)
	in.out.printf("  %s, %.1f bits per key, %s of them set\n",
		byteSize(p.FilterBytes), bits/float64(max(p.FilterKeys, 1)), percent(float64(p.FilterSetBits)/bits))
	if p.PrefixBytes > 0 {
		in.out.printf("  %s more for automatic prefixes\n", byteSize(p.PrefixBytes))
	}
}

// layout lists the regions, and without --all joins neighbours of one kind.
func (in *inspector) layout(regions []sstable.Region) {
	table := in.out.table()
	defer table.Flush()
	fmt.Fprint(table, "\nLayout\noffset\tbytes\t\n")
	for len(regions) > 0 {
		first := regions[0]
		n := 1
		for !in.all && n < len(regions) && regions[n].Kind == first.Kind {
			n++
		}
		what := first.Kind
		if searched := what == "data" || what == "index"; searched && in.all {
			what += " from " + in.text(first.Fence)
		} else if searched {
			what += ", " + records.Count(n, "block")
		}
		last := regions[n-1]
		fmt.Fprintf(table, "%d\t%d\t  %s\n", first.Offset, last.Offset+last.Size-first.Offset, what)
		regions = regions[n:]
	}
}

func (in *inspector) rangeDeletions(r *sstable.Reader) {
	var n int64
	for span := range r.Tombstones().All() {
		n++
		if n == 1 {
			in.out.printf("\nRange deletions\n")
		}
		if n <= in.limit {
			in.out.printf("  #%d %s\n", span.Seq, in.span(span.Range))
		}
	}
	in.omitted(n)
}

func (in *inspector) entries(ctx context.Context, r *sstable.Reader) error {
	in.out.printf("\nEntries\n")
	var it sstable.Iterator
	it.Init(r, base.MaxSeq)
	defer it.Release()
	var n int64
	for e := it.SeekGE(nil); e != nil && n < in.limit; e = it.Next() {
		if _, err := fmt.Fprintf(in.out, "  #%d %s\n", e.Seq, in.entry(e)); err != nil || ctx.Err() != nil {
			return cmp.Or(err, ctx.Err())
		}
		n++
	}
	if it.Err() == nil {
		in.omitted(r.Properties().Entries)
	}
	return it.Err()
}
