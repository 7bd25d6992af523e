package dbbench

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/winnow/winnow"
	"github.com/winnow/winnow/cmd/internal/dbbench/ycsb"
	"github.com/winnow/winnow/internal/workload"
)

// graphOptions are RocksDB's flags for the model, with the paper's values for defaults.
func graphOptions(m *workload.MixGraph) []option {
	const far = 1e9
	*m = workload.SocialGraph()
	term := func(name string, dst *float64, low float64, help string) option {
		return option{name, strconv.FormatFloat(*dst, 'g', -1, 64), number(dst, low, far), help}
	}
	count := func(name string, dst *int64, high int64, help string) option {
		return option{name, strconv.FormatInt(*dst, 10), whole(dst, 1, high), help}
	}
	return []option{
		term("mix_get_ratio", &m.Gets, 0, "the weight of gets"),
		term("mix_put_ratio", &m.Puts, 0, "of puts"),
		term("mix_seek_ratio", &m.Seeks, 0, "of seeks"),
		term("key_dist_a", &m.KeyHeat.A, 0, "the x hottest keys get the share a*x^b; 0 is uniform"),
		term("key_dist_b", &m.KeyHeat.B, 0, "b"),
		count("keyrange_num", &m.Ranges, 1<<16, "ranges of keys"),
		term("keyrange_dist_a", &m.RangeHeat.A, -far, "range x has the weight a*exp(b*x) + c*exp(d*x)"),
		term("keyrange_dist_b", &m.RangeHeat.B, -far, "b"),
		term("keyrange_dist_c", &m.RangeHeat.C, -far, "c"),
		term("keyrange_dist_d", &m.RangeHeat.D, -far, "d"),
		term("value_theta", &m.ValueSize.Theta, -far, "the location of the Pareto distribution of value sizes"),
		term("value_k", &m.ValueSize.K, -far, "its shape"),
		term("value_sigma", &m.ValueSize.Sigma, 0, "its scale"),
		count("mix_max_value_size", &m.MaxValueSize, winnow.MaxValueSize, "larger values wrap around"),
		term("iter_theta", &m.ScanLength.Theta, -far, "the location of the Pareto distribution of scan lengths"),
		term("iter_k", &m.ScanLength.K, -far, "its shape"),
		term("iter_sigma", &m.ScanLength.Sigma, 0, "its scale"),
		count("mix_max_scan_len", &m.MaxScanLength, ycsb.MaxCount, "longer scans wrap around"),
	}
}

// A setting is a flag with a value.
type setting struct{ name, value string }

// graphGroups are the flags that describe one thing together, with RocksDB's defaults. Once one of
// a group is given the others take those, so that a command line means what it does in RocksDB.
var graphGroups = [][]setting{
	{{"mix_get_ratio", "1"}, {"mix_put_ratio", "0"}, {"mix_seek_ratio", "0"}},
	{
		{"key_dist_a", "0"}, {"key_dist_b", "0"}, {"keyrange_num", "1"},
		{"keyrange_dist_a", "0"}, {"keyrange_dist_b", "0"}, {"keyrange_dist_c", "0"}, {"keyrange_dist_d", "0"},
	},
}

// completeGraph applies graphGroups through set, and checks the model.
func (c *config) completeGraph(set func(name, value string) error) error {
	for _, group := range graphGroups {
		if !slices.ContainsFunc(group, func(s setting) bool { return c.given[s.name] }) {
			continue
		}
		for _, s := range group {
			if c.given[s.name] {
				continue
			}
			if err := set(s.name, s.value); err != nil {
				return err
			}
		}
	}
	if err := c.graph.Validate(); err != nil {
		return fmt.Errorf("the flags of mixgraph: %w", err)
	}
	return nil
}

func mixGraph(s *session) job {
	j := s.timed(s.readJob(func(t *thread) step {
		client := s.graph.NewClient(uint64(s.num), t.rng.Uint64())
		return func() error { return t.graphStep(client) }
	}))
	j.values = s.newValues(s.graph.MaxValueSize)
	return j
}

func (t *thread) graphStep(client *workload.GraphClient) (err error) {
	t.ops++
	switch op, record := client.Next(); op {
	case workload.GraphGet:
		t.call = readCall
		err = t.get(t.pickKey(record))
	case workload.GraphPut:
		t.call = writeCall
		t.setKey(record)
		err = t.putSized(client.ValueSize())
	case workload.GraphSeek:
		t.call = seekCall
		err = t.seek(t.pickKey(record), client.ScanLength(), forwards)
	}
	return err
}
