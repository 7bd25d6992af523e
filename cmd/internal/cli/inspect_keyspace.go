package cli

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/winnow/winnow/internal/manifest"
)

// learnNames reads the keyspaces' names from the manifest beside a log, which has only their numbers.
// Without a sound manifest the numbers have to do.
func (in *inspector) learnNames(ctx context.Context) {
	beside := inspector{out: in.out, path: filepath.Join(filepath.Dir(in.path), manifest.FileName)}
	if info, err := os.Stat(beside.path); err != nil || !info.Mode().IsRegular() {
		return
	}
	_, _ = beside.eachRecord(ctx, in.keys.Manifest(), func(_ int64, record []byte) bool {
		edit, ok := manifest.DecodeEdit(record, nil)
		if !ok {
			return false
		}
		for _, k := range edit.SetKeyspaces {
			in.names[k.ID] = k.Name
		}
		return true
	})
}

func (in *inspector) keyspace(id uint32) string {
	switch name, known := in.names[id]; {
	case id == 0:
		return describeKeyspace("")
	case known:
		return fmt.Sprintf("keyspace %d %s", id, quoteName(name))
	}
	return fmt.Sprintf("keyspace %d", id)
}

// inKeyspace ends a line about something in a keyspace other than the default one.
func (in *inspector) inKeyspace(id uint32) string {
	if id == 0 {
		return ""
	}
	return ", in " + in.keyspace(id)
}

// describeOptions ends a line about a keyspace with the options that are its own.
func describeOptions(k *manifest.Keyspace) string {
	var b strings.Builder
	if name := k.OperatorName(); name != "" {
		b.WriteString(", operator " + quoteName(name))
	}
	if k.OwnCompression {
		b.WriteString(", compression " + compressionName(k.Compression))
	}
	if k.OwnFilter {
		b.WriteString(", " + describeFilter(k.Filter))
	}
	return b.String()
}

func describeFilter(f manifest.FilterSettings) string {
	var none manifest.FilterSettings
	if f == none {
		return "no filter"
	}
	words := []string{fmt.Sprintf("filter of %g bits per key", f.BitsPerKey)}
	if f.WastedReads > 0 {
		words[0] = fmt.Sprintf("filter for %g wasted reads", f.WastedReads)
	}
	add := func(word string, set bool) {
		if set {
			words = append(words, word)
		}
	}
	add("uniform", f.Uniform)
	add("dense", f.Dense)
	add("keyed", f.Keyed)
	add("with a prefix rule", f.Prefix != none.Prefix)
	return strings.Join(words, ", ")
}
