// Package testhook lets internal/storetest reach what the packages winnow and backup do not export.
package testhook

import (
	"context"
	"time"

	"github.com/winnow/winnow/internal/engine"
	"github.com/winnow/winnow/internal/vfs"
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

// Buckets is the same for package backup.
type Buckets[Bucket any] struct {
	Dir       func(fsys vfs.FS, path string) Bucket
	Restore   func(ctx context.Context, to engine.Config, from Bucket, at time.Time) error
	Transfers *int
}

func (Buckets[_]) buckets() {}

// Backup is the Buckets that package backup sets when it is initialized.
var Backup interface{ buckets() }
