// Package bridge lets package backup reach the engine of a store, which package winnow does not export.
package bridge

import "github.com/winnow/winnow/internal/engine"

// EngineOf returns the engine of a store. Package winnow imports this one, so its DB is a parameter here.
type EngineOf[DB any] func(*DB) *engine.Engine

func (EngineOf[_]) bridge() {}

// Winnow is the EngineOf that package winnow sets when it is initialized.
var Winnow interface{ bridge() }
