// Package winnowraft replicates a Winnow store with github.com/hashicorp/raft.
//
// A [Node] is one member of a cluster, and takes the reads, writes and transactions of a store.
// Start with [Open]. The directory example holds a cluster of three.
//
// [LogStore] and [FSM] are for a program that runs Raft itself. The first keeps Raft's log and votes
// in one store, and the second the replicated keys in another. The caller opens both, uses them only
// through this package (statistics, checks and backups aside), and closes them after Raft has shut down.
package winnowraft
