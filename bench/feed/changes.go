package main

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"time"

	"github.com/winnow/winnow"
	"github.com/winnow/winnow/backup"
	"github.com/winnow/winnow/bench/internal/program"
	"github.com/winnow/winnow/internal/workload"
)

const rounds = 3

// fill makes n single puts of 16-byte keys in random order, with 100-byte values that compress to half.
func fill(ctx context.Context, db *winnow.DB, n int) (perSecond float64, err error) {
	keys, values := workload.RandomKeys(), workload.NewValues(100, 0.5)
	var key, value []byte
	began := time.Now()
	for i := 0; i < n && err == nil; i++ {
		key = keys.Append(key[:0], uint64(i))
		value = values.Append(value[:0], key)
		if err = db.Put(key, value); i%4096 == 0 && err == nil {
			err = ctx.Err()
		}
	}
	return float64(n) / time.Since(began).Seconds(), err
}

// consume takes n changes, and calls each for every one.
func consume(changes iter.Seq2[winnow.Change, error], n int, each func()) error {
	for _, err := range changes {
		if err != nil {
			return err
		}
		if each(); n == 1 {
			break
		}
		n--
	}
	return nil
}

// latency takes turns between a put that a consumer waits for, and one that its writer syncs.
func (t *trial) latency(ctx context.Context) error {
	n := t.scaled(1000)
	return t.withStore(nil, func(followed *winnow.DB, _ string) error {
		return t.withStore(nil, func(alone *winnow.DB, _ string) error {
			ctx, cancel := context.WithCancel(ctx)
			defer cancel()
			arrived, ended := make(chan time.Time, 1), make(chan error, 1)
			changes := followed.Changes(ctx, winnow.Position{})
			go func() { ended <- consume(changes, n+1, func() { arrived <- time.Now() }) }()
			var latencies, syncs []time.Duration
			key, value := make([]byte, 16), make([]byte, 100)
			for range n {
				time.Sleep(time.Millisecond) // so that the consumer is waiting
				began := time.Now()
				if err := followed.Put(key, value); err != nil {
					return err
				}
				select {
				case at := <-arrived:
					latencies = append(latencies, at.Sub(began))
				case err := <-ended:
					return err
				}
				time.Sleep(time.Millisecond)
				began = time.Now()
				if err := errors.Join(alone.Put(key, value), alone.Sync()); err != nil {
					return err
				}
				syncs = append(syncs, time.Since(began))
			}
			latency, sync := program.Median(latencies), program.Median(syncs)
			t.row("From a put to a waiting consumer, median", latency.Round(time.Microsecond).String(),
				sync.Round(time.Microsecond).String()+" for a put and `Sync`", float64(latency)/float64(sync))
			return nil
		})
	})
}

func (t *trial) puts(ctx context.Context) error {
	n := t.scaled(4_000_000)
	beside := func(follow func(ctx context.Context, db *winnow.DB, dir string) func() error) func() (float64, error) {
		return func() (rate float64, err error) {
			err = t.withStore(nil, func(db *winnow.DB, dir string) error {
				following, cancel := context.WithCancel(ctx)
				defer cancel()
				finish := follow(following, db, dir)
				if rate, err = fill(ctx, db, n); err != nil {
					return err
				}
				return finish()
			})
			return rate, err
		}
	}
	cases := []struct {
		title   string
		measure func() (float64, error)
	}{
		{"", beside(func(context.Context, *winnow.DB, string) func() error { return func() error { return nil } })},
		{"Puts with a consumer", beside(func(ctx context.Context, db *winnow.DB, _ string) func() error {
			changes := db.Changes(ctx, winnow.Position{})
			return inBackground(func() error { return consume(changes, n, func() {}) })
		})},
		{"Puts with `Stream` to a directory", beside(func(ctx context.Context, db *winnow.DB, dir string) func() error {
			return startStream(ctx, db, backup.Dir(dir+"/bucket"))
		})},
		{"A consumer that is catching up", func() (float64, error) { return t.catchUp(ctx, n) }},
	}
	rates := make([][]float64, len(cases))
	for range rounds {
		for i, c := range cases {
			rate, err := c.measure()
			if rates[i] = append(rates[i], rate); err != nil {
				return err
			}
		}
	}
	alone := program.Median(rates[0])
	for i, c := range cases[1:] {
		rate := program.Median(rates[i+1])
		t.row(c.title, fmt.Sprintf("%.2f M/s", rate/1e6), fmt.Sprintf("%.2f M/s for puts alone", alone/1e6), rate/alone)
	}
	return nil
}

func inBackground(do func() error) (wait func() error) {
	result := make(chan error, 1)
	go func() { result <- do() }()
	return func() error { return <-result }
}

// startStream returns once the stream has put its first backup.
func startStream(ctx context.Context, db *winnow.DB, to backup.Bucket) (stop func() error) {
	ctx, cancel := context.WithCancel(ctx)
	wait := inBackground(func() error {
		defer cancel()
		return backup.Stream(ctx, db, to, nil)
	})
	for infos, _ := backup.List(ctx, to); len(infos) == 0 && ctx.Err() == nil; infos, _ = backup.List(ctx, to) {
		time.Sleep(time.Millisecond)
	}
	return func() error {
		cancel()
		return wait()
	}
}

func (t *trial) catchUp(ctx context.Context, n int) (rate float64, err error) {
	err = t.withStore(&winnow.Options{FeedBytes: 1 << 30}, func(db *winnow.DB, _ string) error {
		if _, err := fill(ctx, db, n); err != nil {
			return err
		}
		if err := errors.Join(db.Sync(), db.WaitForCompaction(ctx)); err != nil {
			return err
		}
		began := time.Now()
		err := consume(db.Changes(ctx, winnow.Position{}), n, func() {})
		rate = float64(n) / time.Since(began).Seconds()
		return err
	})
	return rate, err
}
