#include <setjmp.h>
#include <signal.h>
#include <sys/mman.h>
#include <ucontext.h>
#include <unistd.h>

#include "check.h"

void slot_4064(void), slot_4096(void), slot_4400(void), slot_8176(void), slot_8192(void), slot_12000(void),
    slot_16400(void), slot_40000(void), dynamic(i64);

enum { ROOM = 1 << 16 };

static sigjmp_buf stopped;
static void stop(int signal) { siglongjmp(stopped, signal); }

/* Calls a function that has only the bytes from `end` to `end + left` for its stack. */
static int is_stopped(void (*function)(void), int argument, char *end, int left) {
  static ucontext_t inside, outside;
  getcontext(&inside);
  inside.uc_stack = (stack_t){.ss_sp = end, .ss_size = left}, inside.uc_link = &outside;
  makecontext(&inside, function, 1, argument);
  if (sigsetjmp(stopped, 1)) return 1;
  swapcontext(&outside, &inside);
  return 0;
}

int main(void) {
  static const struct { void (*function)(void); int bytes; } frames[] = {
      {slot_4064, 4064}, {slot_4096, 4096},   {slot_4400, 4400},   {slot_8176, 8176},
      {slot_8192, 8192}, {slot_12000, 12000}, {slot_16400, 16400}, {slot_40000, 40000}};
  static char spare[1 << 16];
  long page = sysconf(_SC_PAGESIZE);
  char *memory = mmap(0, 2 * ROOM + page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  char *end = memory + ROOM + page;
  mprotect(memory + ROOM, page, PROT_NONE);
  sigaltstack(&(stack_t){.ss_sp = spare, .ss_size = sizeof spare}, 0);
  sigaction(SIGSEGV, &(struct sigaction){.sa_handler = stop, .sa_flags = SA_ONSTACK}, 0);
  for (size_t at = 0; at < sizeof frames / sizeof *frames; at++) {
    int bytes = frames[at].bytes;
    for (int left = 64; left < bytes; left += left < 512 ? 16 : 496) {
      CHECK(is_stopped(frames[at].function, 0, end, left), 1);
      CHECK(is_stopped((void (*)(void))dynamic, bytes, end, left), 1);
    }
    CHECK(is_stopped(frames[at].function, 0, end, bytes + 256), 0);
    CHECK(is_stopped((void (*)(void))dynamic, bytes, end, bytes + 256), 0);
  }
  for (int at = 0; at < ROOM; at++) CHECK(memory[at], 0);
  return failures != 0;
}
