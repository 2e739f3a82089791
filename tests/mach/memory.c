#include <sys/mman.h>

#include "check.h"

i64 outside[2];
extern const struct __attribute__((packed)) { i32 a, b; float c; double d; void *e; } aligned;
i64 symbol_offset(void), load_symbol(void), unaligned_symbol(void), indexed(void *, i64), unsigned_index(u64, i32);
i64 wrapped_index(void *, i32), summed_offsets(u64), aliased(void *, void *), compared_twice(void *);
i64 atomics(void *, void *), after_acquire(void *, void *);
void *outside_plus_eight(void), *pointer(i64), store_symbol(i64), store_halves(void *, i32), load_each(void *, void *);
void swap_pair(void *), copy_floats(void *, void *), store_words(void *, i32);
float signed_index(void *, i32);
double sign_from(double, void *);

static void symbols(void) {
  CHECK(symbol_offset(), 3);
  CHECK(load_symbol(), 0);
  store_symbol(-9);
  CHECK(load_symbol(), -9);
  CHECK(unaligned_symbol(), 0x1122334455667788);
  CHECK((i64)outside_plus_eight(), (i64)&outside[1]);
  CHECK(*(u8 *)pointer(0), 3);
  CHECK((i64)pointer(1), (i64)&outside[1]);
  CHECK((i64)&aligned % 64, 0);
  CHECK(aligned.a + aligned.b + aligned.c + aligned.d, 2.25);
  CHECK((i64)aligned.e, (i64)&aligned + 4);
}

static void offsets(void) {
  static u8 found[9000], expected[9000];
  static const int at[] = {255, 257, 8190, 8192, -256, -259};
  EACH(offset, at) memcpy(expected + 300 + offset, &(u16){0xa1b2}, 2);
  store_halves(found + 300, 0x7777a1b2);
  CHECK(memcmp(found, expected, sizeof found), 0);

  i64 word = 0x11223344f5e6d7c8, each[8], wanted[] = {(u8)word, (i8)word, (u16)word, (i16)word, (u32)word, (i32)word, (u32)(i8)word, (u32)(i16)word};
  load_each(&word, each);
  CHECK(memcmp(each, wanted, sizeof each), 0);
}

static void indices(void) {
  i64 words[] = {5, 6, 7};
  float floats[] = {1.5f, 2.5f};
  CHECK(indexed(words + 1, -1), 5);
  CHECK(unsigned_index((u64)words - 0xffffffff, -1), 5);
  CHECK(signed_index(floats + 1, -1), 1.5f);
  CHECK(wrapped_index(words, 0x20000002), 7);
  CHECK(summed_offsets((u64)words - 0xfffffffe), 5);
}

static void order(void) {
  i64 words[] = {1, 2};
  swap_pair(words);
  CHECK(words[0] * 10 + words[1], 21);
  CHECK(aliased(words, words + 1), 104);
  CHECK(aliased(words, words), 202);
  CHECK(compared_twice(words), 20);
  CHECK(atomics(words, words), 200);
  CHECK(after_acquire(words, words), 0);
  double from[] = {0.5, 4}, to[2];
  copy_floats(to, from);
  CHECK(to[0] - to[1], -3.5);
  i32 halves[] = {1, 2, 3};
  store_words(halves + 2, 9);
  CHECK(halves[0] * 100 + halves[1] * 10 + halves[2], 93);
}

static void page_end(void) {
  enum { PAGE = 1 << 16 };
  char *pages = mmap(0, 2 * PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  CHECK(mprotect(pages + PAGE, PAGE, PROT_NONE), 0);
  memcpy(pages + PAGE - 8, &(double){-1}, 8);
  CHECK(sign_from(3, pages + PAGE - 8), -3);
}

int main(void) {
  symbols(), offsets(), indices(), order(), page_end();
  return failures != 0;
}
