package winnowprom

import (
	"strings"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/winnow/winnow"
)

// Node is the part of a cluster's node, the Node of contrib/raft, that a collector reads.
type Node interface {
	Metrics() (metrics []NodeMetric, state, log winnow.Stats)
	Health() error
}

// NodeMetric is one figure of a node. It is a counter if its name ends in _total.
type NodeMetric = struct {
	Name, Help string
	Value      float64
}

// NewNodeCollector returns a collector of a node's own metrics, which begin with winnow_raft_, and of
// those that [NewCollector] has for each of its stores, whose label "store" is "state" or "log".
func NewNodeCollector(node Node) prometheus.Collector { return nodeCollector{node} }

type nodeCollector struct{ node Node }

func (c nodeCollector) Describe(out chan<- *prometheus.Desc) {
	metrics, stores := c.read()
	for _, m := range metrics {
		out <- m.desc()
	}
	for _, store := range stores {
		store.Describe(out)
	}
}

func (c nodeCollector) Collect(out chan<- prometheus.Metric) {
	metrics, stores := c.read()
	for _, m := range metrics {
		out <- prometheus.MustNewConstMetric(m.desc(), m.kind, m.value)
	}
	for _, store := range stores {
		store.Collect(out)
	}
}

func (c nodeCollector) read() (metrics []metric, stores []prometheus.Collector) {
	own, state, log := c.node.Metrics()
	for _, m := range own {
		if strings.HasSuffix(m.Name, "_total") {
			metrics = append(metrics, counter("raft_"+m.Name, m.Value, m.Help))
		} else {
			metrics = append(metrics, gauge("raft_"+m.Name, m.Value, m.Help))
		}
	}
	health := c.node.Health()
	for name, stats := range map[string]winnow.Stats{"state": state, "log": log} {
		stores = append(stores, prometheus.WrapCollectorWith(prometheus.Labels{"store": name}, collector{reading{stats, health}}))
	}
	return metrics, stores
}

// A reading is a store as it was at one scrape.
type reading struct {
	stats  winnow.Stats
	health error
}

func (r reading) Stats() winnow.Stats { return r.stats }
func (r reading) Health() error       { return r.health }
