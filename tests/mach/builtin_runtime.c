#include "check.h"
#include "machlift_runtime.h"

const struct machlift_layout pair_layout = {.bytes = 24, .root_count = 1};
const struct machlift_layout array_layout = {.bytes = 16, .element_bytes = 8, .elements_are_roots = 1};

void pair(void), list(void), sum(void), through_array(void), prints(void), raises(void), outer(void), endless(void);
void scanned(void);

static i64 enter(void (*function)(void), i64 first, i64 second) {
  return machlift_enter(machlift_state(), function, first, second, 0, 0);
}

/* The number in the exception that waits, or 0. */
static i64 caught(void) {
  machlift_value exception;
  return machlift_catch(&exception) ? ((i64 *)exception)[1] : 0;
}

i64 c_middle(machlift_value passed, i64 how) {
  machlift_add_roots(&passed, 1);
  machlift_collect();
  i64 result = enter(sum, passed, 0);
  if (how > 0) enter(raises, result + 1, 0);
  if (how > 1) result = caught() + enter(sum, passed, 0);
  machlift_remove_roots(&passed);
  return result;
}

int main(void) {
  CHECK(enter(sum, enter(list, 100, 0), 0), 5050);
  CHECK(enter(outer, 0, 0), 5500 + 6);
  CHECK(enter(outer, 1, 0), -5600 + 6);
  CHECK(enter(outer, 2, 0), 11100 + 6);
  CHECK(enter(scanned, 0, 0), 1000 + 6);
  CHECK(enter(through_array, 1000, 999), 10);
  CHECK(caught(), 0);
  enter(prints, 0, 0);

  for (int fault = 0; fault < 3; fault++) machlift_set_exception(fault, enter(pair, 0, 10 + fault));
  CHECK(enter(through_array, 1 << 20, 0) + caught(), 10 + MACHLIFT_OUT_OF_MEMORY);
  CHECK(enter(endless, 0, 0) + caught(), 10 + MACHLIFT_STACK_OVERFLOW);
  CHECK(enter(through_array, 5, 5) + caught(), 10 + MACHLIFT_OUT_OF_BOUNDS);
  CHECK(machlift_collect(), 3 * 24);
  return failures != 0;
}
