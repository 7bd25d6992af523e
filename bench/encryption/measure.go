package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/winnow/winnow/bench/internal/driver"
)

// The stores.
const (
	plain = iota
	encrypted
	badger
	storeCount
)

// timings has the nanoseconds of an operation on a store, for each of its turns.
type timings [operationCount][storeCount][]float64

// readTurns is how often the stores take turns at each kind of read, in a round.
const readTurns = 7

// addRound fills each store, opens it again so that all of it is in tables, and has them read in turns.
func (all *timings) addRound(ctx context.Context, data *dataset, parent string) (err error) {
	dir, err := os.MkdirTemp(parent, "winnow-encryption-")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	for kind := range storeCount {
		if err := all.fill(ctx, data, kind, dir); err != nil {
			return err
		}
	}
	var clients [storeCount]driver.Client
	for kind := range clients {
		store, openErr := open(kind, dir)
		if openErr != nil {
			return openErr
		}
		clients[kind] = store.NewClient(driver.Present)
		defer func() { err = errors.Join(err, clients[kind].Close(), store.Close()) }()
	}
	for op := get; op < operationCount; op++ {
		for turn := range readTurns {
			for kind, client := range clients {
				if err := errors.Join(ctx.Err(), all.time(op, kind, data, client, uint64(turn))); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

func (all *timings) fill(ctx context.Context, data *dataset, kind int, dir string) error {
	store, err := open(kind, dir)
	if err != nil {
		return err
	}
	client := store.NewClient(driver.Present)
	return errors.Join(all.time(put, kind, data, client, 0), client.Close(), store.Close(), ctx.Err())
}

func (all *timings) time(op, kind int, data *dataset, client driver.Client, seed uint64) error {
	start := time.Now()
	count, err := operations[op].run(data, client, seed)
	if err != nil {
		return fmt.Errorf("%s: %w", operations[op].title, err)
	}
	all[op][kind] = append(all[op][kind], float64(time.Since(start))/float64(count))
	return nil
}

// open returns a store that has finished its background work, if it can tell.
func open(kind int, dir string) (driver.Store, error) {
	config, name := driver.Config{Dir: filepath.Join(dir, fmt.Sprint(kind)), Memory: 384 << 20}, "winnow"
	if kind != plain {
		config.EncryptionKey = bytes.Repeat([]byte{1}, 32)
	}
	if kind == badger {
		name = "badger"
	}
	engine, err := driver.Find(name)
	if err != nil {
		return nil, err
	}
	store, err := engine.Open(config)
	if waiter, ok := store.(driver.Waiter); ok {
		if err := waiter.Wait(); err != nil {
			return nil, errors.Join(err, store.Close())
		}
	}
	return store, err
}
