package cli

import (
	"cmp"
	"context"
	"fmt"

	"github.com/winnow/winnow"
	"github.com/winnow/winnow/cmd/internal/textio"
)

// keyspaceReport describes the tables of one keyspace.
type keyspaceReport struct {
	Name     string `json:"name"`
	Operator string `json:"operator"`
	Runs     int    `json:"runs"`
	Tables   int    `json:"tables"`
	Bytes    int64  `json:"bytes"`
	Entries  int64  `json:"entries"`
	Operands int64  `json:"operands"`
}

func newKeyspaceReport(k winnow.KeyspaceStats) keyspaceReport {
	return keyspaceReport{textio.Escape(k.Name), textio.Escape(k.Operator), k.Runs, k.Tables, k.Bytes, k.Entries, k.Operands}
}

func (a *app) printKeyspaces(all ...keyspaceReport) {
	a.stdout.printf("\n")
	table := a.stdout.table()
	defer table.Flush()
	fmt.Fprintln(table, "Tables\tEntries\tOperands\tSize\tOperator\t  Keyspace")
	for _, k := range all {
		fmt.Fprintf(table, "%d\t%d\t%d\t%s\t%s\t  %s\n",
			k.Tables, k.Entries, k.Operands, byteSize(k.Bytes), cmp.Or(k.Operator, "-"), cmp.Or(k.Name, defaultLabel))
	}
}

// rangeReport is what a range holds, beside the tables of its whole keyspace.
type rangeReport struct {
	amount
	Keyspace keyspaceReport `json:"keyspace"`
}

func (a *app) rangeStats(ctx context.Context, s space, r winnow.Range, asJSON bool) error {
	held, err := measure(ctx, s, r)
	if err != nil {
		return err
	}
	report := rangeReport{held, newKeyspaceReport(s.stats())}
	if asJSON {
		return printJSON(a.stdout, report)
	}
	a.stdout.printf("Holds %s\n", held)
	if len(r.Start) == 0 && r.End == nil {
		a.printKeyspaces(report.Keyspace)
	}
	return nil
}
