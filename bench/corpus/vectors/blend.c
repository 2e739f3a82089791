/* Blends one plane of pixels into another, each with its own opacity. */
#include "../driver.h"

enum { LENGTH = 8192, ROUNDS = 40000 };

__attribute__((noinline)) void blend(uint8_t *restrict below, const uint8_t *above, const uint8_t *alpha, size_t length) {
  for (size_t i = 0; i < length; i++) below[i] = (uint8_t)((above[i] * alpha[i] + below[i] * (255 - alpha[i])) >> 8);
}

int main(void) {
  static uint8_t planes[3][LENGTH];
  for (int i = 0; i < 3 * LENGTH; i++) planes[i % 3][i / 3] = (uint8_t)(i * i / 5);
  for (int round = 0; round < ROUNDS; round++) {
    blend(planes[0], planes[1] + round % 16, planes[2], LENGTH - 16 - (size_t)round % 32);
    absorb(&planes[0][round % LENGTH], 1);
  }
  absorb(planes[0], LENGTH);
  report("blend");
}
