package bloom

import (
	"slices"
	"testing"
)

// These vectors pin the file format. If one fails, stored filters give false
// negatives: change the code, never the vector.

var testSecret = [16]byte{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15}

func TestHashVectors(t *testing.T) {
	keyed := Keyed(testSecret)
	for name, c := range map[string]struct{ got, want uint64 }{
		"XXH64 of nothing":       {Hasher{}.Sum(nil), 0xEF46DB3751D8E999},
		"XXH64 of abc":           {Hasher{}.SumString("abc"), 0x44BC2CF5AD770999},
		"SipHash of bytes 0..14": {keyed.Sum(testSecret[:15]), 0xA129CA6149BE45E5},
		"unkeyed fingerprint":    {Hasher{}.Fingerprint(), 0},
		"keyed fingerprint":      {keyed.Fingerprint(), 0x48298AE59237561B},
		"block of abc":           {BlockIndex(0x44BC2CF5AD770999, 1_000_003), 268497},
		"block of the last hash": {BlockIndex(1<<64-1, 1000), 999},
	} {
		if c.got != c.want {
			t.Errorf("%s: %#x, want %#x", name, c.got, c.want)
		}
	}
	if zero := Keyed([16]byte{}); zero.Fingerprint() == 0 || zero.Sum(nil) == (Hasher{}).Sum(nil) {
		t.Error("a secret of zeros counts as no secret")
	}
}

func TestBitVectors(t *testing.T) {
	for i, want := range [MaxK][]int{
		{409},
		{189, 333},
		{148, 202, 477},
		{4, 234, 303, 384},
		{76, 150, 251, 355, 449},
		{5, 92, 164, 260, 330, 491},
		{17, 97, 137, 235, 313, 361, 456},
		{43, 102, 164, 206, 280, 318, 369, 467},
		{7, 59, 139, 198, 237, 310, 372, 406, 462},
		{32, 49, 91, 143, 216, 236, 326, 385, 440, 502},
		{26, 48, 100, 117, 159, 205, 257, 330, 388, 447, 502},
		{4, 48, 80, 102, 154, 171, 213, 259, 311, 384, 442, 501},
		{7, 27, 71, 103, 127, 159, 197, 250, 267, 309, 361, 441, 503},
	} {
		var b Block
		LayoutFor(i+1).Add(&b, 0x44BC2CF5AD770999)
		if got := setBits(&b); !slices.Equal(got, want) {
			t.Errorf("k=%d: bits %v, want %v", i+1, got, want)
		}
	}
}
