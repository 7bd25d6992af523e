package engine

import (
	"context"
	"errors"
	"fmt"

	"github.com/winnow/winnow/internal/base"
	"github.com/winnow/winnow/internal/engine/background"
	"github.com/winnow/winnow/internal/engine/tree"
	"github.com/winnow/winnow/internal/manifest"
	"github.com/winnow/winnow/internal/merge/operand"
)

// Keyspace returns the ID of the keyspace with the given name, which it creates if need be. It gives
// the keyspace settings and operator, unless they are nil.
func (e *Engine) Keyspace(name string, settings *manifest.Settings, operator *operand.Operator) (id uint32, err error) {
	change := func(k *manifest.Keyspace) error {
		if settings != nil && !e.cfg.ReadOnly {
			k.Settings = *settings
		}
		return k.SetOperator(operator)
	}
	k := e.Keyspaces().Named(name)
	if err := e.group.Err(); err != nil {
		return 0, err
	}
	if k != nil {
		changed := *k
		if err := change(&changed); err != nil || changed == *k {
			return k.ID, err
		}
	}
	if err := background.NeedFormat2("a keyspace or a merge operator", e.Tree.Format()); err != nil {
		return 0, err
	}
	err = e.group.Call(context.Background(), func(context.Context) error {
		if !e.cfg.ReadOnly {
			return e.withReserve(func() (err error) {
				id, err = e.Tree.SetKeyspace(name, change)
				return err
			})
		}
		if k == nil {
			return fmt.Errorf("winnow: the store has no keyspace %q, and is read-only: %w", name, noKeyspace{})
		}
		id = k.ID
		return e.Tree.AmendKeyspace(id, change)
	})
	return id, err
}

// noKeyspace is both reasons for which a read-only store does not give a keyspace.
type noKeyspace struct{}

func (noKeyspace) Error() string   { return "it cannot be created" }
func (noKeyspace) Unwrap() []error { return []error{base.ErrNotFound, base.ErrReadOnly} }

// Keyspaces returns the current keyspaces, for their shape alone.
func (e *Engine) Keyspaces() *manifest.Keyspaces { return e.Tree.Peek().Keyspaces }

// DropKeyspace drops the keyspace with the given name, if there is one.
func (e *Engine) DropKeyspace(name string) error {
	k := e.Keyspaces().Named(name)
	if err := e.Committer.Writable(); err != nil || k == nil {
		return err
	}
	if err := e.Committer.Drop(context.Background(), k.ID, name); !errors.Is(err, tree.ErrDropped) {
		return err
	}
	return nil
}

// setDefaultOperator follows recovery.
func (e *Engine) setDefaultOperator() error {
	if e.cfg.Operator == nil || e.cfg.ReadOnly && e.Tree.Format() < base.Format2 {
		return nil
	}
	_, err := e.Keyspace("", nil, e.cfg.Operator)
	return err
}
