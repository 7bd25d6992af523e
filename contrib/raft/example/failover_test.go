package main

import (
	"context"
	"strings"
	"testing"
	"time"
)

func TestBothSurvivorsHoldBothWrites(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()
	var out strings.Builder
	if err := run(ctx, &out); err != nil {
		t.Fatalf("%v, after:\n%s", err, &out)
	}
	if strings.Count(out.String(), " listens on 127.0.0.1:") != 3 || strings.Count(out.String(), " holds chaff=husks grain=wheat\n") != 2 {
		t.Fatalf("got:\n%s", &out)
	}
}
