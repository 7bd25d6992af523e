package symbols

import (
	"math"
	"slices"
)

const (
	maxSampleSize   = 256 << 10
	maxSampledValue = 2 << 10
	recordSize      = 12
)

// A sample keeps one record in every stride. When it is full it drops every second, and doubles the stride.
type sample struct {
	text    []byte
	records []record
	stride  int
	skip    int // records until the next that it keeps
}

// A record is the tail of a key and the start of its value, side by side in the text.
type record struct{ start, keyEnd, end int32 }

// heldOut reports whether record i is kept from training, to judge its result.
func heldOut(i int) bool { return i%8 == 7 }

func (s *sample) reset() { *s = sample{text: s.text[:0], records: s.records[:0], stride: 1} }

func (s *sample) record(i int) (key, value []byte) {
	r := s.records[i]
	return s.text[r.start:r.keyEnd], s.text[r.keyEnd:r.end]
}

func (s *sample) add(key, value []byte) {
	if len(s.text)+recordSize*len(s.records) >= maxSampleSize {
		s.halve()
		s.stride *= 2
	}
	s.skip = s.stride - 1
	s.append(key[max(len(key)-keyTail, 0):], value[:min(len(value), maxSampledValue)])
}

func (s *sample) append(key, value []byte) {
	start := len(s.text)
	s.text = roomFor(s.text, len(key)+len(value), maxSampleSize+keyTail+maxSampledValue)
	s.text = append(append(s.text, key...), value...)
	s.records = append(s.records, record{int32(start), int32(start + len(key)), int32(len(s.text))})
}

// roomFor returns list with room for n more. One that has outgrown a sixteenth of its usual size gets
// all of that, since growing step by step would leave four times as much garbage.
func roomFor[T any](list []T, n, usual int) []T {
	if need := len(list) + n; need > cap(list) && need > usual/16 {
		return slices.Grow(list, max(n, usual-len(list)))
	}
	return list
}

func (s *sample) halve() {
	old := *s
	s.text, s.records = s.text[:0], s.records[:0]
	for i := 0; i < len(old.records); i += 2 {
		s.append(old.record(i))
	}
}

// restart lets the records that come next outweigh those so far.
func (s *sample) restart() {
	s.halve()
	s.stride, s.skip = 1, 0
}

// looksRandom reports whether the values' bytes are so evenly spread that no table could gain.
func (s *sample) looksRandom() bool {
	var counts [256]int32
	total := 0
	for i := 0; i < len(s.records); i += 8 {
		_, value := s.record(i)
		for _, b := range value {
			counts[b]++
		}
		total += len(value)
	}
	var entropy float64
	for _, n := range counts {
		if share := float64(n) / float64(total); n > 0 {
			entropy -= share * math.Log2(share)
		}
	}
	return entropy > 7
}

// ratio returns the share of their size that the held-out values take under e.
func (s *sample) ratio(e *encoder) float64 {
	stored, raw := 1, 1
	for i := range s.records {
		if key, value := s.record(i); heldOut(i) {
			stored += min(packedSize(len(e.parse(key, value))), len(value))
			raw += len(value)
		}
	}
	return float64(stored) / float64(raw)
}
