#include <pthread.h>

#include "check.h"

/* The neighbours must stay as they were. */
#define TRY(op, T, S, U, result) \
  EACH(was, i64s) EACH(dirty, i64s) { \
    i64 op##_##T(void *, i64), found[3] = {-3, was, -5}, expected[3] = {-3, was, -5}; \
    __attribute__((unused)) S sa = was, sb = dirty; \
    __attribute__((unused)) U a = was, b = dirty; \
    memcpy(&expected[1], &(U){result}, sizeof(U)); \
    CHECK(op##_##T(found, dirty), (T)was); \
    CHECK(memcmp(found, expected, sizeof found), 0); \
  }

#define SIZES(op, result) \
  TRY(op, u8, i8, u8, result) TRY(op, i8, i8, u8, result) TRY(op, u16, i16, u16, result) TRY(op, i16, i16, u16, result) \
  TRY(op, u32, i32, u32, result) TRY(op, i32, i32, u32, result) TRY(op, i64, i64, u64, result)

i64 acquire(void *), fences(void *), shared;
i32 relaxed(void *);
void release(void *, i32), count(void *, i64);

static void *race(void *unused) {
  for (int i = 0; i < 200000; i++) count(&shared, 3);
  return unused;
}

int main(void) {
  SIZES(swap, b) SIZES(add, a + b) SIZES(sub, a - b) SIZES(and, a & b) SIZES(or, a | b) SIZES(xor, a ^ b)
  SIZES(min, sa < sb ? a : b) SIZES(max, sa > sb ? a : b) SIZES(umin, a < b ? a : b) SIZES(umax, a > b ? a : b)
  SIZES(cas, a == b ? (__typeof__(a))0x1234 : a)

  i64 word = 0;
  release(&word, 0x7ff80);
  CHECK(fences(&word), 2 * 0xff80);
  CHECK(acquire(&word), -128);
  CHECK(relaxed(&word), 42);

  pthread_t other;
  pthread_create(&other, 0, race, 0);
  race(0);
  pthread_join(other, 0);
  CHECK(shared, 1200000);
  return failures != 0;
}
