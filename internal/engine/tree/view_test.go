package tree

import (
	"testing"

	"github.com/winnow/winnow/internal/manifest"
)

// A bulk load's view is published a moment before its number is visible. A checkpoint of that moment
// must not get tables that are newer than its last write.
func TestReadSeesAllThatIsInItsViewsTables(t *testing.T) {
	var tree Tree
	tree.SetVisible(5)
	tree.view.Store(&View{Keyspaces: manifest.NoKeyspaces(), FlushedSeq: 7})
	if state, err := tree.Read(nil); err != nil || state.Seq != 7 {
		t.Errorf("a read is at %d, in tables that go up to 7: %v", state.Seq, err)
	}
}
