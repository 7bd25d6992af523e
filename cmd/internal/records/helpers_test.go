package records

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"strings"
	"testing"
	"time"
)

func readAll(r io.Reader, opts ReadOptions) ([]Record, Summary, error) {
	opts.MaxKey, opts.MaxValue = cmp.Or(opts.MaxKey, 1<<16), cmp.Or(opts.MaxValue, 1<<22)
	var all []Record
	summary, err := Read(context.Background(), r, opts, func(rec Record) error {
		all = append(all, Record{bytes.Clone(rec.Key), bytes.Clone(rec.Value), rec.Expiry})
		return nil
	})
	return all, summary, err
}

// spell writes records as "key=value@expiry|...", for tests to compare.
func spell(all []Record) string {
	var parts []string
	for _, rec := range all {
		part := fmt.Sprintf("%s=%s", rec.Key, rec.Value)
		if !rec.Expiry.IsZero() {
			part += "@" + rec.Expiry.UTC().Format(time.RFC3339Nano)
		}
		parts = append(parts, part)
	}
	return strings.Join(parts, "|")
}

// A readCase expects the records in want and a note, or an error that starts with fails.
type readCase struct {
	name, file        string
	opts              ReadOptions
	want, note, fails string
}

func runReadCases(t *testing.T, cases []readCase) {
	t.Helper()
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			all, summary, err := readAll(strings.NewReader(c.file), c.opts)
			notes := strings.Join(summary.Notes, "\n")
			switch {
			case c.fails != "":
				if err == nil || !strings.HasPrefix(err.Error(), c.fails) {
					t.Errorf("got %q and error %v, want error %s", spell(all), err, c.fails)
				}
			case err != nil || spell(all) != c.want || summary.Records != int64(len(all)):
				t.Errorf("got %q (%d counted), %v\nwant %q", spell(all), summary.Records, err, c.want)
			case !strings.Contains(notes, c.note) || c.note == "" && notes != "":
				t.Errorf("got notes %q, want %q", notes, c.note)
			}
		})
	}
}
