/* The operations of lanes.h for four lanes, with NEON (all of 64-bit Arm). Only lanes.h includes this. */
#pragma once
#include <arm_neon.h>

#define LANES_NAME(name) name##_neon
enum { LANE_COUNT = 4 };
typedef float32x4_t lanes;
typedef uint32x4_t words;

INLINE lanes lanes_splat(float value) { return vdupq_n_f32(value); }
INLINE words words_splat(uint32_t value) { return vdupq_n_u32(value); }
INLINE lanes lanes_sqrt(lanes a) { return vsqrtq_f32(a); }
INLINE words lanes_less(lanes a, lanes b) { return vcltq_f32(a, b); }
INLINE words lanes_less_equal(lanes a, lanes b) { return vcleq_f32(a, b); }
INLINE words lanes_equal(lanes a, lanes b) { return vceqq_f32(a, b); }
INLINE words words_equal(words a, words b) { return vceqq_u32(a, b); }
INLINE words words_less(words a, words b) { return vcltq_s32((int32x4_t)a, (int32x4_t)b); }
INLINE lanes lanes_select(words mask, lanes yes, lanes no) { return vbslq_f32(mask, yes, no); }
INLINE words lanes_truncate(lanes a) { return (words)vcvtq_s32_f32(a); }
INLINE lanes words_int_to_float(words a) { return vcvtq_f32_s32((int32x4_t)a); }
INLINE words lanes_bits(lanes a) { return (words)a; }
INLINE lanes words_as_lanes(words bits) { return (lanes)bits; }
INLINE uint32_t mask_bits(words mask) { return vaddvq_u32(mask & (words){1, 2, 4, 8}); }

/* NEON's own min and max instructions treat NaN and signed zero differently from x86's. */
INLINE lanes lanes_min(lanes a, lanes b) { return lanes_select(lanes_less(a, b), a, b); }
INLINE lanes lanes_max(lanes a, lanes b) { return lanes_select(lanes_less(b, a), a, b); }

INLINE lanes load_floats(const void *from) { return (lanes)vld1q_u8(from); }

INLINE void rows_load4(struct rows rows, lanes out[4]) {
    const float32x4x2_t low = vuzpq_f32(load_floats(row(rows, 0)), load_floats(row(rows, 1)));
    const float32x4x2_t high = vuzpq_f32(load_floats(row(rows, 2)), load_floats(row(rows, 3)));
    out[0] = vuzp1q_f32(low.val[0], high.val[0]);
    out[1] = vuzp1q_f32(low.val[1], high.val[1]);
    out[2] = vuzp2q_f32(low.val[0], high.val[0]);
    out[3] = vuzp2q_f32(low.val[1], high.val[1]);
}

INLINE lanes load_two_rows(struct rows rows, uint32_t lane) {
    return (lanes)vcombine_u8(vld1_u8(row(rows, lane)), vld1_u8(row(rows, lane + 1)));
}

INLINE void rows_load2(struct rows rows, lanes out[2]) {
    const lanes low = load_two_rows(rows, 0), high = load_two_rows(rows, 2);
    out[0] = vuzp1q_f32(low, high);
    out[1] = vuzp2q_f32(low, high);
}

INLINE void rows_store2(void *first, const lanes in[2]) {
    const lanes rows[2] = {vzip1q_f32(in[0], in[1]), vzip2q_f32(in[0], in[1])};
    memcpy(first, rows, sizeof rows);
}

INLINE void rows_store4(void *first, const lanes in[4]) {
    rows_store2(first, (lanes[2]){vzip1q_f32(in[0], in[2]), vzip1q_f32(in[1], in[3])});
    rows_store2((char *)first + sizeof(lanes[2]),
                (lanes[2]){vzip2q_f32(in[0], in[2]), vzip2q_f32(in[1], in[3])});
}

INLINE uint32_t append_indices(uint32_t *out, uint32_t first, uint32_t bits) {
    vst1q_u32(out, vmovl_u16(vget_low_u16(vmovl_u8(vcreate_u8(set_bits[bits])))) + first);
    return (uint32_t)__builtin_popcount(bits);
}
