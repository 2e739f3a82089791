/* A runtime for tests of managed code. At every safepoint it moves every block, and spoils the old copy.

   A block's header counts its fields. A field that points into the heap is followed. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { SPACES = 7, WORDS = 1 << 16, REGISTERS = 23, MOVED = -1 };

struct descriptor {
  uintptr_t return_address;
  uint16_t size_and_flags, root_count, roots[];
};

extern const struct { uint64_t count; struct descriptor first; } test_frames;

/* The limit is so high that every allocation and poll collects. */
int64_t test_state[6] = {-1, 1};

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

#define PAIRS(op, base) \
  op " x0, x1, [" base "]\n" op " x2, x3, [" base ", 16]\n" op " x4, x5, [" base ", 32]\n" op " x6, x7, [" base ", 48]\n" \
  op " x8, x9, [" base ", 64]\n" op " x10, x11, [" base ", 80]\n" op " x12, x13, [" base ", 96]\n" op " x14, x15, [" base ", 112]\n" \
  op " x19, x20, [" base ", 128]\n" op " x21, x22, [" base ", 144]\n" op " x23, x24, [" base ", 160]\n" op " x25, xzr, [" base ", 176]\n" \
  ".irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30\n" \
  op " d\\n, d31, [" base ", 192 + 8 * \\n]\n.endr\n"

#define COLLECT \
  "  stp x29, x30, [sp, -16]!\n  sub sp, sp, 448\n" PAIRS("stp", "sp") \
  "  mov x0, sp\n  add x1, sp, 464\n  mov x2, x27\n  bl test_move_all\n  mov x27, x0\n" PAIRS("ldp", "sp") \
  "  add sp, sp, 448\n  ldp x29, x30, [sp], 16\n"

__asm__(
    ".text\n.globl enter_managed, test_collect, test_alloc, test_c_call, test_bound_error\n"
    "enter_managed:\n"
    "  stp x29, x30, [sp, -16]!\n  stp x27, x28, [sp, -16]!\n  stp x26, xzr, [sp, -16]!\n  sub sp, sp, 448\n" PAIRS("stp", "sp")
    "  bl test_heap\n  mov x27, x0\n  ldp x9, x0, [sp]\n"
    "  adrp x28, :got:test_state\n  ldr x28, [x28, :got_lo12:test_state]\n"
    "  adr x16, 1f\n  stp xzr, x16, [sp, -16]!\n  mov x26, sp\n"
    "  blr x9\n  add sp, sp, 16\n  b 2f\n"
    "1: neg x0, x0\n"
    "2: str x0, [sp]\n" PAIRS("ldp", "sp")
    "  add sp, sp, 448\n  ldp x26, xzr, [sp], 16\n  ldp x27, x28, [sp], 16\n  ldp x29, x30, [sp], 16\n  ret\n"

    /* Like a linker's stub, it spoils x16, x17 and the flags. */
    "test_collect:\n" COLLECT "  mov x16, -1\n  adds x17, x16, x16\n  ret\n"

    "test_alloc:\n" COLLECT "  sub x27, x27, x0\n  add x0, x27, 8\n  ret\n"

    "test_c_call:\n"
    "  stp x29, x30, [sp, -16]!\n  blr x8\n"
    "  .irp n, 1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,19,20,21,22,23,24,25\n  mov x\\n, -1\n.endr\n"
    "  ldp x29, x30, [sp], 16\n  b test_collect\n"

    /* Raises 99. */
    "test_bound_error:\n"
    "  mov x0, 99\n  mov sp, x26\n  ldp x26, x16, [sp], 16\n  br x16\n");
