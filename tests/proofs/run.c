/* Runs pieces of the file `code` as the file `runs` says, and writes what each leaves to the file `results`. */

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#define CODE_BYTES (1 << 22)

/* The inputs are the flags, and registers 1 to 3 of both classes. The outputs are integer registers 1 to 5, float
   registers 1 to 5, and the flags. */
void run_one(const void *code, const uint64_t inputs[4], uint64_t outputs[11]);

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
  char *code = mmap(NULL, CODE_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  require(memory == wanted && code != MAP_FAILED, "cannot map the memory");
  fill(memory, 2 * REACH);
  size_t size = fread(code, 1, CODE_BYTES, text);
  require(feof(text) && mprotect(code, CODE_BYTES, PROT_READ | PROT_EXEC) == 0, "cannot load the code");
  __builtin___clear_cache(code, code + size);

  struct { uint64_t start, window, inputs[4]; } run;
  struct { uint64_t outputs[11]; uint8_t window[WINDOW]; } result;
  while (fread(&run, sizeof run, 1, runs) == 1) {
    uint8_t *window = (uint8_t *)(uintptr_t)run.window;
    run_one(code + run.start, run.inputs, result.outputs);
    memcpy(result.window, window, WINDOW);
    fill(window, WINDOW);
    fwrite(&result, sizeof result, 1, results);
  }
  for (uint8_t *at = memory; at < memory + 2 * REACH; at++)
    require(*at == byte_at((uintptr_t)at), "an instruction wrote where its model does not say");
  return fclose(results) != 0;
}
