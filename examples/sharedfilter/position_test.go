package main

import (
	"context"
	"errors"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/winnow/winnow"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestEveryServerKnowsAllUsersAndFewStrangers(t *testing.T) {
	var out strings.Builder
	must(t, run(t.TempDir(), &out))
	if got := regexp.MustCompile(`for 20000 of 20000 users, and for [12]?\d?\d of`).FindAllString(out.String(), -1); len(got) != 3 {
		t.Errorf("got\n%s", out.String())
	}
}

func TestNoKeyUpToAServersPositionIsMissed(t *testing.T) {
	dir := t.TempDir()
	db, err := openWriter(dir)
	must(t, err)
	defer func() { must(t, db.Close()) }()
	must(t, register(db, 0, 1))
	published, err := publish(db)
	must(t, err)

	var servers []*server
	users := map[winnow.Position]int{db.Stats().Feed.Position: 1} // how many the store had at each
	check := func() (behind bool) {
		for _, s := range servers {
			now := s.current.Load()
			for i := range users[now.At] {
				if !now.Keys.MayContain(name(i)) {
					t.Fatalf("user %d of %d is missed at %s", i, users[now.At], now.At)
				}
			}
			if users[now.At] == 0 {
				t.Fatalf("the store was never at %s", now.At)
			}
			behind = behind || users[now.At] < len(users)
		}
		return behind
	}
	for i := 1; i < 300; i++ {
		switch i {
		case 50, 150, 250: // the last has to bridge the gap at once
			s, err := newServer(dir, published)
			must(t, err)
			ctx, cancel := context.WithCancel(t.Context())
			ended := make(chan error, 1)
			go func() { ended <- s.run(ctx) }()
			t.Cleanup(func() {
				cancel()
				must(t, errors.Join(<-ended, s.db.Close()))
			})
			servers = append(servers, s)
		case 100:
			must(t, db.Close())
			db, err = openWriter(dir)
			must(t, err)
		}
		if i == 200 { // a bulk load is a gap
			loader := db.NewLoader()
			must(t, errors.Join(loader.Put(name(i), nil), loader.Commit(t.Context()), loader.Close()))
		} else {
			must(t, register(db, i, i+1))
		}
		users[db.Stats().Feed.Position] = i + 1
		check()
	}
	for deadline := time.Now().Add(time.Minute); check(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("a server stays behind")
		}
	}
}
