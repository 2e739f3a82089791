/* What an imported WebAssembly command is linked with: its memory, its traps, and a little of WASI. */
#include <signal.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

enum { PAGE = 1 << 16, TRAPPED = 134 };
enum { SUCCESS = 0, BAD_FILE = 8, IO_ERROR = 29, CANNOT_SEEK = 70 };

void wasm_start(void);

static uint64_t max_pages;

static _Noreturn void stop(const char *message) {
  _exit(write(2, message, strlen(message)) < 0 ? 1 : TRAPPED);
}

static void trapped(int signal) {
  (void)signal;
  stop("trap\n");
}

static uint32_t *page_count(uint8_t *memory) { return (uint32_t *)memory - 1; }

int32_t wasm_grow(uint8_t *memory, uint32_t more) {
  uint64_t pages = *page_count(memory);
  if (pages + more > max_pages || mprotect(memory + pages * PAGE, (size_t)more * PAGE, PROT_READ | PROT_WRITE)) return -1;
  *page_count(memory) += more;
  return pages;
}

/* An address and an offset have 32 bits each, so no access reaches beyond what is reserved here. */
uint8_t *wasm_memory(uint64_t pages, uint64_t most) {
  uint8_t *start = mmap(NULL, (2ull << 32) + 2 * PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  max_pages = most;
  if (start == MAP_FAILED || mprotect(start, PAGE, PROT_READ | PROT_WRITE) || wasm_grow(start + PAGE, pages) < 0)
    stop("out of memory\n");
  return start + PAGE;
}

static uint32_t get(uint8_t *at) {
  uint32_t word;
  memcpy(&word, at, sizeof word);
  return word;
}

static int32_t put(uint8_t *at, uint64_t value, size_t bytes) {
  memcpy(at, &value, bytes);
  return SUCCESS;
}

int32_t wasi_fd_write(uint8_t *memory, uint32_t fd, uint32_t pieces, uint32_t count, uint32_t written) {
  if (fd != 1 && fd != 2) return BAD_FILE;
  uint32_t total = 0;
  for (uint8_t *piece = memory + pieces; count > 0; count--, piece += 8) {
    ssize_t done = write(fd, memory + get(piece), get(piece + 4));
    if (done < 0) return IO_ERROR;
    total += done;
    if (done < get(piece + 4)) break;
  }
  return put(memory + written, total, 4);
}

/* The input, the arguments and the environment are empty, and there are no other files. */
#pragma GCC diagnostic ignored "-Wunused-parameter"

int32_t wasi_fd_read(uint8_t *memory, uint32_t fd, uint32_t pieces, uint32_t count, uint32_t done) {
  return fd == 0 ? put(memory + done, 0, 4) : BAD_FILE;
}

int32_t wasi_args_sizes_get(uint8_t *memory, uint32_t count, uint32_t bytes) {
  return put(memory + count, 0, 4) | put(memory + bytes, 0, 4);
}

int32_t wasi_environ_sizes_get(uint8_t *memory, uint32_t count, uint32_t bytes) {
  return wasi_args_sizes_get(memory, count, bytes);
}

int32_t wasi_fd_fdstat_get(uint8_t *memory, uint32_t fd, uint32_t status) {
  memset(memory + status, 0, 24);
  return fd <= 2 ? SUCCESS : BAD_FILE;
}

int32_t wasi_clock_time_get(uint8_t *memory, uint32_t clock, uint64_t precision, uint32_t result) {
  struct timespec now;
  if (clock_gettime(clock == 0 ? CLOCK_REALTIME : CLOCK_MONOTONIC, &now)) return IO_ERROR;
  return put(memory + result, now.tv_sec * 1000000000ull + now.tv_nsec, 8);
}

int32_t wasi_args_get(uint8_t *memory, uint32_t list, uint32_t text) { return SUCCESS; }
int32_t wasi_environ_get(uint8_t *memory, uint32_t list, uint32_t text) { return SUCCESS; }
int32_t wasi_fd_close(uint8_t *memory, uint32_t fd) { return fd <= 2 ? SUCCESS : BAD_FILE; }
int32_t wasi_fd_prestat_get(uint8_t *memory, uint32_t fd, uint32_t status) { return BAD_FILE; }
int32_t wasi_fd_prestat_dir_name(uint8_t *memory, uint32_t fd, uint32_t name, uint32_t size) { return BAD_FILE; }
int32_t wasi_fd_seek(uint8_t *memory, uint32_t fd, int64_t by, uint32_t from, uint32_t place) { return CANNOT_SEEK; }
void wasi_proc_exit(uint8_t *memory, uint32_t status) { exit(status); }

int main(void) {
  /* A stack that has overflowed has no room for the handler. */
  static char spare[1 << 16];
  sigaltstack(&(stack_t){.ss_sp = spare, .ss_size = sizeof spare}, NULL);
  static const int signals[] = {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGTRAP};
  for (size_t i = 0; i < sizeof signals / sizeof *signals; i++)
    sigaction(signals[i], &(struct sigaction){.sa_handler = trapped, .sa_flags = SA_ONSTACK}, NULL);
  wasm_start();
}
