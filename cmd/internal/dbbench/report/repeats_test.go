package report

import "testing"

// The figures are those of a run of RocksDB's db_bench.
func TestRepeatsAreSummedUpAsInDBBench(t *testing.T) {
	runs := []Result{{Name: "readrandom", OpsPerSec: 407896.5}, {OpsPerSec: 282981.5}, {OpsPerSec: 147523.5}}
	for i := range runs {
		runs[i].MBPerSec = runs[i].OpsPerSec * 116 / mebibyte
	}
	const want = "readrandom [AVG    3 runs] : 279467 (± 147357) ops/sec;   30.9 (± 16.3) MB/sec\n" +
		"readrandom [MEDIAN 3 runs] : 282981 ops/sec;   31.3 MB/sec\n"
	if got := RepeatsText(runs); got != want {
		t.Errorf("got\n%swant\n%s", got, want)
	}
	const wantEven = "compact [AVG    2 runs] : 52 (± 71) ops/sec\ncompact [MEDIAN 2 runs] : 52 ops/sec\n"
	if got := RepeatsText([]Result{{Name: "compact", OpsPerSec: 16.3}, {OpsPerSec: 89.3}}); got != wantEven {
		t.Errorf("got\n%swant\n%s", got, wantEven)
	}
}
