#include <setjmp.h>
#include <signal.h>
#include <sys/mman.h>
#include <ucontext.h>

#include "check.h"

i64 in_place(i64), over_aligned(void), far_slot(i64), dynamic(i64, i64, i64, i64, i64, i64, i64, i64, i64), reused(i64), twice(const i64 *);
typedef void Copy(void *, const void *);
Copy copy0, copy3, copy7, copy16, copy61, copy100;
void copy_any(void *, const void *, i64), huge_slot(void), huge_alloca(void);

void c_fill(void *to, i64 byte, i64 count) { memset(to, byte, count); }

i64 c_ten(i64 a, i64 b, i64 c, i64 d, i64 e, i64 f, i64 g, i64 h, i64 i, i64 j) { return a + b + c + d + e + f + g + h + i + j; }

static void copies(void) {
  static const struct { Copy *copy; int size; } cases[] = {{copy0, 0}, {copy3, 3}, {copy7, 7}, {copy16, 16}, {copy61, 61}, {copy100, 100}, {0, 33}};
  static const int shifts[] = {-120, -1, 0, 2, 120};
  for (size_t at = 0; at < sizeof cases / sizeof *cases; at++) EACH(shift, shifts) {
    u8 found[400], expected[400];
    for (int i = 0; i < 400; i++) found[i] = expected[i] = i;
    memmove(expected + 150 + shift, expected + 150, cases[at].size);
    if (cases[at].copy) cases[at].copy(found + 150 + shift, found + 150);
    else copy_any(found + 150 + shift, found + 150, cases[at].size);
    CHECK(memcmp(found, expected, sizeof found), 0);
  }
}

static sigjmp_buf stopped;
static void stop(int signal) { siglongjmp(stopped, signal); }

/* Runs a function on a small stack, with a guard and then plenty of writable memory below it. */
static int meets_guard(void (*function)(void)) {
  enum { GUARD = 1 << 16, BELOW = 1 << 22, STACK = 1 << 17 };
  static char spare[1 << 16];
  static ucontext_t inside, outside;
  char *memory = mmap(0, BELOW + GUARD + STACK, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  mprotect(memory + BELOW, GUARD, PROT_NONE);
  sigaltstack(&(stack_t){.ss_sp = spare, .ss_size = sizeof spare}, 0);
  sigaction(SIGSEGV, &(struct sigaction){.sa_handler = stop, .sa_flags = SA_ONSTACK}, 0);
  getcontext(&inside);
  inside.uc_stack = (stack_t){.ss_sp = memory + BELOW + GUARD, .ss_size = STACK}, inside.uc_link = &outside;
  makecontext(&inside, function, 0);
  if (sigsetjmp(stopped, 1)) return 1;
  swapcontext(&outside, &inside);
  return 0;
}

int main(void) {
  CHECK(in_place(0x1234), 0x12);
  CHECK(over_aligned(), 7);
  CHECK(far_slot(0x100010101), 1 + 0x101 + 0x10101 + 0x100010101);
  CHECK(dynamic(1, 2, 3, 4, 5, 6, 7, 8, 9), 55 + 7 + 1000);
  CHECK(dynamic(1, 2, 3, 4, 5, 6, 7, 8, 9000), 46 + 9000 + 7 + 1000);
  CHECK(reused(1000), 0);
  CHECK(twice((i64[]){1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12}), 400 + 78);
  copies();
  CHECK(meets_guard(huge_slot), 1);
  CHECK(meets_guard(huge_alloca), 1);
  return failures != 0;
}
