package dataset

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/winnow/winnow/cmd/internal/dbbench/report"
	"github.com/winnow/winnow/cmd/internal/textio"
	"github.com/winnow/winnow/internal/workload"
)

// generated is the source of a text file, whose lines are only keys.
type generated struct{ values *workload.Values }

func (g generated) AppendValue(dst []byte, _ int, key []byte) ([]byte, error) {
	return g.values.Append(dst, key), nil
}

func (g generated) Check(_ int, key, value []byte) bool { return g.values.Check(key, value) }

func loadLines(ctx context.Context, r io.Reader, limits Limits, values *workload.Values) (*Set, error) {
	plain, err := textio.Decompress(r)
	if err != nil {
		return nil, err
	}
	keys, repeats, err := distinctLines(ctx, textio.NewReader(plain, textio.Encoding{}), limits.Key)
	if err = errors.Join(err, plain.Close()); err != nil {
		return nil, err
	}
	if len(keys) == 0 {
		return nil, errors.New("the file has no lines to use as keys")
	}
	summary := fmt.Sprintf("%s lines as keys, with values of %d bytes", report.Count(int64(len(keys))), values.Size())
	if repeats > 0 {
		summary += fmt.Sprintf(" (repeated lines left out: %s)", report.Count(repeats))
	}
	return &Set{Summary: summary, keys: keys, unused: '\n', longest: limits.Key, source: generated{values}}, nil
}

// distinctLines returns the lines as they were typed, in order, without the blank and repeated ones.
func distinctLines(ctx context.Context, r io.Reader, longest int) (keys []string, repeats int64, err error) {
	scanner := bufio.NewScanner(r)
	scanner.Buffer(nil, longest+len("\r\n"))
	scanner.Split(splitLines)
	seen := map[string]struct{}{}
	number := 1
	for ; scanner.Scan() && len(scanner.Bytes()) <= longest; number++ {
		if err := ctx.Err(); err != nil {
			return nil, 0, err
		}
		line := scanner.Text()
		if _, repeated := seen[line]; repeated {
			repeats++
		} else if strings.TrimSpace(line) != "" {
			seen[line] = struct{}{}
			keys = append(keys, line)
		}
	}
	err = scanner.Err()
	if errors.Is(err, bufio.ErrTooLong) || len(scanner.Bytes()) > longest {
		err = fmt.Errorf("longer than %s, the limit for a key", report.Size(int64(longest)))
	}
	if err != nil {
		return nil, 0, fmt.Errorf("line %d: %w", number, err)
	}
	return keys, repeats, nil
}

// splitLines is bufio.ScanLines, except that a lone carriage return ends a line too.
func splitLines(data []byte, atEOF bool) (advance int, line []byte, err error) {
	i := bytes.IndexAny(data, "\r\n")
	if i >= 0 && i+1 < len(data) && data[i] == '\r' && data[i+1] != '\n' {
		return i + 1, data[:i], nil
	}
	return bufio.ScanLines(data, atEOF)
}
