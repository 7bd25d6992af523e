// Command db-bench measures Winnow with the benchmarks of LevelDB's and RocksDB's db_bench, with
// YCSB workloads, and with your own files. Run it with --help, or see docs/db-bench.md.
package main

import (
	"os"

	"github.com/winnow/winnow/cmd/internal/dbbench"
)

func main() {
	os.Exit(dbbench.Main(os.Args[1:], os.Stdout, os.Stderr))
}
