package report

import "github.com/winnow/winnow/bench/internal/trial"

const subject = "winnow"

var (
	goPeers    = []string{"pebble", "badger", "goleveldb"}
	references = []string{"bbolt", "rocksdb"} // never the best Go peer
)

// advantage returns how many times better figure a is than b.
func advantage(unit trial.Unit, a, b float64) float64 {
	switch {
	case a == b:
		return 1
	case unit == trial.PerSecond:
		return a / b
	}
	return b / a
}

// bestPeer returns the Go peer with the best figure on a row, or "" if none has one.
func (s *Summary) bestPeer(scenario trial.Scenario, row trial.Row) (name string) {
	var best float64
	for _, peer := range goPeers {
		figure, ok := s.median(cell{scenario, peer, row.Name})
		if ok && (name == "" || advantage(row.Unit, figure, best) > 1) {
			name, best = peer, figure
		}
	}
	return name
}

// ratio returns Winnow's advantage over a peer, or over the best Go peer if that is "".
func (s *Summary) ratio(scenario trial.Scenario, row trial.Row, peer string) (float64, bool) {
	if peer == "" {
		peer = s.bestPeer(scenario, row)
	}
	ours, ok1 := s.median(cell{scenario, subject, row.Name})
	theirs, ok2 := s.median(cell{scenario, peer, row.Name})
	return advantage(row.Unit, ours, theirs), ok1 && ok2
}

// growth returns how many times more an operation costs an engine in one scenario than in another.
func (s *Summary) growth(from, to trial.Scenario, engine string, row trial.Row) (float64, bool) {
	small, ok1 := s.median(cell{from, engine, row.Name})
	large, ok2 := s.median(cell{to, engine, row.Name})
	return small / large, ok1 && ok2
}

// smallest returns the scenario with the fewest keys that is otherwise like the given one.
func (s *Summary) smallest(like trial.Scenario) trial.Scenario {
	for _, other := range s.scenarios {
		resized := like
		resized.Keys = other.Keys
		if other == resized && other.Keys < like.Keys {
			like = other
		}
	}
	return like
}
