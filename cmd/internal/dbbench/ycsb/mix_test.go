package ycsb

import (
	"math"
	"strings"
	"testing"
)

func TestClientsFollowTheMixAndReadOnlyWhatExists(t *testing.T) {
	const draws = 50_000
	for _, letter := range []byte("abcdef") {
		w, records := Core(letter), NewRecords(100)
		client := w.NewClient(records, 1)
		var got [opCount]float64
		for range draws {
			op, record := client.Next()
			got[op] += 1.0 / draws
			if op == Insert {
				records.Inserted(record)
			}
			if n := client.ScanLength(); record >= records.Readable() || n < 1 || n > 100 {
				t.Fatalf("%c: record %d of %d, scan of %d", letter, record, records.Readable(), n)
			}
		}
		for op, want := range w.Mix {
			if math.Abs(got[op]-want) > 0.1*want {
				t.Errorf("%c: operation %d has share %.3f, want %.3f", letter, op, got[op], want)
			}
		}
	}
}

func TestARecordIsReadableOnlyAfterAllEarlierInserts(t *testing.T) {
	records := NewRecords(10)
	for _, step := range []struct{ inserted, readable uint64 }{{12, 10}, {10, 11}, {11, 13}} {
		if records.Inserted(step.inserted); records.Readable() != step.readable {
			t.Errorf("after record %d, %d are readable, want %d", step.inserted, records.Readable(), step.readable)
		}
	}
}

func parse(t *testing.T, file string) Workload {
	t.Helper()
	w, ignored, err := Parse(strings.NewReader(file))
	if err != nil || len(ignored) > 0 {
		t.Fatalf("ignored %q with error %v", ignored, err)
	}
	return w
}

func TestClientsShareOneSequence(t *testing.T) {
	w := parse(t, "requestdistribution=sequential")
	records := NewRecords(5)
	clients := []*Client{w.NewClient(records, 1), w.NewClient(records, 2)}
	for i := range uint64(12) {
		if _, record := clients[i%2].Next(); record != i%5 {
			t.Fatalf("request %d is for record %d", i, record)
		}
	}
}

func TestExponentialRequestsFavourTheNewestRecords(t *testing.T) {
	const draws = 20_000
	w := parse(t, "requestdistribution=exponential\nexponential.percentile=80\nexponential.frac=0.1")
	client := w.NewClient(NewRecords(1000), 1)
	recent := 0.0
	for range draws {
		if _, record := client.Next(); record >= 900 {
			recent += 1.0 / draws
		}
	}
	if deviation := math.Sqrt(0.8 * 0.2 / draws); math.Abs(recent-0.8) > 5*deviation {
		t.Errorf("the newest tenth got %.3f of the requests, want 0.8", recent)
	}
}
