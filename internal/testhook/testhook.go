// Package testhook lets internal/storetest reach what package winnow does not export.
package testhook

import (
	"context"

	"github.com/winnow/winnow/internal/engine"
)

// Private is the unexported operations of package winnow. That package imports this one, so
// its types are parameters here.
type Private[Options, DB, Batch, RepairReport any] struct {
	Config  func(opts *Options, dir string) (engine.Config, error)
	Open    func(engine.Config) (*DB, error)
	Engine  func(*DB) *engine.Engine
	Repair  func(ctx context.Context, from, to engine.Config) (RepairReport, error)
	Reserve func(b *Batch, bytes int)
}

func (Private[_, _, _, _]) private() {}

// Winnow is the Private that package winnow sets when it is initialized.
var Winnow interface{ private() }
