package proc

import (
	"errors"
	"fmt"
	"os"
)

// Inflate takes all of the machine's available memory but free bytes, until release. What is
// left has to serve every other process, and the page cache.
func Inflate(free int64) (release func() error, err error) {
	text, err := os.ReadFile("/proc/meminfo")
	if err != nil {
		return nil, err
	}
	size, err := balloonSize(text, free)
	if err != nil {
		return nil, err
	}
	return occupy(size)
}

func balloonSize(meminfo []byte, free int64) (int64, error) {
	availableKiB, err1 := field(meminfo, "MemAvailable:")
	swapKiB, err2 := field(meminfo, "SwapTotal:")
	switch {
	case err1 != nil || err2 != nil:
		return 0, errors.Join(err1, err2)
	case swapKiB > 0:
		return 0, errors.New("cannot limit the free memory: the balloon would be swapped out")
	case availableKiB<<10 <= free:
		return 0, fmt.Errorf("cannot leave %d MiB free: only %d MiB are available", free>>20, availableKiB>>10)
	}
	return availableKiB<<10 - free, nil
}
