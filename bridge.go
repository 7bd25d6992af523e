package winnow

import (
	"github.com/winnow/winnow/internal/bridge"
	"github.com/winnow/winnow/internal/engine"
)

func init() { bridge.Winnow = bridge.EngineOf[DB](func(db *DB) *engine.Engine { return db.engine }) }
