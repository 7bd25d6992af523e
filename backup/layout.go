package backup

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// A bucket holds:
//
//	bases/N         a record of all the files of the store at one moment, numbered from 1
//	objects/N-HASH  one such file, uploaded for base N and named by its SHA-256
//	segments/H-S    the changes after write S in history H
//
// Base N+1 is put last, and only if its name is free. It refers to objects of base N, and to objects
// numbered N+1. So a Prune that keeps the latest base it saw, and every object with a higher
// number, cannot take anything that a backup in progress counts on.
const (
	basesPrefix    = "bases/"
	objectsPrefix  = "objects/"
	segmentsPrefix = "segments/"
)

func baseName(number uint64) string { return fmt.Sprintf("%s%010d", basesPrefix, number) }

func objectName(number uint64, hash digest) string {
	return fmt.Sprintf("%s%010d-%x", objectsPrefix, number, hash[:])
}

func segmentName(history, after uint64) string {
	return fmt.Sprintf("%s%010d-%020d", segmentsPrefix, history, after)
}

// An entry is an object whose name begins, after its prefix, with a number.
type entry struct {
	Object
	number  uint64
	after   uint64 // of a segment
	partial bool   // a Put has not finished it
}

// list returns the entries under prefix in order of name. It passes over what others have put there.
func list(ctx context.Context, b Bucket, prefix string) ([]entry, error) {
	var entries []entry
	for o, err := range b.List(ctx, prefix) {
		if err != nil {
			return nil, fmt.Errorf("listing %s: %w", prefix, err)
		}
		name, suffix, _ := strings.Cut(strings.TrimPrefix(o.Name, prefix), ".")
		digits, rest, _ := strings.Cut(name, "-")
		number, err := strconv.ParseUint(digits, 10, 32)
		partial := strings.HasSuffix(suffix, ".partial")
		if err == nil && len(digits) == 10 && (suffix == "" || partial) && isWellFormed(prefix, rest) {
			after, _ := strconv.ParseUint(rest, 10, 64)
			entries = append(entries, entry{o, number, after, partial})
		}
	}
	slices.SortFunc(entries, func(a, b entry) int { return strings.Compare(a.Name, b.Name) })
	return entries, context.Cause(ctx)
}

func isWellFormed(prefix, rest string) bool {
	switch prefix {
	case objectsPrefix:
		return new(digest).UnmarshalText([]byte(rest)) == nil
	case segmentsPrefix:
		_, err := strconv.ParseUint(rest, 10, 64)
		return err == nil && len(rest) == 20
	}
	return rest == ""
}

// listBases returns the numbers of the bases, in ascending order.
func listBases(ctx context.Context, b Bucket) (numbers []uint64, err error) {
	entries, err := list(ctx, b, basesPrefix)
	for _, e := range entries {
		if !e.partial {
			numbers = append(numbers, e.number)
		}
	}
	return numbers, err
}

// listObjects returns the size of each object by its name.
func listObjects(ctx context.Context, b Bucket) (map[string]int64, error) {
	entries, err := list(ctx, b, objectsPrefix)
	sizes := make(map[string]int64, len(entries))
	for _, e := range entries {
		sizes[e.Name] = e.Size
	}
	return sizes, err
}
