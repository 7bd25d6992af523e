package workload

import (
	"bytes"
	"testing"
)

var shapes = map[string]Keys{
	"counter":      CounterKeys(16),
	"short":        CounterKeys(2),
	"random":       RandomKeys(),
	"url":          URLKeys(),
	"ycsb":         YCSBKeys(false),
	"ycsb-ordered": YCSBKeys(true),
}

func TestKeysMatchTheOriginalTools(t *testing.T) {
	for _, c := range []struct {
		keys   Keys
		record uint64
		want   string
	}{
		{CounterKeys(16), 0x0102, "\x00\x00\x00\x00\x00\x00\x01\x0200000000"},
		{CounterKeys(11), 7, "\x00\x00\x00\x00\x00\x00\x00\x07000"},
		{CounterKeys(3), 0x0102, "\x00\x01\x02"},
		{YCSBKeys(false), 0, "user6284781860667377211"},
		{YCSBKeys(false), 1, "user8517097267634966620"},
		{YCSBKeys(true), 42, "user42"},
	} {
		if got := string(c.keys.Append([]byte("x"), c.record)); got != "x"+c.want {
			t.Errorf("record %d: got %q, want %q", c.record, got, "x"+c.want)
		}
	}
}

func TestKeysAreDistinctAndMissingKeysAreMissing(t *testing.T) {
	for name, keys := range shapes {
		seen := map[string]bool{}
		for record := range min(20_000, keys.Capacity()) {
			key, missing := keys.Append(nil, record), keys.AppendMissing(nil, record)
			if seen[string(key)] || seen[string(missing)] || !bytes.HasPrefix(missing, key) {
				t.Fatalf("%s: record %d has key %q and missing key %q", name, record, key, missing)
			}
			seen[string(key)], seen[string(missing)] = true, true
		}
	}
}

func BenchmarkKeys(b *testing.B) {
	for name, keys := range shapes {
		b.Run(name, func(b *testing.B) {
			buf := make([]byte, 0, 128)
			for i := uint64(0); b.Loop(); i++ {
				buf = keys.Append(buf[:0], i)
			}
		})
	}
}
