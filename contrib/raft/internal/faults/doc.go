// Package faults has only tests. They run each node of a cluster in a process of its own, behind
// proxies on loopback, disturb them while clients work, and check what the clients saw. They need Linux.
//
//	go test ./internal/faults -v -run Faults -timeout 1h -ops 100000 -faults 200 -seed 2
//
// The seed fixes the faults and each client's choices, but not how they interleave.
package faults
