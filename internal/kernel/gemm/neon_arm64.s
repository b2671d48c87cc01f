#include "textflag.h"

// This file is not generated: avo writes only amd64.
// V0 to V23 hold the sums, four to a row; V24 to V27 hold a row of b; V28 and V29 take turns to hold a value of a.

#define ROW(pointer, value, s0, s1, s2, s3) \
	VLD1R.P (pointer)(R4), [value.S4]; \
	VFMLA   V24.S4, value.S4, s0.S4;   \
	VFMLA   V25.S4, value.S4, s1.S4;   \
	VFMLA   V26.S4, value.S4, s2.S4;   \
	VFMLA   V27.S4, value.S4, s3.S4

// func addTileNEON(sums *[6][16]float32, rows *[6]*float32, b *float32, depth, aStep, bStep int)
TEXT ·addTileNEON(SB), NOSPLIT, $0-48
	MOVD sums+0(FP), R0
	MOVD rows+8(FP), R1
	MOVD b+16(FP), R2
	MOVD depth+24(FP), R3
	MOVD aStep+32(FP), R4
	MOVD bStep+40(FP), R5
	LSL  $2, R4
	LSL  $2, R5
	LDP  0(R1), (R6, R7)
	LDP  16(R1), (R8, R9)
	LDP  32(R1), (R10, R11)

	MOVD   R0, R1
	VLD1.P 64(R1), [V0.S4, V1.S4, V2.S4, V3.S4]
	VLD1.P 64(R1), [V4.S4, V5.S4, V6.S4, V7.S4]
	VLD1.P 64(R1), [V8.S4, V9.S4, V10.S4, V11.S4]
	VLD1.P 64(R1), [V12.S4, V13.S4, V14.S4, V15.S4]
	VLD1.P 64(R1), [V16.S4, V17.S4, V18.S4, V19.S4]
	VLD1.P 64(R1), [V20.S4, V21.S4, V22.S4, V23.S4]

term:
	VLD1.P (R2)(R5), [V24.S4, V25.S4, V26.S4, V27.S4]
	ROW(R6, V28, V0, V1, V2, V3)
	ROW(R7, V29, V4, V5, V6, V7)
	ROW(R8, V28, V8, V9, V10, V11)
	ROW(R9, V29, V12, V13, V14, V15)
	ROW(R10, V28, V16, V17, V18, V19)
	ROW(R11, V29, V20, V21, V22, V23)
	SUBS   $1, R3
	BNE    term

	VST1.P [V0.S4, V1.S4, V2.S4, V3.S4], 64(R0)
	VST1.P [V4.S4, V5.S4, V6.S4, V7.S4], 64(R0)
	VST1.P [V8.S4, V9.S4, V10.S4, V11.S4], 64(R0)
	VST1.P [V12.S4, V13.S4, V14.S4, V15.S4], 64(R0)
	VST1.P [V16.S4, V17.S4, V18.S4, V19.S4], 64(R0)
	VST1.P [V20.S4, V21.S4, V22.S4, V23.S4], 64(R0)
	RET
