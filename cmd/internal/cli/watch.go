package cli

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"github.com/winnow/winnow"
	"github.com/winnow/winnow/cmd/internal/records"
)

const (
	// refreshInterval is how often watch lets go of the files that the store's writer has removed.
	refreshInterval = 10 * time.Second
	oldestPosition  = "oldest"
)

type watchFlags struct {
	rangeFlags
	keyspace         keyspaceFlag
	after            *winnow.Position // nil unless given
	oldest, snapshot bool
	limit            int // or -1
}

// selects reports whether only one keyspace is watched.
func (f *watchFlags) selects() bool { return f.keyspace.given || f.given() }

func (a *app) watchCommand() *cobra.Command {
	f := watchFlags{limit: -1}
	cmd := &cobra.Command{
		Use:   "watch DIR",
		Short: "Print each change as a line of JSON",
		Long: `Print each write, batch or transaction as a line of JSON once it is durable,
until interrupted. Give the last line's position to --after to go on from there.
Without --keyspace or a range it follows all keyspaces.

It exits with an error where it would have to skip something. To prevent that,
have the store keep history: see create --feed-bytes, and Options.FeedBytes.`,
		Example: `  winnow watch ./store
  winnow watch ./store --keyspace orders --prefix 2030 --snapshot
  winnow watch ./store --after "$(tail -n 1 seen.jsonl | jq -r .position)" >> seen.jsonl`,
		RunE: func(cmd *cobra.Command, args []string) error {
			r, err := f.keys()
			if err != nil {
				return err
			}
			err = a.reading(args[0], func(db *winnow.DB) error { return a.watch(cmd.Context(), db, r, f) })
			if errors.Is(err, winnow.ErrGap) {
				return withHint(err, "Start again with --snapshot. 'winnow stats DIR' shows how much history the store keeps.")
			}
			return err
		},
	}
	addFlag(cmd, &f.after, "after", "POSITION", "begin after this position, or the oldest that is kept; by default after the present", func(text string) (*winnow.Position, error) {
		p := new(winnow.Position)
		if f.oldest = text == oldestPosition; !f.oldest && p.UnmarshalText([]byte(text)) != nil {
			return nil, errors.New("use a position that watch or stats has printed, or " + oldestPosition)
		}
		return p, nil
	}, oldestPosition)
	cmd.Flags().BoolVar(&f.snapshot, "snapshot", false, "first print each present key as a put, with no position")
	cmd.MarkFlagsMutuallyExclusive("after", "snapshot")
	f.keyspace.define(cmd, "only this keyspace; '' is the default one", parseName)
	f.add(cmd)
	addFlag(cmd, &f.limit, "limit", "N", "stop after this many changes", parseCount)
	return cmd
}

func (a *app) watch(ctx context.Context, db *winnow.DB, r winnow.Range, f watchFlags) error {
	if err := a.noteHistory(db, "watch may meet a gap and stop"); err != nil {
		return err
	}
	if found, err := hasKeyspace(db, f.keyspace.name); err != nil {
		return err
	} else if !found {
		a.report("Note: the store has no keyspace %s at present.", quoteName(f.keyspace.name))
	} else if f.selects() {
		a.noteOthers(f.keyspace, db, "watches")
	}
	w := records.NewChangeWriter(a.stdout, bool(f.hex))
	from, err := a.startWatch(ctx, db, r, f, w)
	if err != nil || f.limit == 0 {
		return err
	}
	var refreshing sync.WaitGroup
	defer refreshing.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	refreshing.Go(func() { keepRefreshed(ctx, db) })
	if err := a.printChanges(ctx, db, from, r, f, w); !errors.Is(err, context.Canceled) {
		return err
	}
	return nil // an interrupt is how a watch ends
}

// noteHistory refuses a store that has no feed, and warns of what follows from one that keeps no history.
func (a *app) noteHistory(db *winnow.DB, consequence string) error {
	switch s := db.Stats(); {
	case s.Format < 2:
		return withHint(fmt.Errorf("a store of format %d has no change feed", s.Format), "Run 'winnow upgrade DIR' first.")
	case s.Feed.Limit == 0:
		a.report("Note: the store keeps no history, so %s. Set Options.FeedBytes in the application, or run 'winnow create DIR --feed-bytes 256MiB'.", consequence)
	}
	return nil
}

// startWatch returns the position to follow from, and prints it unless the user has given it.
func (a *app) startWatch(ctx context.Context, db *winnow.DB, r winnow.Range, f watchFlags, w *records.ChangeWriter) (winnow.Position, error) {
	feed := db.Stats().Feed // nothing moves until the first Refresh
	from := feed.Position
	switch {
	case f.oldest:
		from = feed.Oldest
	case f.after != nil:
		return *f.after, nil
	case f.snapshot:
		if err := printKeys(ctx, db, r, f, w); err != nil {
			return from, err
		}
	}
	if err := w.Write(from.String()); err != nil {
		return from, err
	}
	return from, a.stdout.flush()
}

func printKeys(ctx context.Context, db *winnow.DB, r winnow.Range, f watchFlags, w *records.ChangeWriter) error {
	names, err := db.Keyspaces()
	for _, name := range append([]string{""}, names...) {
		if err != nil || f.selects() && name != f.keyspace.name {
			continue
		}
		err = keyspaceFlag{name: name}.within(func(s space) error {
			return walk(ctx, s, r, func(rec records.Record) (bool, error) {
				return true, w.Write("", operationOf(winnow.Op{Kind: winnow.OpPut, Keyspace: name, Key: rec.Key, Value: rec.Value, Expiry: rec.Expiry}))
			})
		})(db)
	}
	return err
}

func keepRefreshed(ctx context.Context, db *winnow.DB) {
	for {
		select {
		case <-time.After(refreshInterval):
			_ = db.Refresh() // the feed reports what concerns it
		case <-ctx.Done():
			return
		}
	}
}

func (a *app) printChanges(ctx context.Context, db *winnow.DB, from winnow.Position, r winnow.Range, f watchFlags, w *records.ChangeWriter) error {
	changes := db.Changes(ctx, from)
	if f.selects() {
		changes = db.ChangesIn(ctx, from, f.keyspace.name, r)
	}
	var ops []records.Operation
	for change, err := range changes {
		if err != nil {
			return err
		}
		ops = ops[:0]
		for _, op := range change.Ops {
			ops = append(ops, operationOf(op))
		}
		if err := w.Write(change.Position.String(), ops...); err != nil {
			return err
		}
		if len(ops) > 0 && f.limit > 0 {
			f.limit--
		}
		if err := a.stdout.flush(); err != nil || f.limit == 0 {
			return err
		}
	}
	return nil
}

func operationOf(op winnow.Op) records.Operation {
	o := records.Operation{Keyspace: op.Keyspace, Expiry: op.Expiry}
	switch op.Kind {
	case winnow.OpPut:
		o.Name, o.Key, o.Value = "put", notNil(op.Key), notNil(op.Value)
	case winnow.OpMerge:
		o.Name, o.Key, o.Value = "merge", notNil(op.Key), notNil(op.Value)
	case winnow.OpDelete:
		o.Name, o.Key = "delete", notNil(op.Key)
	case winnow.OpDeleteRange:
		o.Name, o.Start, o.End = "delete_range", notNil(op.Range.Start), op.Range.End
	case winnow.OpDropKeyspace:
		o.Name = "drop_keyspace"
	}
	return o
}

func notNil(b []byte) []byte {
	if b == nil {
		return []byte{}
	}
	return b
}
