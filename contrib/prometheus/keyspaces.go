package winnowprom

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/winnow/winnow"
)

// mostLabelled bounds the series of a store, which may have 10,000 keyspaces.
const mostLabelled = 100

// No name's label begins with a parenthesis, so these cannot collide with one.
const (
	defaultLabel = "(default)"
	othersLabel  = "(others)"
)

func keyspaceMetrics(k winnow.KeyspaceStats) []metric {
	return []metric{
		gauge("keyspace_runs", k.Runs, "Tables of the keyspace that one lookup may have to ask."),
		gauge("keyspace_tables", k.Tables, "Tables in the keyspace."),
		gauge("keyspace_bytes", k.Bytes, "Size of the keyspace's tables and blob files."),
		gauge("keyspace_entries", k.Entries, "Keys, deletions, operands and old versions in the keyspace's tables."),
		gauge("keyspace_operands", k.Operands, "Operands in the keyspace's tables that are not yet merged into a value."),
	}
}

// byLabel gives the default keyspace and the largest others a label each, and adds up the rest.
func byLabel(all []winnow.KeyspaceStats) map[string]winnow.KeyspaceStats {
	labelled := make(map[string]winnow.KeyspaceStats)
	var named []winnow.KeyspaceStats
	for _, k := range all {
		if k.Name == "" {
			labelled[defaultLabel] = k
		} else {
			named = append(named, k)
		}
	}
	// Stable, so that keyspaces of equal size do not trade places between scrapes.
	slices.SortStableFunc(named, func(a, b winnow.KeyspaceStats) int { return cmp.Compare(b.Bytes, a.Bytes) })
	for i, k := range named {
		if i < mostLabelled {
			labelled[label(k.Name)] = k
			continue
		}
		sum := labelled[othersLabel]
		sum.Runs = max(sum.Runs, k.Runs)
		sum.Tables += k.Tables
		sum.Bytes += k.Bytes
		sum.Entries += k.Entries
		sum.Operands += k.Operands
		labelled[othersLabel] = sum
	}
	return labelled
}

// label spells a name with Go's escapes. A label that is not UTF-8, or that two keyspaces share,
// would fail the whole scrape.
func label(name string) string {
	quoted := strconv.Quote(name)
	text := strings.ReplaceAll(quoted[1:len(quoted)-1], `\"`, `"`)
	if rest, ok := strings.CutPrefix(text, "("); ok {
		return `\x28` + rest
	}
	return text
}
