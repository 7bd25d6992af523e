package admin

import (
	"context"

	"github.com/winnow/winnow/internal/backup"
	"github.com/winnow/winnow/internal/manifest"
)

// Restore makes a store at to out of a backup.
func Restore(ctx context.Context, to Place, source *backup.Reader) error {
	return build(ctx, to, to.newState(source.Origin.Format), func(b *builder) error {
		k, names := new(manifest.Keyspace), map[string]bool{}
		for first := true; ; first = false {
			record, lastSeq, starts := source.Keyspace()
			if starts {
				next, ok := manifest.ParseKeyspace(record)
				if !ok || names[next.Name] || !first && next.ID <= k.ID {
					return source.Malformed()
				}
				k, names[next.Name] = next, true
			} else if !first {
				return source.Err()
			}
			b.state.LastSeq = max(b.state.LastSeq, lastSeq)
			if err := b.load(ctx, k, source); err != nil {
				return err
			}
		}
	})
}
