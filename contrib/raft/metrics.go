package winnowraft

import "github.com/winnow/winnow"

// Metric is one figure of [Stats]. It is a counter if its name ends in _total. The type is an alias,
// so that an exporter can take it without importing this package.
type Metric = struct {
	Name, Help string
	Value      float64
}

// Metrics is [Node.Stats] for an exporter, such as NewNodeCollector in contrib/prometheus.
func (n *Node) Metrics() (metrics []Metric, state, log winnow.Stats) {
	s := n.Stats()
	return s.metrics(n.cfg.Addr), s.State, s.Log
}

func (s *Stats) metrics(addr string) []Metric {
	flag := map[bool]float64{true: 1}
	return []Metric{
		{"has_leader", "1 if the node knows of a leader.", flag[s.Leader != ""]},
		{"is_leader", "1 if the node takes itself for the leader.", flag[s.Leader == addr]},
		{"term", "Raft's present term.", float64(s.Term)},
		{"last_index", "The last entry that the node has.", float64(s.LastIndex)},
		{"commit_index", "The last entry that the node knows to be committed.", float64(s.CommitIndex)},
		{"applied_index", "The last entry that the node's state has.", float64(s.AppliedIndex)},
		{"snapshot_index", "The last entry that the node's snapshot stands for.", float64(s.SnapshotIndex)},
		{"writes_total", "Calls on this node that reached the log.", float64(s.Writes)},
		{"reads_total", "Linearizable reads on this node.", float64(s.Reads)},
		{"retries_total", "Attempts to reach the log that failed, and were repeated.", float64(s.Retries)},
		{"conflicts_total", "Transactions that were run again.", float64(s.Conflicts)},
		{"leaders_total", "Times that the node has learnt of a leader.", float64(s.Leaders)},
		{"snapshots_total", "Snapshots taken by this node.", float64(s.Snapshots)},
		{"refused_connections_total", "Connections that did not prove to be from a node of the cluster.", float64(s.Refused)},
	}
}
