/* A runtime for tests of managed code. At every safepoint it moves every block, and spoils the old copy.

   A block's header counts its fields. A field that points into the heap is followed. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { SPACES = 7, WORDS = 1 << 16, MOVED = -1 };

struct descriptor {
  uintptr_t return_address;
  uint16_t size_and_flags, root_count, roots[];
};

extern const struct { uint64_t count; struct descriptor first; } test_frames;

/* The limit is so high that every allocation and poll collects. */
int64_t test_state[7] = {-1, 1};

static int64_t spaces[SPACES][WORDS], *from = spaces[0], *to, *copied, *copied_before;
static unsigned collections;

static const uint8_t *blocks_of(const struct descriptor *d) { return (const uint8_t *)&d->roots[d->root_count]; }

static const struct descriptor *find(uintptr_t return_address) {
  const struct descriptor *d = &test_frames.first;
  for (uint64_t left = test_frames.count; left; left--) {
    if (d->return_address == return_address) return d;
    uintptr_t end = (uintptr_t)blocks_of(d), links = 1;
    if (d->size_and_flags & 2) links = *blocks_of(d), end += 1 + links;
    if (d->size_and_flags & 1) end = ((end + 3) & -4) + 4 * links;
    d = (const struct descriptor *)((end + 7) & -8);
  }
  return NULL;
}

static void move(int64_t *root) {
  int64_t *block = (int64_t *)*root;
  if (block > to && block <= to + WORDS) fputs("a root is listed twice\n", stderr), abort();
  if (*root & 7 || block <= from || block > from + WORDS) return;
  if (block[-1] != MOVED) {
    memcpy(copied, block - 1, 8 * (1 + block[-1]));
    block[0] = (int64_t)(copied + 1);
    copied += 1 + block[-1];
    block[-1] = MOVED;
  }
  *root = block[0];
}

/* Returns the new allocation pointer, lowered by what the safepoint reserves. */
int64_t *test_move_all(int64_t *registers, char *stack, int64_t *heap) {
  const struct descriptor *first = find(((uintptr_t *)stack)[-1]);
  if (!first) fputs("a safepoint has no descriptor\n", stderr), abort();
  copied = to = spaces[++collections % SPACES];
  for (const struct descriptor *d = first; d; stack += d->size_and_flags & -4, d = find(((uintptr_t *)stack)[-1]))
    for (int i = 0; i < d->root_count; i++) move(d->roots[i] & 1 ? registers + d->roots[i] / 2 : (int64_t *)(stack + d->roots[i]));
  move(&test_state[1]);
  for (int64_t *header = to; header < copied; header += 1 + *header)
    for (int64_t field = 1; field <= *header; field++) move(header + field);
  memset(heap, 0x5a, 8 * (from + WORDS - heap));
  if (copied_before) memset(from, 0x5a, 8 * (copied_before - from));
  from = to, copied_before = copied, heap = to + WORDS;
  if (first->size_and_flags & 2)
    for (int i = 1; i <= *blocks_of(first); i++) heap -= 2 + blocks_of(first)[i];
  return heap;
}

/* The words that survived the last collection. */
int64_t test_survivors(void) { return copied - to; }

int64_t *test_heap(void) { return from + WORDS; }

#ifdef __aarch64__
#include "runtime_arm64.h"
#else
#include "runtime_x86_64.h"
#endif
