// Vectors of many lengths, as C's extensions write them and as the vectorisers do, and the intrinsics of SSE2 and NEON.

int printf(const char *, ...);
typedef __INT8_TYPE__ i8;
typedef __UINT8_TYPE__ u8;
typedef __INT16_TYPE__ i16;
typedef __UINT16_TYPE__ u16;
typedef __INT32_TYPE__ i32;
typedef __UINT32_TYPE__ u32;
typedef __INT64_TYPE__ i64;
typedef __UINT64_TYPE__ u64;
typedef float f32;
typedef double f64;

static u64 state = 88172645463325252;
static u64 next(void) { return state ^= state << 13, state ^= state >> 7, state ^= state << 17; }

__attribute__((noinline)) static void show(const char *what, const void *at, unsigned long size) {
    u64 hash = 0;
    for (unsigned long index = 0; index < size; index++) hash = (hash ^ ((const u8 *)at)[index]) * 1099511628211;
    printf("%s %llx\n", what, (unsigned long long)hash);
}

#define V(T, N) T __attribute__((vector_size(N * sizeof(T))))
#define SHOW(...) do { __auto_type result = (__VA_ARGS__); show(#__VA_ARGS__, &result, sizeof result); } while (0)
// A quarter of the lanes are equal.
#define OPERANDS(T, N, value) \
    V(T, N) a, b; \
    for (int i = 0; i < N; i++) a[i] = (T)(value), b[i] = next() % 4 ? (T)(value) : a[i];
#define TO(T, N, x) __builtin_convertvector(x, V(T, N))
#define COMMON(T, N) \
    SHOW(a == b); SHOW(a != b); SHOW(a < b); SHOW(a <= b); SHOW(a > b); SHOW(a >= b); \
    SHOW(__builtin_elementwise_min(a, b)); SHOW(__builtin_elementwise_max(a, b)); SHOW(next() & 1 ? a : b); \
    SHOW(a[next() % N]); SHOW(__builtin_reduce_max(a)); SHOW(TO(f32, N, a)); SHOW(TO(f64, N, a)); \
    SHOW(__builtin_shufflevector(a, b, 1, 0)); SHOW(__builtin_shufflevector(a, b, N, 1, 0, 2 * N - 1));

#define INTEGERS(T, U, N) \
    static void integers_##T##_##N(void) { \
        OPERANDS(T, N, next() >> next() % 8 * 8) \
        V(U, N) x = (V(U, N))a, y = (V(U, N))b; \
        COMMON(T, N) \
        SHOW(x + y); SHOW(x - y); SHOW(x * y); SHOW((a & b) ^ (~a | 5)); SHOW(x / (y | 1)); SHOW(-x); \
        SHOW(x << 3); SHOW(a >> 5); SHOW(a >> (T)(next() % 8)); SHOW(x << (y & 7)); \
        SHOW(__builtin_elementwise_add_sat(a, b)); SHOW(__builtin_elementwise_sub_sat(a, b)); \
        SHOW(__builtin_reduce_add(x)); SHOW(__builtin_reduce_xor(a)); SHOW(__builtin_reduce_min(a)); \
        SHOW(TO(i8, N, a)); SHOW(TO(u16, N, a)); SHOW(TO(i32, N, a)); SHOW(TO(u64, N, a)); \
    }
#define FLOATS(T, N) \
    static void floats_##T##_##N(void) { \
        OPERANDS(T, N, (i32)(next() % 2000 - 1000) / 8.0 + 0.5 * (i % 2) + 0.0625) \
        COMMON(T, N) \
        SHOW(a + b); SHOW(a - b); SHOW(a * b); SHOW(a / b); SHOW(-a); SHOW(__builtin_elementwise_abs(a)); \
        SHOW(__builtin_elementwise_floor(a)); SHOW(__builtin_elementwise_ceil(a)); SHOW(__builtin_elementwise_trunc(a)); \
        SHOW(__builtin_elementwise_fma(a, b, a)); SHOW(__builtin_elementwise_sqrt(a * a + 1)); \
        SHOW(TO(i16, N, a)); SHOW(TO(i32, N, a)); SHOW(TO(u32, N, a * a)); SHOW(TO(i64, N, a)); \
    }
#define ALL(I, F) \
    I(i8, u8, 2) I(u8, u8, 8) I(i8, u8, 16) I(u8, u8, 32) I(i16, u16, 4) I(u16, u16, 8) I(i16, u16, 16) I(u32, u32, 2) \
    I(i32, u32, 4) I(u32, u32, 16) I(i64, u64, 2) I(u64, u64, 4) F(f32, 2) F(f32, 4) F(f32, 8) F(f64, 2) F(f64, 4)
ALL(INTEGERS, FLOATS)

static void shuffles(void) {
    OPERANDS(u8, 16, next())
    V(u16, 8) c = (V(u16, 8))a, d = (V(u16, 8))b;
    SHOW(__builtin_shufflevector(a, b, 15, 14, 13, 12, 11, 10, 9, 8, 7, 6, 5, 4, 3, 2, 1, 0));
    SHOW(__builtin_shufflevector(a, b, 0, 3, 6, 9, 12, 15, 18, 21, 24, 27, 30, 1, 1, 1, 31, 16));
    SHOW(__builtin_shufflevector(a, b, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20));
    SHOW(__builtin_shufflevector(a, b, 1, 5, 9, 13, 17, 21, 25, 29));
    SHOW(__builtin_shufflevector(c, d, 0, 9, 2, 11, 4, 13, 6, 15, 4, 12, 5, 13, 6, 14, 7, 15));
    SHOW(__builtin_shufflevector(c, d, 3, 3, 3, 3, 3, 3, 3, 3));
    SHOW((u64)__builtin_shufflevector(c, d, 7, 0, 8, 1));
    SHOW((unsigned __int128)c + 1);
}

#define COUNT 203
#define LOOP(name, To, From, ...) \
    __attribute__((noinline)) static void name(To *restrict to, const From *x, const From *y, int n) { \
        for (int i = 0; i < n; i++) { __VA_ARGS__; } \
    } \
    static void try_##name(void) { \
        static To to[4 * COUNT]; \
        static From x[4 * COUNT], y[4 * COUNT]; \
        for (int i = 0; i < 4 * COUNT; i++) x[i] = (From)(next() % 251), y[i] = (From)(i % 3 ? next() % 60000 : 7) / 3; \
        name(to, x, y, COUNT - (int)(next() % 2)); \
        show(#name, to, sizeof to); \
    }
#define LOOPS(X) \
    X(dot, i32, i16, *to += x[i] * y[i] / 4) \
    X(blend, u8, u8, to[i] = (u8)((x[i] * y[i] + to[i] * (255 - y[i])) >> 8)) \
    X(distance, u32, u8, *to += (u32)__builtin_abs(x[i] - y[i])) \
    X(count, i64, u8, *to += x[i] == 7 || y[i] > 60) \
    X(any, i32, u32, *to = x[i] == y[i] ? 1 : *to) \
    X(backwards, u16, u16, to[n - 1 - i] = x[i] ^ y[i]) \
    X(grey, u8, u8, to[i] = (u8)((x[3 * i] + 2 * x[3 * i + 1] + x[3 * i + 2] + y[i]) / 4)) \
    X(pixels, u8, u8, to[4 * i] = x[i], to[4 * i + 1] = y[i], to[4 * i + 2] = x[i] ^ y[i], to[4 * i + 3] = 255) \
    X(complex, f32, f32, to[2 * i] = x[2 * i] * y[2 * i] - x[2 * i + 1], to[2 * i + 1] = x[2 * i] * y[2 * i + 1]) \
    X(clamp, f64, f32, to[i] = x[i] < y[i] ? x[i] : y[i] * 0.5) \
    X(rotate, u32, u32, to[i] = (x[i] << 7 | x[i] >> 25) + (u32)i + (u32)__builtin_popcount(y[i])) \
    X(halves, u64, u32, to[i] = (u64)x[i] * y[i] + (u64)i) \
    X(pointers, const void *, u32, to[i] = (const u32 *)0x1000 + i + (x[i] & y[i]))
LOOPS(LOOP)

#ifdef __x86_64__
#define __MM_MALLOC_H
#include <emmintrin.h>
static void intrinsics(void) {
    __m128i a = _mm_set_epi64x((i64)next(), (i64)next()), b = _mm_set_epi64x((i64)next(), (i64)next());
    __m128 x = _mm_cvtepi32_ps(a), y = _mm_cvtepi32_ps(b);
    SHOW(_mm_movemask_epi8(_mm_cmpgt_epi8(a, b))); SHOW(_mm_movemask_ps(x)); SHOW(_mm_madd_epi16(a, b));
    SHOW(_mm_packs_epi32(a, b)); SHOW(_mm_packus_epi16(a, b)); SHOW(_mm_avg_epu8(a, b)); SHOW(_mm_sad_epu8(a, b));
    SHOW(_mm_mulhi_epi16(a, b)); SHOW(_mm_mulhi_epu16(a, b)); SHOW(_mm_mul_epu32(a, b)); SHOW(_mm_srli_si128(a, 3));
    SHOW(_mm_slli_epi16(a, 3)); SHOW(_mm_srai_epi32(a, (int)(next() % 2) + 40)); SHOW(_mm_srl_epi64(a, b));
    SHOW(_mm_sra_epi16(a, _mm_cvtsi32_si128(9))); SHOW(_mm_min_ps(x, y)); SHOW(_mm_max_ps(x, y));
    SHOW(_mm_cvtpd_ps(_mm_cvtps_pd(x)));
    _mm_pause();
    _mm_mfence();
}
#else
// So that the header needs no C library.
#pragma clang diagnostic ignored "-Wbuiltin-macro-redefined"
#undef __STDC_HOSTED__
#define __STDC_HOSTED__ 0
#include <arm_neon.h>
static void intrinsics(void) {
    uint8x16_t a = (uint8x16_t)(uint64x2_t){next(), next()}, b = (uint8x16_t)(uint64x2_t){next(), next()};
    int16x8_t x = (int16x8_t)a, y = (int16x8_t)b;
    SHOW(vmaxvq_u8(a)); SHOW(vminvq_s16(x)); SHOW(vaddv_u8(vget_low_u8(a))); SHOW(vpmaxq_u8(a, b)); SHOW(vpaddq_s16(x, y));
    SHOW(vpmin_u8(vget_low_u8(a), vget_high_u8(b))); SHOW(vqaddq_s16(x, y)); SHOW(vqsubq_u8(a, b)); SHOW(vrhaddq_u8(a, b));
    SHOW(vabdq_u8(a, b)); SHOW(vabdq_s16(x, y)); SHOW(vabsq_s16(x)); SHOW(vpaddlq_u8(a)); SHOW(vqrdmulhq_s16(x, y));
    SHOW(vmull_s16(vget_low_s16(x), vget_high_s16(y))); SHOW(vqmovn_s16(x)); SHOW(vqmovun_s16(y)); SHOW(vcntq_u8(a));
    SHOW(vqtbl1q_u8(a, vshrq_n_u8(b, 3))); SHOW(vshrn_n_u16((uint16x8_t)a, 4)); SHOW(vminq_s16(x, y));
}
#endif

#define CALL_INTEGERS(T, U, N) integers_##T##_##N();
#define CALL_FLOATS(T, N) floats_##T##_##N();
#define CALL_LOOP(name, ...) try_##name();

int main(void) {
    for (int round = 0; round < 3; round++) {
        ALL(CALL_INTEGERS, CALL_FLOATS)
        LOOPS(CALL_LOOP)
        shuffles();
        intrinsics();
    }
}
