// Package crash tests the store under power losses, I/O errors and killed processes. A test that
// needs a child process runs the test binary again with -test.run, and the child exits by itself.
package crash

import (
	"fmt"
	"os"
	"runtime"
	"testing"

	"go.uber.org/goleak"

	. "github.com/winnow/winnow/internal/storetest"
)

// No goroutine may outlive the tests.
func TestMain(m *testing.M) {
	runtime.MemProfileRate = 0 // the stacks are deep
	TransferOneAtATime()
	_, _ = CheckNonces() // it watches from its first call
	goleak.VerifyTestMain(m, goleak.Cleanup(func(status int) {
		if *longRun {
			fmt.Printf("in all: %d %s, %d %s, %d %s\n",
				grandTotal[tallyCrashes], tallyCrashes, grandTotal[tallyFaults], tallyFaults, grandTotal[tallyFailedOps], tallyFailedOps)
		}
		os.Exit(status)
	}))
}
