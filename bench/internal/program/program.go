// Package program has what the benchmarks' programs share. It does not import the store, so
// that they can be built against any version of it.
package program

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"runtime/pprof"
	"slices"
	"syscall"
)

// Main calls run with a context that a signal ends, and exits with 1 if it fails. A second signal
// ends a program that is slow to notice the first.
func Main(name string, run func(ctx context.Context, args []string, stdout, stderr io.Writer) error) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop)
	if err := run(ctx, os.Args[1:], os.Stdout, os.Stderr); err != nil && !errors.Is(err, flag.ErrHelp) {
		fmt.Fprintf(os.Stderr, "%s: %v\n", name, err)
		os.Exit(1)
	}
}

// CheckScale refuses a -scale that is out of range.
func CheckScale(scale float64) error {
	if scale >= 0.001 && scale <= 1 {
		return nil
	}
	return fmt.Errorf("-scale is %v: need 0.001 to 1", scale)
}

// Profiled runs work, and writes its CPU profile to path.
func Profiled(path string, work func() error) error {
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	if err = pprof.StartCPUProfile(file); err == nil {
		err = work()
		pprof.StopCPUProfile()
	}
	return errors.Join(err, file.Close())
}

// Median returns the middle one of samples, or the higher of two.
func Median[T cmp.Ordered](samples []T) T {
	return slices.Sorted(slices.Values(samples))[len(samples)/2]
}
