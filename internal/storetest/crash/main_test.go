// Package crash tests the store under power losses, I/O errors and killed processes. A test that
// needs a child process runs the test binary again with -test.run, and the child exits by itself.
package crash

import (
	"testing"

	"go.uber.org/goleak"
)

// No goroutine may outlive the tests.
func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }
