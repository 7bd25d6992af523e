package cli

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/winnow/winnow"
)

func usageError(cmd *cobra.Command, err error) error {
	return fmt.Errorf("%w\nUsage: %s\nRun '%s --help' for examples.", err, cmd.UseLine(), cmd.CommandPath()) //nolint:staticcheck // the whole message, never wrapped
}

// A hinted error says what to do, in place of the advice that its cause would get.
type hinted struct {
	error
	hint string
}

func (h hinted) Unwrap() error { return h.error }

func withHint(err error, hint string) error { return hinted{err, hint} }

// describe gives an error's cause, and on a further line what to do about it.
func describe(err error) string {
	if hint := advice(err); hint != "" {
		return cause(err) + "\n" + hint
	}
	return cause(err)
}

// cause rewords an error of the library for a person at a shell.
func cause(err error) string {
	return strings.NewReplacer(
		"winnow: ", "",
		" (see Options.Format): "+errors.ErrUnsupported.Error(), "",
		"Options.Merge needs", "--merge needs",
		"Options.FeedBytes needs", "--feed-bytes needs",
		"Options.Filter.Dense needs", "--filter-dense needs",
		context.Canceled.Error(), "interrupted",
	).Replace(err.Error())
}

func advice(err error) string {
	if h, ok := errors.AsType[hinted](err); ok {
		return h.hint
	}
	switch {
	case errors.Is(err, winnow.ErrLocked):
		return "Stop the program that is writing to it, or use a command that only reads."
	case errors.Is(err, winnow.ErrCorrupt):
		return "Restore a backup, or run 'winnow repair DIR NEWDIR' to salvage what is whole."
	case errors.Is(err, winnow.ErrKey):
		return "Give the key with --key-file or in " + keyVariable + ", and none for a plain store. To encrypt one, use copy."
	case errors.Is(err, winnow.ErrMerge):
		return mergeAdvice(err)
	case errors.Is(err, winnow.ErrVersion):
		return "Use a newer release of winnow."
	case errors.Is(err, errors.ErrUnsupported) && strings.Contains(err.Error(), "Options.Format"):
		return "Run 'winnow upgrade DIR' first."
	case errors.Is(err, fs.ErrExist):
		return "Name a new or empty directory."
	case errors.Is(err, syscall.ENOSPC):
		return "Free some disk space and try again. To free it inside a store, use delete."
	}
	return ""
}
