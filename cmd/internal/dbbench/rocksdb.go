package dbbench

import (
	"flag"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
)

// rocksDBFlags holds the values that a command line gives to flags that only RocksDB's db_bench has.
type rocksDBFlags map[string]string

// define adds the flags to a set. Any of them may stand without a value, as a boolean does.
func (r *rocksDBFlags) define(set *flag.FlagSet) {
	*r = rocksDBFlags{}
	for _, spelled := range strings.Fields(rocksDBWorkloadFlags + rocksDBFamilyFlags + rocksDBTuningFlags) {
		name, _, _ := strings.Cut(spelled, "=")
		set.BoolFunc(name, "", func(value string) error {
			(*r)[name] = value
			return nil
		})
	}
}

// refusal names every flag that would change the workload, or returns nil.
func (r rocksDBFlags) refusal(families int64) error {
	flags := rocksDBWorkloadFlags
	if families > 1 {
		flags += rocksDBFamilyFlags
	}
	var refused []string
	for _, spelled := range strings.Fields(flags) {
		name, neutral, _ := strings.Cut(spelled, "=")
		if value, given := r[name]; given && !sameValue(value, neutral) {
			refused = append(refused, "--"+name+"="+value)
		}
	}
	if len(refused) == 0 {
		return nil
	}
	return fmt.Errorf("db-bench lacks these flags of RocksDB's, and ignoring them would change the workload: %s", strings.Join(refused, " "))
}

// sameValue compares two spellings of a word, a number or a boolean.
func sameValue(value, neutral string) bool {
	if neutral != "0" {
		return strings.EqualFold(value, neutral)
	}
	number, err := strconv.ParseFloat(value, 64)
	return err == nil && number == 0 || strings.EqualFold(value, "false")
}

// note lists the flags, which are all ignored, or returns "".
func (r rocksDBFlags) note() string {
	if len(r) == 0 {
		return ""
	}
	note := "these flags of RocksDB's are ignored: --" + strings.Join(slices.Sorted(maps.Keys(r)), " --")
	if value, given := r["disable_wal"]; given && !sameValue(value, "0") {
		note += "; Winnow writes its log all the same"
	}
	if value, given := r["transaction_db"]; given && !sameValue(value, "0") {
		note += "; Winnow's transactions are optimistic all the same"
	}
	return note
}
