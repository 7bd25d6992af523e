package backup

import (
	"fmt"

	"github.com/winnow/winnow/internal/engine"
)

// successor starts the record of the base that follows latest, which may be nil.
func successor(store *engine.Engine, latest *record) (*record, error) {
	r := &record{Version: layoutVersion, Number: 1, History: 1, Family: store.Family(), Mode: store.Origin().Mode}
	if latest == nil {
		return r, nil
	}
	if latest.Family != r.Family {
		return nil, fmt.Errorf("%w: this store is no copy of the one in its backups", ErrOtherStore)
	}
	r.Number, r.Parent, r.History = latest.Number+1, latest.sum, latest.History
	if store.Tree.Visible() < latest.Seq {
		r.History = r.Number
	}
	return r, nil
}
