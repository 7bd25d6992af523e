// Package dbbench is the db-bench command.
//
// A run has two phases. The first turns the command line into a plan and refuses anything wrong
// with it, while nothing on disk has changed. The second is a session, which opens the store and
// measures each benchmark of the plan in turn. A benchmark is a row in the catalogue; it makes a
// job, and the job's threads repeat one step until their count or time is up.
package dbbench

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"

	"github.com/winnow/winnow/cmd/internal/buildinfo"
	"github.com/winnow/winnow/cmd/internal/pipe"
	"github.com/winnow/winnow/cmd/internal/textio"
)

// Exit statuses. The last two are what a shell reports for the signals that they stand for.
const (
	exitFailed      = 1
	exitRefused     = 2
	exitInterrupted = 130
	exitClosedPipe  = 141
)

// A refusal is an error found before any work was done.
type refusal struct{ error }

// Main runs the command and returns its exit status.
func Main(args []string, stdout, stderr io.Writer) int {
	pipe.Survive()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop) // a second Ctrl-C ends the process at once

	err := run(ctx, args, stdout, stderr)
	switch {
	case pipe.Closed(err):
		return exitClosedPipe
	case ctx.Err() != nil && (err == nil || errors.Is(err, context.Canceled)):
		fmt.Fprintln(stderr, "db-bench: interrupted")
		return exitInterrupted
	case err == nil:
		return 0
	}
	fmt.Fprintln(stderr, "db-bench:", textio.Defuse(err.Error()))
	if errors.As(err, new(refusal)) {
		return exitRefused
	}
	return exitFailed
}

func run(ctx context.Context, args []string, stdout, stderr io.Writer) error {
	cfg, err := parseFlags(args)
	switch {
	case err != nil:
		return refusal{err}
	case cfg.help:
		_, err = io.WriteString(stdout, usage())
		return err
	case cfg.version:
		_, err = fmt.Fprintln(stdout, "db-bench", buildinfo.Version())
		return err
	}
	p, err := newPlan(ctx, cfg)
	if err != nil {
		return errors.Join(refusal{err}, ctx.Err())
	}
	return p.run(ctx, stdout, stderr)
}
