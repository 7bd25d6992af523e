// Command dedup copies click IDs, one UUID a line, from its input to its output, and drops
// each that it has passed on in the last day. It remembers them from one run to the next.
//
//	id=$(uuidgen); printf '%s\n' $id $(uuidgen) $id | go run ./examples/dedup -dir /tmp/clicks
//
// A Bloom filter alone would drop one real click in a hundred. Here a filter's "no" settles
// nearly every new click in memory, and each "maybe" is checked against the table, so the
// result is exact. Expiry removes the old IDs from tables and filters alike.
//
// The arithmetic for 10,000 clicks a second:
//
//	IDs in a day          10,000 × 86,400       864 million
//	the IDs alone         × 16 bytes            13.8 GB, on disk
//	their filters         × 10 bits             1.08 GB, in memory
//	reads for new clicks  10,000 × about 1%     about 100 a second
//
// A budget of 2 GiB holds those filters, with room for memtables, indexes, and IDs that have
// expired but are not yet compacted away.
package main

import (
	"bufio"
	"encoding/hex"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"os"
	"strings"
	"time"

	"github.com/winnow/winnow"
)

const window = 24 * time.Hour

// parseUUID returns the 16 bytes of a UUID, which take less than half the room of its text.
func parseUUID(text string) ([]byte, error) {
	id, err := hex.DecodeString(strings.ReplaceAll(text, "-", ""))
	if err != nil || len(id) != 16 {
		return nil, fmt.Errorf("%.40q is not a UUID", text)
	}
	return id, nil
}

// dedup records a click before it passes it on, so a killed process may lose one but never
// repeats one. Options.Sync would extend that to a power loss.
func dedup(db *winnow.DB, in io.Reader, out io.Writer) error {
	lines := bufio.NewScanner(in)
	for n := 1; lines.Scan(); n++ {
		id, err := parseUUID(lines.Text())
		if err != nil {
			return fmt.Errorf("line %d: %w", n, err)
		}
		first, err := db.PutIfAbsent(id, nil, winnow.WithTTL(window))
		if err != nil {
			return err
		}
		if first {
			if _, err := fmt.Fprintln(out, lines.Text()); err != nil {
				return err
			}
		}
	}
	return lines.Err()
}

func run(dir string, budget int64) error {
	db, err := winnow.Open(dir, &winnow.Options{
		MemoryBudget: budget,
		MemtableSize: budget / 32,          // leaves most of the budget to filters
		Compression:  winnow.NoCompression, // random bytes do not shrink
	})
	if err != nil {
		return err
	}
	return errors.Join(dedup(db, os.Stdin, os.Stdout), db.Close())
}

func main() {
	dir := flag.String("dir", "clicks.db", "the store's directory")
	mib := flag.Int64("memory", 256, "the memory budget in MiB")
	flag.Parse()
	if err := run(*dir, *mib<<20); err != nil {
		log.Fatal(err)
	}
}
