package cli

import (
	"bufio"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"io"
	"iter"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"
	"unicode/utf8"

	"github.com/docker/go-units"

	"github.com/winnow/winnow/cmd/internal/textio"
)

const pieceSize = 64 << 10

// output is standard output. A pipe gets the exact bytes. Whatever goes to a
// terminal is defused here, so no command can forget to. The first error
// sticks, and fails every later write.
type output struct {
	w        *bufio.Writer
	terminal bool
	partial  []byte // the start of a character that the next write completes
	spelled  []byte // reused by field
}

func newOutput(w io.Writer, terminal bool) *output {
	return &output{w: bufio.NewWriterSize(w, 64<<10), terminal: terminal}
}

func (o *output) Write(p []byte) (int, error) {
	if !o.terminal {
		return o.w.Write(p)
	}
	for piece := range pieces(p) {
		if err := o.defuse(piece); err != nil {
			return 0, err
		}
	}
	return len(p), nil
}

func (o *output) defuse(p []byte) error {
	o.partial = append(o.partial, p...)
	whole := len(o.partial)
	for i := max(whole-utf8.UTFMax+1, 0); i < whole; i++ {
		if !utf8.FullRune(o.partial[i:]) {
			whole = i
		}
	}
	_, err := o.w.WriteString(textio.Defuse(string(o.partial[:whole])))
	o.partial = append(o.partial[:0], o.partial[whole:]...)
	return err
}

// pieces cuts b between characters, so that spelling a huge value takes little memory.
func pieces(b []byte) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		for len(b) > 0 {
			n := min(len(b), pieceSize)
			for n < min(len(b), pieceSize+utf8.UTFMax) && !utf8.RuneStart(b[n]) {
				n++
			}
			if !yield(b[:n]) {
				return
			}
			b = b[n:]
		}
	}
}

func (o *output) flush() error {
	_, _ = o.w.WriteString(textio.Defuse(string(o.partial))) // Flush repeats any error
	o.partial = nil
	return o.w.Flush()
}

// printf leaves its error to the next checked write, or to flush.
func (o *output) printf(format string, args ...any) { _, _ = fmt.Fprintf(o, format, args...) }

// table returns a writer that aligns cells, each ended by a tab, to the right.
// Like printf, its Flush leaves any error to the output.
func (o *output) table() *tabwriter.Writer {
	return tabwriter.NewWriter(o, 0, 0, 2, ' ', tabwriter.AlignRight)
}

// printJSON writes one indented document.
func printJSON[T statsReport | rangeReport | []keyspaceListing](o *output, document T) error {
	enc := json.NewEncoder(o)
	enc.SetIndent("", "  ")
	return enc.Encode(document)
}

// err returns the error that has stopped the output, if any.
func (o *output) err() error {
	_, err := o.w.Write(nil)
	return err
}

// field writes a key or value as part of one line. Like printf, it leaves any error to the output.
func (o *output) field(b []byte, asHex bool) {
	if !asHex && !o.terminal {
		_, _ = o.Write(b)
		return
	}
	for piece := range pieces(b) {
		if asHex {
			o.spelled = hex.AppendEncode(o.spelled[:0], piece)
		} else {
			o.spelled = textio.AppendEscaped(o.spelled[:0], piece)
		}
		_, _ = o.Write(o.spelled)
	}
}

// quote spells the start of a key or value for a message or a listing.
func quote(b []byte) string {
	const most = 80
	if len(b) > most {
		return fmt.Sprintf("%q... (%d bytes)", b[:most], len(b))
	}
	return strconv.Quote(string(b))
}

func byteSize(n int64) string {
	if n < units.KiB {
		return fmt.Sprintf("%d B", n)
	}
	return units.CustomSize("%.1f %s", float64(n), units.KiB, []string{"B", "KiB", "MiB", "GiB", "TiB", "PiB"})
}

// rounded spells x with three significant digits and no exponent.
func rounded(x float64) string {
	if 0 < x && x < 0.0001 {
		return "<0.0001"
	}
	return strconv.FormatFloat(x, 'g', 3, 64)
}

func percent(rate float64) string { return rounded(100*rate) + "%" }

// bar draws part of a whole, and shows any part above zero.
func bar(part, whole int64) string {
	const width = 24
	if part <= 0 {
		return ""
	}
	return strings.Repeat("█", max(1, int(width*float64(part)/float64(whole))))
}

// timeLeft spells how long a key has to live.
func timeLeft(expiry time.Time) string {
	if expiry.IsZero() {
		return "never"
	}
	// Seconds, since a Duration holds under 300 years.
	const perDay = int64(day / time.Second)
	seconds := max((expiry.UnixMilli()-time.Now().UnixMilli()+500)/1000, 0)
	rest := (time.Duration(seconds%perDay) * time.Second).String()
	if seconds < perDay {
		return rest
	}
	if seconds%perDay == 0 {
		rest = ""
	}
	return fmt.Sprintf("%dd%s", seconds/perDay, rest)
}
