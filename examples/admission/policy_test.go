package main

import (
	"fmt"
	"strings"
	"testing"
	"time"
)

func TestAnObjectIsStoredOnItsSecondRequestInAnHour(t *testing.T) {
	second, err := onSecondRequest(1000)
	if err != nil {
		t.Fatal(err)
	}
	c := newCache(1, second)
	start := time.Unix(1e9, 0)
	for i, step := range []struct {
		name                 string
		minute, writes, hits int
	}{
		{"a", 0, 0, 0}, {"b", 1, 0, 0}, {"a", 59, 1, 0}, {"a", 60, 1, 1},
		{"b", 80, 1, 1}, // its first request is forgotten
		{"b", 81, 2, 1},
		{"a", 82, 3, 1}, // evicted, but not forgotten
	} {
		c.request(step.name, start.Add(time.Duration(step.minute)*time.Minute))
		if c.writes != step.writes || c.hits != step.hits {
			t.Fatalf("after request %d: %d writes and %d hits, want %+v", i, c.writes, c.hits, step)
		}
	}
}

func TestTheFilterSavesMostWritesAndCostsNoHits(t *testing.T) {
	var out strings.Builder
	if err := run(&out); err != nil {
		t.Fatal(err)
	}
	var plainWrites, writes int
	var plainHits, hits float64
	_, err := fmt.Sscanf(out.String(),
		"stored on the first request: %d disk writes, %f%% hits\nstored on the second request: %d disk writes, %f%% hits",
		&plainWrites, &plainHits, &writes, &hits)
	if err != nil || writes == 0 || writes > plainWrites/5 || hits < plainHits {
		t.Errorf("%v in:\n%s", err, &out)
	}
}
