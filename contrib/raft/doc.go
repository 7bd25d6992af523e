// Package winnowraft replicates a Winnow store with github.com/hashicorp/raft.
//
// A node has two stores. A [LogStore] keeps Raft's log and votes in one, and an [FSM] keeps
// the replicated keys in the other. The caller opens both, uses them only through this package
// (statistics, checks and backups aside), and closes them after Raft has shut down.
//
// The directory example holds a cluster of three nodes.
package winnowraft
