#include <stdarg.h>
#include <sys/mman.h>
#include <ucontext.h>

#include "check.h"
#include "machlift_stack_maps.h"

enum { STACK = 1 << 20, GUARD = 1 << 16 };

static struct {
  struct machlift_link link;
  uintptr_t handler;
} state;

void none(void), barely(void), few(void), many(void);
i64 start(void *, void (*)(void), i64);

i64 ten(i64 a, i64 b, i64 c, i64 d, i64 e, i64 f, i64 g, i64 h, i64 i, i64 j) {
  return a + b + c + d + e + f + 100 * g + 1000 * h + 10000 * i + 100000 * j;
}

i64 sum_of(i64 count, ...) {
  va_list list;
  va_start(list, count);
  i64 sum = 0;
  while (count--) sum += va_arg(list, i64);
  va_end(list);
  return sum;
}

static i64 result;

static void at_the_top(void) { result = start(&state, few, 0), CHECK(start(&state, none, 0), 5); }

int main(void) {
  CHECK(start(&state, many, 7), 120 * 7);
  CHECK(start(&state, barely, 0), 615 + 8028);

  char *stack = mmap(0, STACK + GUARD, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  CHECK(mprotect(stack + STACK, GUARD, PROT_NONE), 0);
  static ucontext_t outer, inner;
  CHECK(getcontext(&inner), 0);
  inner.uc_stack = (stack_t){.ss_sp = stack, .ss_size = STACK};
  inner.uc_link = &outer;
  makecontext(&inner, at_the_top, 0);
  CHECK(swapcontext(&outer, &inner), 0);
  CHECK(result, 21 + 700 + 8000 + 90000 + 1000000);
  return failures != 0;
}
