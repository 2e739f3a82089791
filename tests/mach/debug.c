#include "check.h"

i64 walk(i64 n, double x, int shade);

i64 c_leaf(const i64 *point, i64 amount) { return *point + amount; }

int main(void) {
  CHECK(walk(6, 2.5, 1), 112 + 115 + 42);
  CHECK(walk(-3, 0, 0), 6);
  return failures != 0;
}
