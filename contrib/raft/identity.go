package winnowraft

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"strings"

	"github.com/hashicorp/raft"
)

// An identity says who a node is. It lives and dies with the node's log.
//
// Raft is safe only if an id never forgets what it has acknowledged. The first members must agree
// on their ids before they meet, so they use their addresses, and peers remember which directory
// went with each. Every later member has a random id.
type identity struct {
	cluster   string // empty until the node joins one
	id        raft.ServerID
	directory string // random
}

const identityHeader header = "WnI\x01"

// newIdentity returns that of a node whose directory is new.
func newIdentity(cfg *Config) identity {
	self := identity{directory: rand.Text()}
	self.id = raft.ServerID(self.directory)
	if len(cfg.Peers) > 0 {
		sum := sha256.Sum256([]byte(strings.Join(cfg.Peers, "\n")))
		self.cluster, self.id = hex.EncodeToString(sum[:16]), raft.ServerID(cfg.Addr)
	}
	return self
}

// soleIdentity returns that of the only member of a cluster that no other node knows.
func soleIdentity() identity {
	directory := rand.Text()
	return identity{cluster: rand.Text(), id: raft.ServerID(directory), directory: directory}
}

func (who identity) encode() []byte {
	return appendText(appendText(appendText([]byte(identityHeader), who.cluster), who.id), who.directory)
}

func (d *decoder) identity() identity {
	d.header(identityHeader)
	return identity{cluster: d.text(), id: raft.ServerID(d.text()), directory: d.text()}
}
