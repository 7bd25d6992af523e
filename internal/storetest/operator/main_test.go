// Package operator tests the faults of an ordinary day: moved directories, full and stalled disks, a wrong clock.
package operator

import (
	"testing"

	"go.uber.org/goleak"
)

// No goroutine may outlive the tests.
func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }
