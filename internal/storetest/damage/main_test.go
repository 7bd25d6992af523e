// Package damage tests the store on damaged and foreign files, and tests its copies and repairs.
package damage

import (
	"testing"

	"go.uber.org/goleak"
)

// No goroutine may outlive the tests.
func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }
