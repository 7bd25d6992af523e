package main

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"time"
)

// measureLoad has the systems take turns, so that a change in the machine's load falls on all.
func measureLoad(out io.Writer, s settings, systems []system) error {
	var clusters []*cluster
	fmt.Fprintf(out, "| %d clients: calls a second, and the 99th percentile |", s.clients)
	for _, sys := range systems {
		c, err := sys.open(s.dir)
		if err != nil {
			return err
		}
		defer c.close()
		if _, err := c.members[0].run(Job{Kind: fill, Clients: s.clients, Keys: s.keys, Timeout: 5 * time.Minute}); err != nil {
			return fmt.Errorf("%s: %w", sys.name, err)
		}
		clusters = append(clusters, c)
		fmt.Fprintf(out, " %s |", sys.name)
	}
	fmt.Fprintf(out, "\n|---|%s\n", strings.Repeat("---|", len(systems)))
	for _, kind := range []jobKind{writes, reads} {
		for _, spread := range []bool{true, false} {
			rates, tails := make([][]float64, len(systems)), make([][]time.Duration, len(systems))
			for range s.rounds {
				for i, c := range clusters {
					rate, tail, err := c.sample(s, kind, spread)
					if err != nil {
						return fmt.Errorf("%s: %w", systems[i].name, err)
					}
					rates[i], tails[i] = append(rates[i], rate), append(tails[i], tail)
				}
			}
			fmt.Fprintf(out, "| %s, %s |", kind, map[bool]string{true: "on all nodes", false: "on the leader"}[spread])
			for i := range systems {
				fmt.Fprintf(out, " %.0f, %v", median(rates[i]), median(tails[i]).Round(10*time.Microsecond))
				if last := len(systems) - 1; i < last {
					fmt.Fprintf(out, " (%.1fx)", median(rates[i])/median(rates[last]))
				}
				fmt.Fprint(out, " |")
			}
			fmt.Fprintln(out)
		}
	}
	return nil
}

// sample runs the clients on all nodes alike, or else on the leader.
func (c *cluster) sample(s settings, kind jobKind, spread bool) (rate float64, tail time.Duration, err error) {
	leader, err := c.leader()
	if err != nil {
		return 0, 0, err
	}
	var clients [nodes]int
	for i := range s.clients {
		if !spread {
			i = leader
		}
		clients[i%nodes]++
	}
	var results [nodes]Result
	var errs [nodes]error
	var jobs sync.WaitGroup
	for i, m := range c.members {
		jobs.Go(func() {
			results[i], errs[i] = m.run(Job{kind, clients[i], s.keys, s.duration, s.duration + time.Minute})
		})
	}
	jobs.Wait()
	var calls []time.Duration
	var busy time.Duration
	for _, r := range results {
		calls = append(calls, r.Calls...)
	}
	if err := errors.Join(errs[:]...); err != nil || len(calls) == 0 {
		return 0, 0, errors.Join(err, errors.New("the sample failed"))
	}
	for _, call := range calls {
		busy += call
	}
	slices.Sort(calls)
	// A client's last call ends after the duration.
	elapsed := max(s.duration, busy/time.Duration(s.clients))
	return float64(len(calls)) / elapsed.Seconds(), calls[len(calls)*99/100], nil
}

// measureFailover times from the kill of a new cluster's leader until a survivor acknowledges a write.
func measureFailover(out io.Writer, s settings, systems []system) error {
	fmt.Fprint(out, "| From the leader's death to the next write | Median | Longest |\n|---|---|---|\n")
	for _, sys := range systems {
		var pauses []time.Duration
		for range s.rounds {
			c, err := sys.open(s.dir)
			if err != nil {
				return err
			}
			leader, err := c.leader()
			if err == nil {
				began := time.Now()
				c.members[leader].kill()
				err = c.members[(leader+1)%nodes].awaitWrite()
				pauses = append(pauses, time.Since(began).Round(time.Millisecond))
			}
			if c.close(); err != nil {
				return fmt.Errorf("%s: %w", sys.name, err)
			}
		}
		fmt.Fprintf(out, "| %s | %v | %v |\n", sys.name, median(pauses), slices.Max(pauses))
	}
	return nil
}
