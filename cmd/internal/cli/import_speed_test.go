package cli

import (
	"cmp"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"testing"
	"time"

	"github.com/winnow/winnow"
	"github.com/winnow/winnow/cmd/internal/records"
)

// BenchmarkImport loads a million records, of 16 and 100 bytes, from memory
// through the library and from a file through the command, in turn. Its
// "of-load" is the command's speed as a share of the library's.
func BenchmarkImport(b *testing.B) {
	const rows = 1_000_000
	for _, order := range []string{"sorted", "shuffled"} {
		b.Run(order, func(b *testing.B) {
			data := benchRecords(rows, order == "shuffled")
			for _, format := range []records.Format{records.JSONLines, records.CSV, records.LDB} {
				b.Run(string(format), func(b *testing.B) { compareImport(b, data, format) })
			}
		})
	}
}

const benchKey, benchRecord = 16, 116

// benchRecords returns records end to end, whose values compress to about half.
func benchRecords(n int, shuffled bool) []byte {
	rng := rand.New(rand.NewPCG(1, 2))
	data := make([]byte, 0, n*benchRecord)
	for i, key := range rng.Perm(n) {
		if !shuffled {
			key = i
		}
		data = fmt.Appendf(data, "%016d", key)
		for range 50 {
			data = append(data, byte('a'+rng.IntN(26)))
		}
		data = append(data, data[len(data)-50:]...)
	}
	return data
}

func eachBenchRecord(data []byte, put func(key, value []byte) error) error {
	for ; len(data) > 0; data = data[benchRecord:] {
		if err := put(data[:benchKey], data[benchKey:benchRecord]); err != nil {
			return err
		}
	}
	return nil
}

func compareImport(b *testing.B, data []byte, format records.Format) {
	file, dir := filepath.Join(b.TempDir(), "rows"), filepath.Join(b.TempDir(), "store")
	if err := replaceFile(file, access{perm: 0o600}, false, func(out io.Writer) error {
		w := records.NewWriter(out, records.WriteOptions{Format: format})
		err := eachBenchRecord(data, func(key, value []byte) error { return w.Write(records.Record{Key: key, Value: value}) })
		_, finished := w.Finish()
		return cmp.Or(err, finished)
	}); err != nil {
		b.Fatal(err)
	}
	timed := func(total *time.Duration, work func() error) {
		runtime.GC()
		start := time.Now()
		err := work()
		if *total += time.Since(start); err != nil || os.RemoveAll(dir) != nil {
			b.Fatal("failed:", err)
		}
	}
	var loading, importing time.Duration
	for b.Loop() {
		timed(&loading, func() error {
			return withStore(dir, winnow.Options{}, func(db *winnow.DB) error {
				loader := db.NewLoader()
				return cmp.Or(eachBenchRecord(data, func(key, value []byte) error { return loader.Put(key, value) }), loader.Commit(b.Context()))
			})
		})
		timed(&importing, func() error {
			if _, stderr, status := onTerminal(b.Context(), "import", dir, file); status != exitOK {
				return fmt.Errorf("import: %s", stderr)
			}
			return nil
		})
	}
	rows := float64(b.N * len(data) / benchRecord)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(float64(loading)/rows, "load-ns/row")
	b.ReportMetric(float64(importing)/rows, "import-ns/row")
	b.ReportMetric(float64(loading)/float64(importing), "of-load")
}
