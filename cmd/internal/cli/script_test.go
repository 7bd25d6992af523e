//go:build !wasm

package cli

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/winnow/winnow"
)

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"winnow": func() { os.Exit(Main()) }})
}

func TestScripts(t *testing.T) {
	testscript.Run(t, testscript.Params{
		Dir: "testdata",
		Setup: func(env *testscript.Env) error {
			env.Setenv("GORACE", "atexit_sleep_ms=0")
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"status": statusCmd, "bytes": bytesCmd, "fill": fillCmd, "hold": holdCmd,
			"find": findCmd, "damage": damageCmd, "capture": captureCmd, "operands": operandsCmd, "holdspaces": holdSpacesCmd,
		},
	})
}

// status N PROGRAM ARG... runs a program that must exit with status N.
func statusCmd(ts *testscript.TestScript, _ bool, args []string) {
	exit, ok := errors.AsType[*exec.ExitError](ts.Exec(args[1], args[2:]...))
	if !ok || strconv.Itoa(exit.ExitCode()) != args[0] {
		ts.Fatalf("got %v, want exit status %s", exit, args[0])
	}
}

// bytes FILE TEXT writes text with Go's escapes to a file.
func bytesCmd(ts *testscript.TestScript, _ bool, args []string) {
	text, err := strconv.Unquote(`"` + args[1] + `"`)
	ts.Check(err)
	ts.Check(os.WriteFile(ts.MkAbs(args[0]), []byte(text), 0o666))
}

// fill DIR N [FORMAT] makes a store with the keys k000000 and on in a table.
func fillCmd(ts *testscript.TestScript, _ bool, args []string) {
	n, err := strconv.Atoi(args[1])
	ts.Check(err)
	if len(args) > 2 {
		format, err := strconv.Atoi(args[2])
		ts.Check(err)
		ts.Check(withStore(ts.MkAbs(args[0]), winnow.Options{Format: format}, func(*winnow.DB) error { return nil }))
	}
	ts.Check(fill(ts.MkAbs(args[0]), n))
}

func fill(dir string, n int) error {
	return withStore(dir, winnow.Options{}, func(db *winnow.DB) error {
		var batch winnow.Batch
		for i := range n {
			batch.Put(fmt.Appendf(nil, "k%06d", i), fmt.Appendf(nil, "value %d", i))
		}
		return errors.Join(db.Write(&batch), db.Flush())
	})
}

// hold DIR [KEY] plays an application: it keeps the store open, with writes in its log.
func holdCmd(ts *testscript.TestScript, _ bool, args []string) {
	var opts winnow.Options
	if len(args) > 1 {
		opts.EncryptionKey = []byte(args[1])
	}
	db, err := winnow.Open(ts.MkAbs(args[0]), &opts)
	ts.Check(err)
	ts.Defer(func() { _ = db.Close() })
	ts.Check(errors.Join(db.Put([]byte("live"), []byte("in the log")), db.Delete([]byte("gone")),
		db.DeleteRange(winnow.Prefix([]byte("old"))), db.Sync()))
}

// holdspaces DIR is hold with a merge and a drop in the log.
func holdSpacesCmd(ts *testscript.TestScript, _ bool, args []string) {
	db, err := winnow.Open(ts.MkAbs(args[0]), nil)
	ts.Check(err)
	ts.Defer(func() { _ = db.Close() })
	kept, err := db.Keyspace("kept", &winnow.KeyspaceOptions{Merge: winnow.Concat()})
	ts.Check(err)
	_, err = db.Keyspace("old", nil)
	ts.Check(errors.Join(err, kept.Merge([]byte("k"), []byte("x"), winnow.WithTTL(day)), db.DropKeyspace("old")))
}

// operands DIR plays an application with an operator of its own: it leaves an operand of k in a
// table of the keyspace own. The expiry keeps a flush from merging it.
func operandsCmd(ts *testscript.TestScript, _ bool, args []string) {
	ts.Check(withStore(ts.MkAbs(args[0]), winnow.Options{}, func(db *winnow.DB) error {
		ks, err := db.Keyspace("own", &winnow.KeyspaceOptions{Merge: &winnow.MergeOperator{Name: "app.Join", Merge: winnow.Concat().Merge}})
		if err != nil {
			return err
		}
		key := []byte("k")
		return errors.Join(ks.Merge(key, []byte("x"), winnow.WithTTL(day)), ks.Merge(key, []byte("y")), db.Flush())
	}))
}

// find VARIABLE PATTERN sets a variable to the first match; ! find PATTERN wants none.
func findCmd(ts *testscript.TestScript, neg bool, args []string) {
	matches, err := filepath.Glob(ts.MkAbs(args[len(args)-1]))
	ts.Check(err)
	if neg != (len(matches) == 0) {
		ts.Fatalf("found %q", matches)
	}
	if !neg {
		ts.Setenv(args[0], matches[0])
	}
}

// damage FILE OFFSET inverts a byte.
func damageCmd(ts *testscript.TestScript, _ bool, args []string) {
	offset, err := strconv.Atoi(args[1])
	ts.Check(err)
	data := []byte(ts.ReadFile(args[0]))
	data[offset] ^= 0xFF
	ts.Check(os.WriteFile(ts.MkAbs(args[0]), data, 0o666))
}

// capture VARIABLE REGEXP sets a variable to the first group of a match in the last output.
func captureCmd(ts *testscript.TestScript, _ bool, args []string) {
	match := regexp.MustCompile("(?m)" + args[1]).FindStringSubmatch(ts.ReadFile("stdout"))
	if match == nil {
		ts.Fatalf("no match for %s", args[1])
	}
	ts.Setenv(args[0], match[1])
}
