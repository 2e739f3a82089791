/* What the `run` lines of tests can use. */
#include <float.h>
#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

typedef int8_t i8;
typedef int16_t i16;
typedef int32_t i32;
typedef int64_t i64;
typedef uint8_t u8;
typedef uint16_t u16;
typedef uint32_t u32;
typedef uint64_t u64;

#define MAYBE_UNUSED static __attribute__((unused))

MAYBE_UNUSED int failures;

MAYBE_UNUSED const i64 i64s[] = {0, 1, -1, 2, -2, 3, 7, -7, 31, 32, 33, 63, 64, 65, 255, 4095, -4096, 4097, 0x8000, 0xffff,
    INT32_MAX, INT32_MIN, 0xffffffff, 0x100000000, 0x0123456789abcdef, -0x0fedcba987654321, INT64_MAX - 2, INT64_MAX, INT64_MIN};
MAYBE_UNUSED const i32 i32s[] = {0, 1, -1, 2, -2, 3, 7, -7, 31, 32, 33, 128, 255, 4095, -4096, 4097, 0x8000, 0xffff, 0x12345678,
    -0x789abcde, INT32_MAX - 2, INT32_MAX, INT32_MIN};
MAYBE_UNUSED const double f64s[] = {0.0, -0.0, 1, -1, 0.5, 1.5, -2.5, 0.1, 1 + 0x1p-27, -1 - 0x1p-26, 0x1p31, -0x1p31 - 1, 0x1p32, 0x1p63,
    -0x1p63, 0x1p64, DBL_MAX, DBL_TRUE_MIN, INFINITY, -INFINITY, NAN};
MAYBE_UNUSED const float f32s[] = {0.0f, -0.0f, 1, -1, 0.5f, 1.5f, -2.5f, 0.1f, 0x1p31f, 0x1p32f, 0x1p63f, FLT_MAX, FLT_TRUE_MIN,
    INFINITY, -INFINITY, NAN};

#ifdef __aarch64__
#define IS_ARM64 1
#else
#define IS_ARM64 0
#endif

/* What a product that is marked `contract` and a sum give on this target. */
#define CONTRACTED(a, b, c) (FUSES ? fma(a, b, c) : (a) * (b) + (c))

#define EACH(name, values) \
  for (size_t name##_at = 0; name##_at < sizeof values / sizeof *values; name##_at++) \
    for (__typeof__(+*values) name = values[name##_at], *name##_once = &name; name##_once; name##_once = 0)

MAYBE_UNUSED void check_integer(const char *what, i64 found, i64 expected) {
  if (found != expected && failures++ < 20) printf("%s: %#lx, expected %#lx\n", what, found, expected);
}

/* Zeros must agree in sign. Any NaN is as good as another. */
MAYBE_UNUSED void check_float(const char *what, double found, double expected) {
  int agree = isnan(expected) ? isnan(found) : !memcmp(&found, &expected, sizeof found);
  if (!agree && failures++ < 20) printf("%s: %a, expected %a\n", what, found, expected);
}

#define CHECK(found, expected) \
  _Generic((found), float: check_float, double: check_float, default: check_integer)(#found, found, (__typeof__(found))(expected))

/* Calls managed code of one argument. An exception that escapes comes back negated. */
i64 enter_managed(void *function, i64 argument);
#define MANAGED(function, argument) enter_managed((void *)function, argument)
