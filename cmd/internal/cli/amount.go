package cli

import (
	"context"
	"fmt"

	"github.com/winnow/winnow"
	"github.com/winnow/winnow/cmd/internal/records"
)

// mostCounted bounds the time that measuring a range takes. The store's own estimate is poor for
// small ranges, since it goes by whole blocks and includes keys that are deleted.
const mostCounted = 100_000

// An amount is how much a range holds.
type amount struct {
	Keys  int64 `json:"keys"`
	Exact bool  `json:"keys_exact"`
	Bytes int64 `json:"estimated_bytes"`
}

func measure(ctx context.Context, s space, r winnow.Range) (amount, error) {
	var n int64
	err := walk(ctx, s, r, func(records.Record) (bool, error) {
		n++
		return n <= mostCounted, nil
	}, winnow.KeysOnly())
	if err != nil || n == 0 {
		return amount{Exact: true}, err
	}
	estimate, err := s.Estimate(r)
	if n <= mostCounted {
		return amount{n, true, estimate.Bytes}, err
	}
	return amount{max(n, estimate.Keys), false, estimate.Bytes}, err
}

func (m amount) String() string {
	switch {
	case m.Keys == 0:
		return "no keys"
	case m.Exact:
		return fmt.Sprintf("%s (about %s)", records.Count(m.Keys, "key"), byteSize(m.Bytes))
	}
	return fmt.Sprintf("about %s (%s)", records.Count(m.Keys, "key"), byteSize(m.Bytes))
}

// describeRemoval says how much goes with r. Only an interruption is an error, since a range that
// cannot be read must still be removable.
func describeRemoval(ctx context.Context, s space, r winnow.Range) (string, error) {
	m, err := measure(ctx, s, r)
	if err != nil {
		return fmt.Sprintf("an unknown number of keys (%s)", cause(err)), ctx.Err()
	}
	return m.String(), nil
}
