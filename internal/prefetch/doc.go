// Package prefetch asks the processor to start loading memory, so that several cache
// misses can overlap. On architectures other than amd64 and arm64 it does nothing.
//
// A prefetch does not finish until its address is translated, which in a virtual machine
// can take as long as the miss. Translations overlap only within a few dozen instructions.
// So work out all the addresses first, and then prefetch them in one tight loop.
package prefetch
