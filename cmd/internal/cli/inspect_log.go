package cli

import (
	"cmp"
	"context"
	"errors"
	"io"
	"path/filepath"
	"strings"

	"github.com/winnow/winnow/cmd/internal/records"
	"github.com/winnow/winnow/internal/base"
	"github.com/winnow/winnow/internal/batch"
	"github.com/winnow/winnow/internal/crypt"
	"github.com/winnow/winnow/internal/manifest"
	"github.com/winnow/winnow/internal/vfs"
	"github.com/winnow/winnow/wal"
)

// eachRecord walks a log or manifest, and returns where its whole records end.
// show reports whether it understood the record.
func (in *inspector) eachRecord(ctx context.Context, secret *crypt.Secret, show func(offset int64, record []byte) bool) (end int64, err error) {
	file, err := vfs.OS.Open(in.path)
	if err != nil {
		return 0, err
	}
	defer file.Close()
	r, err := wal.NewReaderWith(file, in.path, secret)
	if err != nil {
		return 0, err
	}
	for {
		record, err := r.Next()
		if errors.Is(err, io.EOF) {
			return min(r.Offset(), in.size), nil
		}
		if err = cmp.Or(err, ctx.Err(), in.out.err()); err != nil {
			return 0, err
		}
		if !show(r.Offset(), record) {
			return 0, base.Corrupt(in.path, r.Offset(), "a record is malformed")
		}
	}
}

func (in *inspector) log(ctx context.Context) error {
	in.title("Log")
	in.learnNames(ctx)
	in.out.printf("  %10s\n", "offset")
	var count, writes int64
	stem, _, _ := strings.Cut(filepath.Base(in.path), ".")
	number, _ := manifest.ParseName(stem + manifest.LogExt)
	end, err := in.eachRecord(ctx, in.keys.Log(number), func(offset int64, record []byte) bool {
		count++
		if count > 1 {
			return in.batch(offset, record, &writes)
		}
		after, ok := batch.ParseStart(record)
		if ok {
			in.out.printf("  %10d  start, after write #%d\n", offset, after)
		}
		return ok
	})
	in.omitted(writes)
	if err == nil {
		in.out.printf("%s in %s, ending at offset %d\n", records.Count(writes, "write"), records.Count(count, "record"), end)
	}
	return err
}

func (in *inspector) batch(offset int64, record []byte, writes *int64) bool {
	if _, ok := batch.Parse(record); !ok {
		return false
	}
	var op base.Entry
	for r := batch.NewReader(record); r.Next(&op); {
		*writes++
		if *writes <= in.limit {
			in.out.printf("  %10d  %s\n", offset, in.operation(&op))
		}
	}
	return true
}

func (in *inspector) operation(op *base.Entry) string {
	if op.Kind == base.KindDrop {
		in.names[op.Keyspace] = string(op.Key)
		return "drop " + in.keyspace(op.Keyspace)
	}
	return in.entry(op) + in.inKeyspace(op.Keyspace)
}

func (in *inspector) manifest(ctx context.Context) error {
	in.title("Manifest")
	var edits int64
	end, err := in.eachRecord(ctx, in.keys.Manifest(), func(offset int64, record []byte) bool {
		edit, ok := manifest.DecodeEdit(record, nil)
		edits++
		if ok {
			in.out.printf("\nEdit at offset %d\n", offset)
			in.edit(&edit)
		}
		return ok
	})
	if err == nil && edits == 0 {
		return base.Corrupt(in.path, end, "the first record is missing")
	}
	return err
}

func (in *inspector) edit(e *manifest.Edit) {
	if e.Secret != nil {
		in.out.printf("  secret for keyed filters (not shown)\n")
	}
	if e.NextFile > 0 {
		in.out.printf("  next file number %d\n", e.NextFile)
	}
	if e.LastSeq > 0 {
		in.out.printf("  tables hold the writes up to #%d\n", e.LastSeq)
	}
	if e.DropLogsTo > 0 {
		in.out.printf("  drop logs up to %s\n", manifest.Name(e.DropLogsTo, manifest.LogExt))
	}
	for _, number := range e.AddLogs {
		in.out.printf("  add %s\n", manifest.Name(number, manifest.LogExt))
	}
	for _, number := range e.DropTables {
		in.out.printf("  drop %s\n", manifest.Name(number, manifest.TableExt))
	}
	if e.LastKeyspace > 0 {
		in.out.printf("  last keyspace number %d\n", e.LastKeyspace)
	}
	for _, k := range e.SetKeyspaces {
		in.names[k.ID] = k.Name
		in.out.printf("  set %s%s\n", in.keyspace(k.ID), describeOptions(k))
	}
	if e.Feed != nil {
		in.feed(e.Feed)
	}
	for _, u := range e.Blobs() {
		in.out.printf("  refer to %s of %s: %s, keys %s\n", byteSize(u.Bytes), manifest.Name(u.Number, manifest.BlobExt), byteSize(u.Size), in.span(u.Bounds))
	}
	for _, t := range e.AddTables {
		in.out.printf("  add %s to level %d: %s, entries %d, keys %s%s\n",
			manifest.Name(t.Number, manifest.TableExt), t.Level, byteSize(t.Size), t.Entries, in.span(t.Bounds), in.inKeyspace(uint32(t.Keyspace)))
	}
}

func (in *inspector) feed(f *manifest.Feed) {
	in.out.printf("  feed of store %d, which keeps %s of history\n", f.Store, byteSize(f.Limit))
	for _, e := range f.Epochs {
		in.out.printf("    epoch %016x, after write #%d\n", e.ID, e.After)
	}
	for _, l := range f.History {
		in.out.printf("    keep %s: %s, writes #%d to #%d\n", manifest.Name(l.Number, manifest.PastLogExt), byteSize(l.Size), l.After+1, l.Last)
	}
}
