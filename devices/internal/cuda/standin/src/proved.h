// The forms of instruction that a generated kernel may use: those that the corpus runs, and checks against answers
// from Go. To add one, give it a case in corpus_cases_test.go and list it here.
#pragma once

namespace standin {

constexpr char kProvedForms[] = R"(
abs.f32 abs.s32 add.f32 add.rn.f32 add.rn.f64 add.rz.f32 add.s16 add.s32 add.s64 add.u64 and.b16 and.b32 and.b64
and.pred
bar.sync bfe.s32 bfe.u32 bfi.b32 bfind.shiftamt.u32 bra bra.uni brev.b32
call.uni clz.b32 copysign.f32 cos.approx.f32 cvt.f32.f16 cvt.f64.f32 cvt.rmi.f32.f32 cvt.rmi.s32.f32 cvt.rn.bf16.f32
cvt.rn.bf16x2.f32 cvt.rn.f16.f32 cvt.rn.f16x2.f32 cvt.rn.f32.f64 cvt.rn.f32.s16 cvt.rn.f32.s32 cvt.rn.f32.s64
cvt.rn.f32.u32 cvt.rn.f32.u64 cvt.rn.f64.s16 cvt.rn.f64.s32 cvt.rn.f64.s64 cvt.rn.f64.u32 cvt.rn.f64.u64
cvt.rni.f32.f32 cvt.rni.s32.f32 cvt.rpi.f32.f32 cvt.rzi.f32.f32 cvt.rzi.s32.f32 cvt.rzi.s64.f32 cvt.rzi.u32.f32
cvt.s32.s16 cvt.s64.s32 cvt.sat.f32.f32 cvt.u16.u32 cvt.u32.u16 cvt.u32.u64 cvt.u64.u32 cvta.to.global.u64
div.approx.f32 div.full.f32 div.rn.f32 div.s32 div.s64 div.u32 div.u64
ex2.approx.f32
fma.rm.f32 fma.rn.f32 fma.rn.f64
ld.global.b16 ld.global.b32 ld.global.b64 ld.global.b8 ld.global.nc.b16 ld.global.nc.b32 ld.global.nc.b8
ld.global.nc.v2.b32 ld.global.nc.v4.b32 ld.global.s16 ld.global.s32 ld.global.s8 ld.global.v2.b16 ld.global.v2.b32
ld.global.v2.b8 ld.global.v4.b32 ld.local.b32 ld.param.b32 ld.param.b64 ld.shared.b16 ld.shared.b32 ld.shared.b8
ld.shared.v2.b16 ld.shared.v2.b32 ld.shared.v2.b8 ld.shared.v4.b16 ld.shared.v4.b32 ld.shared.v4.b8 lg2.approx.f32
mad.lo.s32 mad.wide.s32 mad.wide.u32 max.NaN.f32 max.f32 max.s32 max.s64 max.u32 max.u64 min.NaN.f32 min.f32 min.s32
min.s64 min.u32 min.u64 mov.b16 mov.b32 mov.b64 mov.pred mul.f32 mul.f64 mul.hi.s16 mul.hi.s32 mul.hi.s64 mul.hi.u32
mul.hi.u64 mul.lo.s16 mul.lo.s32 mul.lo.s64 mul.rn.f32 mul.rp.f32 mul.wide.s32 mul.wide.u32
neg.f32 neg.s32 not.b16 not.b32 not.b64 not.pred
or.b16 or.b32 or.b64 or.pred
popc.b32 prmt.b32
rcp.approx.f32 rcp.rn.f32 rem.s32 rem.s64 rem.u32 rem.u64 ret rsqrt.approx.f32
selp.b16 selp.b32 setp.eq.b16 setp.eq.b32 setp.eq.f32 setp.eq.s16 setp.eq.s32 setp.eq.s64 setp.ge.f64 setp.ge.u32
setp.gt.f32 setp.gt.s16 setp.gt.s32 setp.gt.s64 setp.gt.u32 setp.gt.u64 setp.le.f32 setp.le.s32 setp.leu.f32
setp.lt.f32 setp.lt.s16 setp.lt.s32 setp.lt.s64 setp.lt.u32 setp.lt.u64 setp.nan.f32 setp.ne.f32 setp.ne.s32
setp.neu.f32 shf.l.wrap.b32 shf.r.wrap.b32 shfl.sync.bfly.b32 shfl.sync.down.b32 shfl.sync.idx.b32 shfl.sync.up.b32
shl.b32 shl.b64 shr.s16 shr.s32 shr.s64 shr.u16 shr.u32 shr.u64 sin.approx.f32 sqrt.approx.f32 sqrt.rn.f32
st.global.b16 st.global.b32 st.global.b64 st.global.b8 st.global.v2.b16 st.global.v2.b32 st.global.v2.b8
st.global.v4.b16 st.global.v4.b32 st.global.v4.b8 st.local.v4.b32 st.param.b32 st.shared.b16 st.shared.b32
st.shared.b8 st.shared.v2.b16 st.shared.v2.b32 st.shared.v2.b8 st.shared.v4.b16 st.shared.v4.b32 st.shared.v4.b8
sub.f32 sub.rn.f32 sub.s16 sub.s32 sub.s64
testp.finite.f32
vote.sync.all.pred vote.sync.any.pred vote.sync.ballot.b32
xor.b16 xor.b32 xor.b64 xor.pred
)";

}  // namespace standin
