package cli

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/winnow/winnow"
	"github.com/winnow/winnow/cmd/internal/records"
	"github.com/winnow/winnow/cmd/internal/textio"
)

// parseName undoes textio.Escape. A name has that one spelling in arguments, listings and JSON, so
// any name can be typed, and whatever is listed can be given back.
func parseName(text string) (string, error) {
	var name []byte
	for {
		plain, _, escaped := strings.Cut(text, `\`)
		name = append(name, plain...)
		if !escaped {
			break
		}
		c, multibyte, rest, err := strconv.UnquoteChar(text[len(plain):], 0)
		switch {
		case err != nil:
			return "", errors.New(`in a keyspace's name a backslash begins an escape, such as \x00; write \\ for the backslash itself`)
		case multibyte:
			name = append(name, string(c)...)
		default:
			name = append(name, byte(c))
		}
		text = rest
	}
	if len(name) > winnow.MaxNameSize {
		return "", fmt.Errorf("a keyspace's name has at most %d bytes, and this one has %d", winnow.MaxNameSize, len(name))
	}
	return string(name), nil
}

// parseOwnName is parseName for a write, which an unset shell variable must not turn on the default keyspace.
func parseOwnName(text string) (string, error) {
	if text == "" {
		return "", errors.New("the keyspace's name is empty; a command uses the default keyspace if it is given no name")
	}
	return parseName(text)
}

func quoteName(name string) string { return `"` + textio.Escape(name) + `"` }

func describeKeyspace(name string) string {
	if name == "" {
		return "the default keyspace"
	}
	return "keyspace " + quoteName(name)
}

// keyspaceFlag chooses the keyspace that a command works in. The zero value is the default one.
type keyspaceFlag struct {
	name  string
	given bool
}

func (k *keyspaceFlag) add(cmd *cobra.Command) {
	k.define(cmd, "use this keyspace, not the default one", parseName)
}

func (k *keyspaceFlag) addForWrites(cmd *cobra.Command) {
	k.define(cmd, "write to this keyspace, not the default one", parseOwnName)
}

func (k *keyspaceFlag) define(cmd *cobra.Command, usage string, parse func(string) (string, error)) {
	addFlag(cmd, k, "keyspace", "NAME", usage, func(text string) (keyspaceFlag, error) {
		name, err := parse(text)
		return keyspaceFlag{name, true}, err
	})
}

// A space is a keyspace of an open store.
type space struct {
	*winnow.Keyspace
	db *winnow.DB
}

// readingIn runs use on a keyspace that exists, without taking the store's lock or changing it.
func (a *app) readingIn(k keyspaceFlag, dir string, use func(space) error) error {
	return a.reading(dir, k.within(use))
}

// changingIn runs use on a keyspace that exists.
func (a *app) changingIn(k keyspaceFlag, dir string, use func(space) error) error {
	return withStore(dir, a.keyed(winnow.Options{MustExist: true}), k.within(use))
}

// within turns use into a function on a store, which fails if that lacks the keyspace.
func (k keyspaceFlag) within(use func(space) error) func(*winnow.DB) error {
	return func(db *winnow.DB) error {
		switch found, err := hasKeyspace(db, k.name); {
		case err != nil:
			return err
		case !found: // not ErrNotFound: a script must not take a misspelt name for an absent key
			return withHint(fmt.Errorf("the store has no keyspace %s", quoteName(k.name)), "Run 'winnow keyspaces DIR' to list them.")
		}
		ks, err := db.Keyspace(k.name, nil)
		if err != nil {
			return err
		}
		return use(space{ks, db})
	}
}

func hasKeyspace(db *winnow.DB, name string) (bool, error) {
	names, err := db.Keyspaces()
	return name == "" || slices.Contains(names, name), err
}

// withinOrNew is within, except that it creates a missing keyspace, which stays only if use succeeds.
func (a *app) withinOrNew(k keyspaceFlag, use func(space) error) func(*winnow.DB) error {
	return func(db *winnow.DB) error {
		found, err := hasKeyspace(db, k.name)
		if err != nil {
			return err
		}
		ks, err := db.Keyspace(k.name, nil)
		if err != nil {
			return err
		}
		switch err = use(space{ks, db}); {
		case found:
		case err == nil:
			a.report("Created %s.", describeKeyspace(k.name))
		default:
			_ = db.DropKeyspace(k.name) // if that fails too, an empty keyspace stays
		}
		return err
	}
}

// stats returns the keyspace's part of the store's statistics.
func (s space) stats() winnow.KeyspaceStats {
	all := s.db.Stats().Keyspaces
	return all[slices.IndexFunc(all, func(k winnow.KeyspaceStats) bool { return k.Name == s.Name() })]
}

// noteOthers keeps a command that seems to cover the store from leaving keyspaces out in silence.
func (a *app) noteOthers(k keyspaceFlag, db *winnow.DB, verb string) {
	const mostNamed = 5
	names, err := db.Keyspaces()
	names = slices.DeleteFunc(names, func(name string) bool { return name == nodeKeyspace })
	if k.given || err != nil || len(names) == 0 {
		return
	}
	var quoted []string
	for _, name := range names[:min(len(names), mostNamed)] {
		quoted = append(quoted, quoteName(name))
	}
	if len(names) > mostNamed {
		quoted = append(quoted, "...")
	}
	a.report("Note: this %s only the default keyspace. The store has %s (%s); choose one with --keyspace.",
		verb, records.Count(len(names), "other"), strings.Join(quoted, ", "))
}
