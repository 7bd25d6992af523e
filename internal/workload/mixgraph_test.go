package workload

import (
	"math"
	"slices"
	"testing"
)

// graphRecords is the Chooser of a client's records.
type graphRecords struct{ *GraphClient }

func (g graphRecords) Next() uint64 {
	_, record := g.GraphClient.Next()
	return record
}

func TestMixGraphHasThePapersMixAndSizes(t *testing.T) {
	const draws = 1_000_000
	m := SocialGraph()
	client := m.NewClient(1000, 1)
	ops := make([]float64, GraphSeek+1)
	sizes := make([]float64, m.MaxValueSize+1)
	lengths := make([]float64, m.MaxScanLength)
	for range draws {
		op, _ := client.Next()
		ops[op] += 1.0 / draws
		sizes[client.ValueSize()] += 1.0 / draws
		lengths[client.ScanLength()] += 1.0 / draws
	}
	wantShare(t, "gets", ops[GraphGet:][:1], 0.85)
	wantShare(t, "puts", ops[GraphPut:][:1], 0.14)
	wantShare(t, "seeks", ops[GraphSeek:], 0.01)

	upTo := func(x, k, sigma float64) float64 { return 1 - math.Pow(1+k*x/sigma, -1/k) }
	wantShare(t, "values of 10 bytes", sizes[10:11], upTo(10, 0.2615, 25.45))
	wantShare(t, "values above 100 bytes", sizes[101:], 1-upTo(100, 0.2615, 25.45))
	wantShare(t, "scans of up to 10", lengths[:11], upTo(10, 2.517, 14.236))
	wantShare(t, "scans of up to 1,000", lengths[:1001], upTo(1000, 2.517, 14.236)+0.009) // a tenth of the 9% that wrap
}

func TestMixGraphRangesHaveTheirHeat(t *testing.T) {
	const ranges, size = 30, 100
	picks := shares(graphRecords{SocialGraph().NewClient(ranges*size, 1)}, ranges*size)
	var got, want [ranges]float64
	total := 0.0
	for i := range ranges {
		for _, share := range picks[i*size:][:size] {
			got[i] += share
		}
		x := float64(ranges - i)
		want[i] = 14.18*math.Exp(-2.917*x) + 0.0164*math.Exp(-0.08082*x)
		total += want[i]
	}
	if hottest := slices.Index(got[:], slices.Max(got[:])); hottest == 0 || hottest == ranges-1 {
		t.Errorf("the hottest range is number %d, at an end of the keys", hottest)
	}
	slices.Sort(got[:])
	for i := range ranges {
		share := want[i] / total
		if deviation := math.Sqrt(share / 1e6); math.Abs(got[i]-share) > 5*deviation {
			t.Errorf("range %d by heat got %.5f of the picks, want %.5f", ranges-i, got[i], share)
		}
	}
}

func TestMixGraphKeysFollowThePowerLaw(t *testing.T) {
	law := SocialGraph().KeyHeat
	table, rng := law.ranks(), NewRand(1)
	bounds := []uint64{10, 1000, 1_000_000, 30_000_000}
	below := make([]float64, len(bounds))
	for range 4_000_000 {
		rank := table.draw(&rng)
		for i, bound := range bounds {
			if rank < bound {
				below[i] += 0.25e-6
			}
		}
	}
	for i, bound := range bounds {
		wantShare(t, "the hottest keys", below[i:i+1], 0.002312*math.Pow(float64(bound), 0.3467))
	}
}

func TestMixGraphStaysInRangeUnderAnyValidModel(t *testing.T) {
	for name, change := range map[string]func(*MixGraph){
		"the paper's": func(*MixGraph) {},
		"uniform":     func(m *MixGraph) { m.KeyHeat = PowerLaw{} },
		"one range":   func(m *MixGraph) { m.RangeHeat = TwoExponentials{} },
		"one hot key": func(m *MixGraph) { m.KeyHeat = PowerLaw{5, 0.001} },
		"a long tail": func(m *MixGraph) { m.KeyHeat = PowerLaw{1e-9, 0.001} },
		"tiny values": func(m *MixGraph) { m.MaxValueSize = 1 },
		"huge draws":  func(m *MixGraph) { m.ValueSize.K, m.ScanLength.K = 1000, 1000 },
		"below zero":  func(m *MixGraph) { m.ScanLength = Pareto{Theta: -50, Sigma: 10} },
	} {
		m := SocialGraph()
		change(&m)
		if err := m.Validate(); err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		for _, n := range []uint64{1, 29, 31, 1 << 40} {
			client, again := m.NewClient(n, 7), m.NewClient(n, 7)
			for range 500 {
				_, record := client.Next()
				size, length := client.ValueSize(), client.ScanLength()
				if record >= n || size < 1 || int64(size) > m.MaxValueSize || length < 0 || length >= m.MaxScanLength {
					t.Fatalf("%s over %d records: record %d, %d bytes, a scan of %d", name, n, record, size, length)
				}
				if _, r := again.Next(); r != record || again.ValueSize() != size || again.ScanLength() != length {
					t.Fatalf("%s over %d records does not replay from its seed", name, n)
				}
			}
		}
	}
}

func TestMixGraphRefusesAModelOfNothing(t *testing.T) {
	for name, change := range map[string]func(*MixGraph){
		"no operations": func(m *MixGraph) { m.Gets, m.Puts, m.Seeks = 0, 0, 0 },
		"no heat":       func(m *MixGraph) { m.RangeHeat = TwoExponentials{A: -1} },
		"endless heat":  func(m *MixGraph) { m.RangeHeat.B = 1000 },
	} {
		m := SocialGraph()
		change(&m)
		if m.Validate() == nil {
			t.Errorf("%s passes", name)
		}
	}
}

func BenchmarkMixGraph(b *testing.B) {
	client := SocialGraph().NewClient(2_000_000, 1)
	b.ReportAllocs()
	for b.Loop() {
		if op, _ := client.Next(); op == GraphPut {
			client.ValueSize()
		}
	}
}
