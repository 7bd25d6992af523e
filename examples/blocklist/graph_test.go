package main

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
)

func TestABlockGoesOneWay(t *testing.T) {
	g, err := open(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	defer g.db.Close()
	if err := errors.Join(g.block(1, 300), g.block(1, 2), g.db.Flush(), g.block(3, 2), g.block(2, 4)); err != nil {
		t.Fatal(err)
	}
	if got, err := g.visible(2, []user{1, 4, 3, 5}); err != nil || !slices.Equal(got, []user{4, 5}) {
		t.Errorf("user 2 sees %v, %v; want 4 and 5", got, err)
	}
	for x, want := range map[user][]user{0: nil, 1: {2, 300}, 2: {4}, 4: nil} {
		if got, err := g.blockedBy(x); err != nil || !slices.Equal(got, want) {
			t.Errorf("user %d blocks %v, %v; want %v", x, got, err, want)
		}
	}
}

func TestANoRarelyReadsATable(t *testing.T) {
	var out strings.Builder
	if err := run(&out); err != nil {
		t.Fatal(err)
	}
	var posts, hidden, postReads, lists, empty, listReads int
	const format = "%d posts checked, %d hidden, %d table reads\n%d lists scanned, %d empty, %d table reads"
	if _, err := fmt.Sscanf(out.String(), format, &posts, &hidden, &postReads, &lists, &empty, &listReads); err != nil {
		t.Fatalf("%v in %q", err, out.String())
	}
	if hidden < posts/200 || hidden > posts/50 || postReads > hidden+posts/50 {
		t.Errorf("want about 1%% of posts hidden, and a read for about 1%% of the rest:\n%s", &out)
	}
	if empty != lists*9/10 || listReads > empty/40 {
		t.Errorf("want 90%% of lists empty, and a read for about 1%% of those:\n%s", &out)
	}
}
