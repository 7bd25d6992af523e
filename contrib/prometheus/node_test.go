package winnowprom

import (
	"errors"
	"testing"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/testutil"

	"github.com/winnow/winnow"
)

type failingNode struct{}

func (failingNode) Health() error { return errors.New("disk full") }

func (failingNode) Metrics() (metrics []NodeMetric, state, log winnow.Stats) {
	return []NodeMetric{{"term", "The term.", 2}, {"writes_total", "The writes.", 3}}, winnow.Stats{DiskBytes: 4}, winnow.Stats{DiskBytes: 5}
}

func TestANodeIsServedBesideAPlainStore(t *testing.T) {
	registry := registryOf(NewNodeCollector(failingNode{}))
	must(t, prometheus.WrapRegistererWith(prometheus.Labels{"store": "orders"}, registry).Register(NewCollector(open(t))))
	got := scrape(t, registry)
	for name, want := range map[string]float64{
		"winnow_raft_term": 2, "winnow_raft_writes_total": 3, "winnow_disk_bytes state": 4, "winnow_disk_bytes log": 5,
		"winnow_healthy state": 0, "winnow_healthy orders": 1,
	} {
		if value, found := got[name]; !found || value != want {
			t.Errorf("%s is %v (found: %v), want %v", name, value, found, want)
		}
	}
	if problems, err := testutil.GatherAndLint(registry); err != nil || len(problems) > 0 { // which tells a counter by its name
		t.Errorf("got %v, %v", problems, err)
	}
}
