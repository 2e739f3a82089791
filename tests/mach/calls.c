#include <stdlib.h>

#include "check.h"

#define MANY i64, i64, i64, i64, i64, i64, i64, i64, i32, double, double, double, double, double, double, double, double, float, i64, double
double many(MANY), many_tail(MANY), several_results(void);
i64 pressure(const i64 *, i64 (*)(i64)), alignment(i64), indirect(i64 (*)(i64), i64), early_exit(i64), returns_to(void);
ldiv_t divide(i64, i64);
void variadic(void);

double c_many(i64 a, i64 b, i64 c, i64 d, i64 e, i64 f, i64 g, i64 h, i32 i, double p, double q, double r, double s, double t,
              double u, double v, double w, float x, i64 j, double y) {
  double all[] = {a, b, c, d, e, f, g, h, i, p, q, r, s, t, u, v, w, x, j, y}, sum = 0;
  EACH(one, all) sum = 3 * sum + one;
  return sum;
}

/* Overwrites all that a callee may, which on arm64 includes the high halves of v8 to v15. */
#ifdef __aarch64__
__asm__(".text\n.globl c_spoil\nc_spoil:\n"
        ".irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17\n mov x\\n, -1\n.endr\n"
        ".irp n, 0,1,2,3,4,5,6,7,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31\n dup v\\n\\().2d, x0\n.endr\n"
        ".irp n, 8,9,10,11,12,13,14,15\n mov v\\n\\().d[1], x0\n.endr\n"
        " cmp x0, 0\n ret\n");
#else
__asm__(".text\n.globl c_spoil\nc_spoil:\n"
        ".irp name, rax,rcx,rdx,rsi,rdi,r8,r9,r10,r11\n or $-1, %\\name\n.endr\n"
        ".irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15\n pcmpeqd %xmm\\n, %xmm\\n\n.endr\n ret\n");
#endif

i64 c_check_alignment(void) { return (i64)__builtin_frame_address(0) % 16; }

static i64 triple(i64 x) { return 3 * x; }

/* At -O1 the loop's own values stay in preserved registers. */
static void preserved(void) {
  i64 v[] = {2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13}, a = 1, b = 2, c = 3, d = 4;
  double x = 1, y = 2;
  for (volatile int round = 0; round < 3; round++) {
    CHECK(pressure(v, triple), 3 * (((((((2 * 3 + 4 + 2) * 3 + 4) * 5 + 6) * 7 + 8) * 9 + 10) * 11 + 12) * 13));
    a += b, b += c, c += d, d += a, x *= y, y += x;
  }
  CHECK(a + b + c + d + x + y, 20 + 26 + 29 + 35 + 96 + 108);
}

int main(void) {
  variadic();
  CHECK(many(1, 2, 3, 4, 5, 6, 7, 8, -9, 10, 11, 12, 13, 14, 15, 16, 17, 18.5f, 19, 20),
        c_many(2, 1, 19, 4, 8, 7, 6, 5, -9, 11, 12, 10, 20, 14, 15, 17, 16, 18.5f, 3, 13) -
            c_many(1, 2, 3, 4, 5, 6, 7, 8, -9, 10, 11, 12, 13, 14, 15, 16, 17, 18.5f, 19, 20));
  CHECK(many_tail(1, 2, 3, 4, 5, 6, 7, 8, -9, 10, 11, 12, 13, 14, 15, 16, 17, 18.5f, 19, 20),
        c_many(19, 2, 3, 4, 5, 6, 7, 8, -9, 20, 11, 12, 13, 14, 15, 16, 17, 18.5f, 1, 10));
  preserved();
  CHECK(alignment(0), 0);
  CHECK(indirect(triple, 5), 45);
  CHECK(divide(17, 5).quot * 10 + divide(17, 5).rem, 32);
  CHECK(several_results(), 6.5);
  CHECK(early_exit(0) + early_exit(8), 8);
  CHECK((u64)returns_to() - (u64)main < 4096, 1);
  return failures != 0;
}
