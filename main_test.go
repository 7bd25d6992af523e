package winnow

import (
	"testing"
	"time"

	"go.uber.org/goleak"
)

// No goroutine may outlive the tests. A test that needs a child process runs the test binary
// again with -test.run, and the child exits by itself.
func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// patience is how long a test waits for what should take milliseconds.
const patience = 30 * time.Second

// waitUntil fails the test if done does not come to hold.
func waitUntil(t testing.TB, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !done(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

// sized returns long, or short under -short.
func sized(long, short int) int {
	if testing.Short() {
		return short
	}
	return long
}

// skipIfShort leaves out a test that needs much data, and shows the race detector nothing.
func skipIfShort(t *testing.T) {
	if testing.Short() {
		t.Skip("needs much data")
	}
}

// wantValue checks a key's value. An empty want stands for an absent key.
func wantValue(t tester, r readable, key []byte, want string) {
	t.Helper()
	got, err := r.Get(key)
	if want == "" {
		wantErr(t, err, ErrNotFound)
	} else if err != nil || string(got) != want {
		t.Fatalf("Get(%q) = %.40q, %v; want %.40q", key, got, err, want)
	}
}

// putRange puts value under every step'th key from and below to.
func putRange(t tester, db *DB, from, to, step int, value []byte, opts ...PutOption) {
	t.Helper()
	for i := from; i < to; i += step {
		must(t, db.Put(key(i), value, opts...))
	}
}
