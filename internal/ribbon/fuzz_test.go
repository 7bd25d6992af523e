package ribbon

import "testing"

// FuzzShape checks that a piece of any shape is read only within its bytes, from where Offset says.
func FuzzShape(f *testing.F) {
	f.Add(uint16(512), uint16(70), uint64(1<<64-1))
	f.Add(uint16(3), uint16(2), uint64(0))
	f.Add(uint16(100), uint16(2), uint64(1<<63))
	f.Fuzz(func(t *testing.T, words, blocks uint16, x uint64) {
		piece := make([]byte, WordSize*(1+int(words-1)%(MaxSize/WordSize)))
		for i := range piece {
			piece[i] = byte(x * uint64(i) * golden >> 56)
		}
		s := NewShape(len(piece), int(blocks))
		passes := s.MayContain(piece, x)
		if clear(piece[:s.Offset(x)]); s.MayContain(piece, x) != passes || s.Blocks() == 0 && !passes {
			t.Fatalf("%+v reads before offset %d, or has no blocks and refuses %x", s, s.Offset(x), x)
		}
	})
}
