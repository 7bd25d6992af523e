// Compare measures Winnow and its peers on the same work, each in its own process,
// and prints their figures, Winnow's ratios and its targets as Markdown.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime/debug"
	"time"

	"github.com/winnow/winnow/bench/internal/proc"
	"github.com/winnow/winnow/bench/internal/program"
	"github.com/winnow/winnow/bench/internal/report"
	"github.com/winnow/winnow/bench/internal/trial"
)

func main() {
	trial.ServeIfChild()
	program.Main("compare", run)
}

func run(ctx context.Context, args []string, stdout, stderr io.Writer) error {
	s, err := parse(args, stderr)
	if err != nil {
		return err
	}
	results, err := report.Load(s.load)
	if err != nil {
		return err
	}
	if err := s.save(results); err != nil { // a bad path should fail before the work, not after
		return err
	}
	if s.rounds > 0 {
		results, err = s.prepareAndMeasure(ctx, results, stderr)
	}
	summary := results.Summarize(s.latest)
	if _, werr := io.WriteString(stdout, summary.Markdown()); werr != nil || s.chart == "" {
		return errors.Join(err, werr)
	}
	return errors.Join(err, summary.Chart(s.chart))
}

// prepareAndMeasure holds the corpora and the balloon for as long as the run takes.
func (s *settings) prepareAndMeasure(ctx context.Context, results report.Results, progress io.Writer) (_ report.Results, err error) {
	dir, err := os.MkdirTemp(s.dir, "winnow-corpora-")
	if err != nil {
		return results, err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	var trials []trial.Trial
	for _, scenario := range s.scenarios {
		t := trial.Trial{Scenario: scenario, Rows: scenario.Rows(s.rows), Dir: s.dir, Duration: s.duration, Profile: s.profile}
		if scenario.Corpus != "" {
			fmt.Fprintf(progress, "making %v\n", scenario)
			t.CorpusFile, err = scenario.WriteCorpus(dir)
			debug.FreeOSMemory()
		}
		if err := errors.Join(err, ctx.Err()); err != nil {
			return results, err
		}
		trials = append(trials, t)
	}
	if free := s.scenarios[0].FreeMiB; free != 0 {
		var release func() error
		if release, err = proc.Inflate(int64(free) << 20); err != nil {
			return results, err
		}
		defer func() { err = errors.Join(err, release()) }()
	}
	return s.measure(ctx, trials, results, progress)
}

// measure adds a run to the results. Engines take turns, so that a slow minute on the
// machine is not all one engine's. A failed trial does not stop the others.
func (s *settings) measure(ctx context.Context, trials []trial.Trial, results report.Results, progress io.Writer) (report.Results, error) {
	results = append(results, report.Run{Started: time.Now().UTC(), Machine: proc.Machine()})
	current := &results[len(results)-1]
	var failures error
	for round := range s.rounds {
		for _, t := range trials {
			for _, engine := range s.engines {
				t.Engine = engine.Name
				start := time.Now()
				figures, err := t.Run(ctx)
				failures = errors.Join(failures, err)
				fmt.Fprintf(progress, "round %d of %d, %v: %s %s %.1f s\n", round+1, s.rounds, t.Scenario, engine.Name, outcome(err), time.Since(start).Seconds())
				if len(figures) > 0 {
					current.Rounds = append(current.Rounds, report.Round{Engine: engine.Name, Version: engine.Version, Scenario: t.Scenario, Figures: figures})
				}
				if err := errors.Join(ctx.Err(), s.save(results)); err != nil {
					return results, errors.Join(failures, err)
				}
			}
		}
	}
	return results, failures
}

func outcome(err error) string {
	if err != nil {
		return "failed after"
	}
	return "took"
}

func (s *settings) save(results report.Results) error {
	if s.json == "" {
		return nil
	}
	return results.Save(s.json)
}
