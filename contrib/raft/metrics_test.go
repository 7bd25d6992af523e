package winnowraft

import (
	"fmt"
	"testing"

	"github.com/winnow/winnow"
)

// This is winnowprom.Node. Neither module requires the other.
var _ interface {
	Metrics() (metrics []struct {
		Name, Help string
		Value      float64
	}, state, log winnow.Stats)
	Health() error
} = (*Node)(nil)

func TestEachMetricHasItsFigure(t *testing.T) {
	s := Stats{
		Leader: "other", Term: 2, LastIndex: 3, CommitIndex: 4, AppliedIndex: 5, SnapshotIndex: 6,
		Writes: 7, Reads: 8, Retries: 9, Conflicts: 10, Leaders: 11, Snapshots: 12, Refused: 13,
	}
	var got []any
	for _, m := range s.metrics("this") {
		got = append(got, m.Name, m.Value)
	}
	wantEqual(t, "the metrics", fmt.Sprint(got), "[has_leader 1 is_leader 0 term 2 last_index 3 commit_index 4 applied_index 5 snapshot_index 6 "+
		"writes_total 7 reads_total 8 retries_total 9 conflicts_total 10 leaders_total 11 snapshots_total 12 refused_connections_total 13]")
}

func TestMetricsAreThoseOfTheNodeAndItsTwoStores(t *testing.T) {
	p := newGroup(t, 1, nil).peers[0]
	must(t, p.Put(t.Context(), []byte("k"), nil))
	metrics, state, log := p.Metrics()
	wantEqual(t, metrics[1].Name, metrics[1].Value, 1)
	wantEqual(t, "the state's keyspaces", len(state.Keyspaces), 2)
	wantEqual(t, "the log's keyspaces", len(log.Keyspaces), 1)
}
