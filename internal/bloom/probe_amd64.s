//go:build !purego

#include "go_asm.h"
#include "textflag.h"

// BEGIN points AX at the layout and BX at the block. It loads bits 0 to 19 of h into
// Y0, bits 20 to 39 into Y1, the halves of the block into Y2 and Y3, and -1 into Y4.
#define BEGIN \
	MOVQ         l+0(FP), AX   \
	MOVQ         b+8(FP), BX   \
	VMOVDQU      (BX), Y2      \
	VMOVDQU      32(BX), Y3    \
	VPCMPEQD     Y4, Y4, Y4    \
	VPBROADCASTQ h+16(FP), Y0  \
	VPSLLQ       $24, Y0, Y1   \
	VPSHUFD      $0x55, Y1, Y1 \
	VPSRLD       $12, Y1, Y1   \
	VPSHUFD      $0, Y0, Y0    \
	VPSLLD       $12, Y0, Y0   \
	VPSRLD       $12, Y0, Y0

// TEST8 leaves in each lane of Y5 the number of the bit that the key owns in that
// lane's segment, for the vector at offset v of the layout, and in the sign of each
// lane of out that bit.
//
// The first seven steps give each bit's number. Its top four bits pick one of the
// block's sixteen words, and the complement of the other five is the shift.
#define TEST8(v, out) \
	VPMULLD   (v+vector_low)(AX), Y0, Y5   \
	VPMULLD   (v+vector_high)(AX), Y1, Y6  \
	VPADDD    Y6, Y5, Y5                   \
	VPSRLD    $16, Y5, Y5                  \
	VPSUBD    Y4, Y5, Y5                   \
	VPMULHUW  (v+vector_size)(AX), Y5, Y5  \
	VPADDD    (v+vector_start)(AX), Y5, Y5 \
	VPSRLD    $5, Y5, Y6                   \
	VPERMD    Y2, Y6, Y7                   \
	VPERMD    Y3, Y6, Y8                   \
	VPSLLD    $23, Y5, Y6                  \
	VBLENDVPS Y6, Y8, Y7, Y7               \
	VPSRLD    $27, Y4, Y6                  \
	VPANDN    Y6, Y5, Y6                   \
	VPSLLVD   Y6, Y7, out

// func probe(l *Layout, b *Block, h uint64) bool
TEXT ·probe(SB), NOSPLIT, $0-25
	CMPB ·useAVX2(SB), $0
	JEQ  portable

	BEGIN
	TEST8(Layout_vectors, Y9)
	CMPQ (Layout_segments+8)(AX), $8
	JLE  done
	TEST8(Layout_vectors+vector__size, Y10)
	VPAND Y10, Y9, Y9

done:
	VTESTPS Y4, Y9
	SETCS   ret+24(FP)
	VZEROUPPER
	RET

portable:
	JMP ·probePortable(SB)

// func probeShared(l *Layout, b *Block, h uint64) bool
TEXT ·probeShared(SB), NOSPLIT, $0-25
	CMPB ·useAVX2(SB), $0
	JEQ  portable
	JMP  ·probe(SB)

portable:
	JMP ·probeAtomic(SB)

// func testAndAddVector(l *Layout, b *Block, h uint64) bool
TEXT ·testAndAddVector(SB), NOSPLIT, $64-25
	BEGIN
	MOVQ (Layout_segments+8)(AX), CX
	TEST8(Layout_vectors, Y9)
	VMOVDQU   Y5, (SP)
	VMOVMSKPS Y9, DX
	CMPQ      CX, $8
	JLE       tested
	TEST8(Layout_vectors+vector__size, Y9)
	VMOVDQU   Y5, 32(SP)
	VMOVMSKPS Y9, SI
	SHLL      $8, SI
	ORL       SI, DX

tested:
	VZEROUPPER

	// DX becomes the segments whose bits are missing, without the spare lanes.
	MOVL $-1, SI
	SHLL CX, SI
	ORL  SI, DX
	XORL $-1, DX
	JEQ  seen

	// The first of them is set last.
	BSFL DX, R8
	JMP  next

set:
	BSFL DX, CX
	MOVL (SP)(CX*4), CX
	MOVL $1, SI
	SHLL CX, SI
	SHRL $5, CX
	LOCK
	ORL  SI, (BX)(CX*4)

next:
	LEAL -1(DX), SI
	ANDL SI, DX
	JNE  set

	MOVL  (SP)(R8*4), CX
	LOCK
	BTSL  CX, (BX)
	SETCS ret+24(FP)
	RET

seen:
	MOVB $1, ret+24(FP)
	RET
