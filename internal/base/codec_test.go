package base

import (
	"bytes"
	"testing"

	"pgregory.net/rapid"
)

func TestFieldsComeBackAndACutFails(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		u, i, r := rapid.Uint64().Draw(t, "u"), rapid.Int64().Draw(t, "i"), ranges.Draw(t, "r")
		var e Encoder
		e.Uint(u)
		e.Int(i)
		e.Range(r)
		for n := range len(e) + 1 {
			d := Decoder{Rest: e[:n]}
			gotU, gotI, gotR := d.Uint(), d.Int(), d.Range()
			same := gotU == u && gotI == i && bytes.Equal(gotR.Start, r.Start) && gotR.Covers(r) && r.Covers(gotR)
			if d.More() || d.Failed != (n < len(e)) || !d.Failed && !same {
				t.Fatalf("%d of %d bytes give %d, %d, %q (failed: %v)", n, len(e), gotU, gotI, gotR, d.Failed)
			}
		}
	})
}

func TestALengthOrCountPastTheInputFails(t *testing.T) {
	for _, n := range []uint64{100, 1 << 31, 1 << 32, 1 << 63} {
		var e Encoder
		e.Uint(n)
		count, field := Decoder{Rest: append(e, 1, 2, 3)}, Decoder{Rest: append(e, 1, 2, 3)}
		if count.Count() != 0 || field.Bytes() != nil || !count.Failed || !field.Failed {
			t.Errorf("%d was believed", n)
		}
	}
}

func TestTheChecksumIsCRC32C(t *testing.T) {
	if got := Checksum(Checksum(0, []byte("1234")), []byte("56789")); got != 0xE3069283 {
		t.Errorf("the check value is %#x", got)
	}
}
