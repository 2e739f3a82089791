/* A collector that needs only the header for stack maps. It runs at every safepoint, and adds 100 to each box. */
#include "check.h"
#include "machlift_stack_maps.h"

struct state {
  struct machlift_link link;
  uintptr_t handler, heap_limit;
};

const struct machlift_stack_maps *own_maps(void);
i64 start(struct state *, i64);

static const struct machlift_safepoint *slots[16];
static struct machlift_index safepoints = {slots, 16, 0};
static i64 heap[64], copies[64], reserved;

static void move(intptr_t *root, void *context) {
  i64 **next = context;
  **next = *(i64 *)*root + 100;
  *root = (intptr_t)(*next)++;
}

void own_collector(struct state *state) {
  static i64 *next = copies;
  reserved += machlift_safepoint_of(&safepoints, state->link.run->top)->reserved_bytes;
  CHECK(machlift_visit_roots(&safepoints, &state->link, move, &next), 1);
}

int main(void) {
  struct state state = {.link.allocation_pointer = (char *)(heap + 64), .heap_limit = UINTPTR_MAX};
  CHECK(machlift_index_add(&safepoints, own_maps()), 1);
  CHECK(start(&state, 3), 3 + 2 + 1 + 100 * (1 + 2 + 3 + 4));
  CHECK(reserved, 4 * 24);
  CHECK(heap[64 - 3 + 2], 3);
  CHECK((char *)(heap + 64) - state.link.allocation_pointer, 4 * 24);
  return failures != 0;
}
