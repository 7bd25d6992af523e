package winnowprom

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/winnow/winnow"
)

func TestAnyNameGetsALabelOfItsOwn(t *testing.T) {
	labels := map[string]string{
		"": "(default)", "(default)": `\x28default)`, "(others)": `\x28others)`, `\x28others)`: `\\x28others)`,
		"\xff": `\xff`, "\xfe": `\xfe`, `\xff`: `\\xff`, "a\n\x00": `a\n\x00`, `"é"`: `"é"`, `\"`: `\\"`,
	}
	db := open(t)
	for name := range labels {
		k, err := db.Keyspace(name, nil)
		must(t, err)
		must(t, k.Put([]byte("k"), nil))
	}
	must(t, errors.Join(db.Flush(), db.WaitForCompaction(t.Context())))
	got := scrape(t, registryOf(NewCollector(db)))
	for name, label := range labels {
		if got["winnow_keyspace_entries "+label] != 1 {
			t.Errorf("%q does not have the label %s", name, label)
		}
	}
}

func TestManyKeyspacesGiveFewSeriesWithTheSameSum(t *testing.T) {
	all := []winnow.KeyspaceStats{{}}
	var wantBytes float64
	for i := range winnow.MaxKeyspaces {
		all = append(all, winnow.KeyspaceStats{Name: fmt.Sprint(i), Bytes: int64(i), Runs: 2})
		wantBytes += float64(i)
	}
	got := scrape(t, registryOf(collector{failingStore{winnow.Stats{Keyspaces: all}}}))
	var series int
	var bytes float64
	for name, value := range got {
		if strings.HasPrefix(name, "winnow_keyspace_bytes ") {
			series++
			bytes += value
		}
	}
	if series != mostLabelled+2 || bytes != wantBytes {
		t.Errorf("got %d series with %v bytes, want %d with %v", series, bytes, mostLabelled+2, wantBytes)
	}
	for name, want := range map[string]float64{
		"winnow_keyspaces": winnow.MaxKeyspaces, "winnow_keyspace_bytes 9999": 9999, "winnow_keyspace_runs (others)": 2,
	} {
		if got[name] != want {
			t.Errorf("%s is %v, want %v", name, got[name], want)
		}
	}
}
