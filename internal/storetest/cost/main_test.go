// Package cost tests what the store spends: allocations, memory, disk space and background work.
package cost

import (
	"testing"

	"go.uber.org/goleak"
)

// No goroutine may outlive the tests.
func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }
