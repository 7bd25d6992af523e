package main

import (
	"os"
	"strings"
	"testing"
	"testing/fstest"
)

func TestAFaultShowsOnlyOnItsPlatform(t *testing.T) {
	if testing.Short() {
		t.Skip("it runs the go command")
	}
	for _, c := range []struct{ file, code, platform, want string }{
		{"b_darwin.go", `func f() { g() }`, "darwin/arm64", "undefined: g"},
		{"b_windows_test.go", `var _ string = 1`, "windows/amd64", "cannot use 1"},
		{"b.go", `import "syscall"; var _ = syscall.Flock`, "js/wasm", "undefined: syscall.Flock"},
		{"b.go", `var _ int = 1 << 40`, "linux/arm", "overflows"},
		{"b_arm64.go", `func f()`, "linux/arm64", "f has no body"},
	} {
		dir := t.TempDir()
		err := os.CopyFS(dir, fstest.MapFS{
			"go.mod": {Data: []byte("module example.com/a\n")},
			"a.go":   {Data: []byte("package a\n")},
			c.file:   {Data: []byte("package a\n" + c.code)},
		})
		if err != nil {
			t.Fatal(err)
		}
		if err := newChecker().check(dir, "linux/amd64", "."); err != nil {
			t.Errorf("%s on linux/amd64: %v", c.code, err)
		}
		if err := newChecker().check(dir, c.platform, "."); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s on %s: %v, want %s", c.code, c.platform, err, c.want)
		}
	}
}
