/* Looks for either of two bytes, sixteen at a time. LLVM 19 vectorises no loop that may leave early. */
#include "../driver.h"

enum { LENGTH = 16384, ROUNDS = 80000 };
typedef uint8_t Bytes __attribute__((vector_size(16), aligned(1)));

__attribute__((noinline)) size_t find(const uint8_t *text, size_t length, uint8_t one, uint8_t other) {
  size_t at = 0;
  for (; at + 16 <= length; at += 16) {
    Bytes bytes = *(const Bytes *)(text + at);
    if (__builtin_reduce_or((bytes == one) | (bytes == other))) break;
  }
  while (at < length && text[at] != one && text[at] != other) at++;
  return at;
}

int main(void) {
  static uint8_t text[LENGTH];
  for (int i = 0; i < LENGTH; i++) text[i] = (uint8_t)('a' + i * 7 % 26);
  for (int round = 0; round < ROUNDS; round++) {
    size_t place = LENGTH - 1 - (size_t)round % 1000;
    text[place] = '"';
    size_t found = find(text, LENGTH, (uint8_t)('\n' + round % 2), (uint8_t)('"' - round % 3 / 2));
    text[place] = ' ';
    absorb(&found, sizeof found);
  }
  report("search");
}
