package dbbench

import "testing"

func TestSizesAreBinaryInEverySpelling(t *testing.T) {
	for text, want := range map[string]int64{
		"-1": -1, "0": 0, "+7": 7, "010": 10, "100b": 100, "4k": 4 << 10, "4KB": 4 << 10, "4KiB": 4 << 10,
		"64M": 64 << 20, "64mib": 64 << 20, "1.5M": 3 << 19, "1024G": 1 << 40,
	} {
		if c, err := parseFlags([]string{"--cache_size=" + text}); err != nil || c.cacheSize != want {
			t.Errorf("%s: got %+v, %v; want %d", text, c, err, want)
		}
	}
	for _, text := range []string{"", "M", "-2", "-1K", "--1", "1,5M", "4X", "1025G", "99999999999999G", "-99999999999999G"} {
		if c, err := parseFlags([]string{"--cache_size=" + text}); err == nil {
			t.Errorf("%q was read as %d", text, c.cacheSize)
		}
	}
}
