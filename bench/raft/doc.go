// Package raft has only a benchmark, which compares the Raft adapter's log store with
// raft-boltdb. It stands apart from the adapter because "go mod tidy" in a user's module
// resolves whatever the adapter's tests import.
package raft
