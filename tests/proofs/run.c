/* Runs pieces of the file `code` as the file `runs` says, and writes what each leaves to the file `results`. */

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#define CODE_BYTES (1 << 22)

/* The first 16 registers of each class, but for the stack pointer. */
struct machine {
  unsigned __int128 integers[16], floats[16], flags;
};

void run_one(const void *code, struct machine *before_and_after);

static void require(int holds, const char *complaint) {
  if (!holds) {
    fprintf(stderr, "%s\n", complaint);
    exit(1);
  }
}

static uint8_t byte_at(uintptr_t address) { return (uint8_t)(address * 73 ^ address >> 8); }

static void fill(uint8_t *start, size_t size) {
  for (uint8_t *at = start; at < start + size; at++) *at = byte_at((uintptr_t)at);
}

int main(void) {
  FILE *text = fopen("code", "rb"), *runs = fopen("runs", "rb"), *results = fopen("results", "wb");
  require(text && runs && results, "cannot open the files");
  uint8_t *wanted = (uint8_t *)(uintptr_t)(MIDDLE - REACH);
  uint8_t *memory = mmap(wanted, 2 * REACH, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  char *code = mmap((void *)(uintptr_t)CODE, CODE_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  require(memory == wanted && code == (char *)(uintptr_t)CODE, "cannot map the memory");
  fill(memory, 2 * REACH);
  size_t size = fread(code, 1, CODE_BYTES, text);
  require(feof(text) && mprotect(code, CODE_BYTES, PROT_READ | PROT_EXEC) == 0, "cannot load the code");
  __builtin___clear_cache(code, code + size);

  struct { unsigned __int128 start, window; struct machine machine; } run;
  while (fread(&run, sizeof run, 1, runs) == 1) {
    uint8_t *window = (uint8_t *)(uintptr_t)run.window;
    run_one(code + (size_t)run.start, &run.machine);
    fwrite(&run.machine, sizeof run.machine, 1, results);
    fwrite(window, WINDOW, 1, results);
    fill(window, WINDOW);
  }
  for (uint8_t *at = memory; at < memory + 2 * REACH; at++)
    require(*at == byte_at((uintptr_t)at), "an instruction wrote where its model does not say");
  return fclose(results) != 0;
}
