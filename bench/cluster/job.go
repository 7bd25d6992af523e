package main

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"time"
)

const valueSize = 256

type jobKind string

const (
	fill   jobKind = "fill" // puts every key once
	writes jobKind = "Durable writes"
	reads  jobKind = "Linearizable reads"
)

// A Job is the work of some clients on one node. Each makes one call at a time.
type Job struct {
	Kind              jobKind
	Clients, Keys     int
	Duration, Timeout time.Duration
}

// A Result has the time that each call of a job took.
type Result struct{ Calls []time.Duration }

type client struct {
	put func(ctx context.Context, key, value []byte) error
	get func(ctx context.Context, key []byte) ([]byte, error)
}

func (c client) run(job Job) (Result, error) {
	ctx, cancel := context.WithTimeout(context.Background(), job.Timeout)
	defer cancel()
	calls, errs := make([][]time.Duration, job.Clients), make([]error, job.Clients)
	end := time.Now().Add(job.Duration)
	var clients sync.WaitGroup
	for id := range job.Clients {
		clients.Go(func() {
			for i := id; errs[id] == nil; i += job.Clients {
				key, began := i, time.Now()
				if job.Kind != fill && began.Before(end) {
					key = rand.N(job.Keys)
				} else if job.Kind != fill || i >= job.Keys {
					return
				}
				errs[id] = c.call(ctx, job.Kind, key)
				calls[id] = append(calls[id], time.Since(began))
			}
		})
	}
	clients.Wait()
	return Result{slices.Concat(calls...)}, errors.Join(errs...)
}

func (c client) call(ctx context.Context, kind jobKind, i int) error {
	key, value := record(i, valueSize)
	if kind != reads {
		return c.put(ctx, key, value)
	}
	got, err := c.get(ctx, key)
	if err == nil && !bytes.Equal(got, value) {
		return fmt.Errorf("key %s has the wrong value", key)
	}
	return err
}

// record returns a key of 16 bytes, and its value, which does not compress.
func record(i, size int) (key, value []byte) {
	random := rand.NewPCG(uint64(i), 0)
	for value = make([]byte, 0, size); len(value) < size; {
		value = binary.LittleEndian.AppendUint64(value, random.Uint64())
	}
	return fmt.Appendf(nil, "key/%012d", i), value
}
