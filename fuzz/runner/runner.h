/* The program under test is a guest with registers of its own. It runs until it jumps to one of the exits, and the
   runner then does in C what a runtime would, on the saved registers. */
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef uint64_t word;

enum exit {
    RETURNED,
    UNCAUGHT,
    COLLECT,
    ALLOC16,
    ALLOC24,
    ALLOC32,
    RAISE,
    GROW_STACK,
    C_CALL,
    C_CALL_STACK_ARGUMENTS,
    C_RETURNED,
    /* What the generated `collect` calls. */
    COLLECTOR,
    /* The functions of the C library. */
    MEMMOVE,
    MEMSET,
    FMA,
    FMAF,
    SETJMP,
    LONGJMP,
    EXIT_COUNT
};

enum mode { MODE_C, ALWAYS_COLLECTING, SELDOM_COLLECTING };

struct request {
    word image_bytes, mode, has_frame_pointers, memory_bytes;
    word run, safepoints, anchor, memory;
    /* The generated entry from C, or zero. */
    word enter;
    /* The unwind table, if the program has landing pads and the runner loads it. */
    word frames;
};

/* The offsets are those of the generator's runtime description. */
struct state {
    word heap_limit, stack_base, c_stack, unused, handler, zero, local_storage, spare, extra_arguments[4];
    /* As `machlift_stack_maps.h` declares them. */
    struct { word outer, top, *registers; } *run;
    word allocation_pointer, is_raised, exception;
};

_Noreturn void fail(const char *message);
word junk(void);
word run_c(const struct request *request);
word run_managed(const struct request *request);
word exit_address(enum exit which);

/* What the descriptor of a thread-local symbol calls: on Linux, and on Apple's targets. */
extern const char thread_local_offset[], thread_local_address[];
