#include <stdarg.h>
#include <sys/mman.h>

#include "check.h"

struct twelve { i32 a[3]; };
struct two_longs { i64 a, b; };
struct three_longs { i64 a; struct two_longs rest; };
struct two_doubles { double a, b; };
struct four_doubles { struct two_doubles halves[2]; };
struct seven { u8 a[7]; };

i32 narrow(i32);
i16 extends(i32 dirty, i32 dirty_too);
double last_of_four(struct four_doubles), sum_pairs(int, va_list);
double exhausted(double, double, double, double, double, double, double, struct two_doubles, double);
struct three_longs late_copy(i64, i64, i64, i64, i64, i64, i64, i64, struct three_longs), countdown(i64, struct two_longs);
i64 even_pair(i64, __int128), seven(const void *);
void store_twelve(void *, const void *), print_twice(const char *, ...);

u8 c_narrow(i64 a, i64 b, i64 c, i64 d, i64 e, i64 f, i64 g, i64 h, i8 i, i16 j, i32 k) {
  CHECK(a + b + c + d + e + f + g + h + i + j + k, -1 + 0x1ff + 0x7001ff);
  return 200;
}

i64 c_seven(struct seven s) { return s.a[0] * 100 + s.a[4] * 10 + s.a[6]; }

void c_spoils_its_copy(struct three_longs s) { *(volatile i64 *)&s.a = -1; }

static double pairs(int count, ...) {
  va_list list;
  va_start(list, count);
  double sum = sum_pairs(count, list);
  va_end(list);
  return sum;
}

int main(void) {
  CHECK(narrow(0x7001ff), 200);
  CHECK(extends(0x12ff, -0x10000 + 5), 2);
  CHECK(last_of_four((struct four_doubles){{{1, 2}, {3, 4}}}), 4);
  struct three_longs back = late_copy(0, 0, 0, 0, 0, 0, 0, 0, (struct three_longs){1, {2, 3}});
  CHECK(back.a * 100 + back.rest.a * 10 + back.rest.b, 123);
  CHECK(exhausted(0, 0, 0, 0, 0, 0, 0, (struct two_doubles){1, 20}, 3), 17);
  CHECK(even_pair(1, (__int128)77 << 64), 77);
  i32 to[] = {0, 0, 0, 9};
  store_twelve(to, (i32[]){1, 2, 3, 4});
  CHECK(to[2] * 10 + to[3], 39);
  CHECK(countdown(4, (struct two_longs){0, 5}).rest.a, 10);

  enum { PAGE = 1 << 16 };
  char *pages = mmap(0, 2 * PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  mprotect(pages + PAGE, PAGE, PROT_NONE);
  CHECK(seven(memcpy(pages + PAGE - 7, "\1\2\3\4\5\6\7", 7)), 157);

  print_twice("%d %d %d %d %d %d %d %d %d %d %g %g %g %g %g %g %g %g %g %g\n", 1, 2, 3, 4, 5, 6, 7, 8, 9, 10,
              0.5, 1.5, 2.5, 3.5, 4.5, 5.5, 6.5, 7.5, 8.5, 9.5);
  CHECK(pairs(10, 1, 1., 2, 1., 3, 1., 4, 1., 5, 1., 6, 1., 7, 1., 8, 1., 9, 1., -10, .5), 40);
  return failures != 0;
}
