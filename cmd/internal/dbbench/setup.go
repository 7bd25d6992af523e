package dbbench

import (
	"fmt"
	"os"
	"runtime"
	"strings"
	"time"

	"github.com/winnow/winnow/cmd/internal/buildinfo"
	"github.com/winnow/winnow/cmd/internal/dbbench/report"
)

// setup describes the run for its header.
func (s *session) setup() report.Setup {
	setup := report.Setup{
		Version: buildinfo.Version(), Go: runtime.Version(), OS: runtime.GOOS, Arch: runtime.GOARCH,
		CPU: cpuName(), CPUs: runtime.GOMAXPROCS(0),
		Date: time.Now(), Args: s.args, Dir: s.home.dir, Seed: s.seed,
		CompressionRatio: s.compressionRatio,
		Compression:      compressionName(s.compression),
		Families:         s.families,
		Operator:         s.operator,
		BloomBits:        s.bloomBits,
		DenseFilters:     s.dense,
		MemtableBytes:    s.store.options.MemtableSize,
		BudgetBytes:      s.store.options.MemoryBudget,
		WriteRate:        s.writeRate,
		Warnings:         s.warnings,
	}
	switch {
	case s.data != nil:
		setup.Data = s.dataset + ": " + s.data.Summary
	case onlyYCSB(s.list):
		setup.Data = fmt.Sprintf("%s YCSB records of %d bytes", report.Count(s.ycsb.Records), s.ycsb.RecordSize())
	default:
		setup.Entries = s.num
		setup.KeySize = s.keySize
		setup.ValueSize = s.valueSize
	}
	if (s.cold || s.sync || s.lists("fillsync")) && livesInMemory(s.home.dir) {
		setup.Warnings = append(setup.Warnings, "the store is on tmpfs, so no read or sync reaches a disk; choose one with --db")
	}
	return setup
}

// onlyYCSB reports whether all that the list measures is YCSB.
func onlyYCSB(list []entry) (some bool) {
	for _, b := range list {
		if strings.HasPrefix(b.name, "ycsb") {
			some = true
		} else if b.job != nil {
			return false
		}
	}
	return some
}

func compressionName(flag string) string {
	switch flag {
	case "s2":
		return "S2"
	case "snappy", "lz4":
		return "S2 (in place of " + flag + ")"
	}
	return flag
}

// cpuName returns the processor's model where Linux tells it, and otherwise the architecture.
func cpuName() string {
	info, _ := os.ReadFile("/proc/cpuinfo")
	for line := range strings.Lines(string(info)) {
		if name, value, ok := strings.Cut(line, ":"); ok && strings.TrimSpace(name) == "model name" {
			return strings.TrimSpace(value)
		}
	}
	return runtime.GOARCH
}
