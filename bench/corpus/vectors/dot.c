/* Dot products of samples, and of floats whose sum may be taken in any order. */
#include "../driver.h"

enum { LENGTH = 4096, ROUNDS = 40000 };

__attribute__((noinline)) int32_t dot_samples(const int16_t *x, const int16_t *y, size_t length) {
  int32_t sum = 0;
  for (size_t i = 0; i < length; i++) sum += x[i] * y[i];
  return sum;
}

__attribute__((noinline)) float dot_floats(const float *x, const float *y, size_t length) {
#pragma clang fp reassociate(on)
  float sum = 0;
  for (size_t i = 0; i < length; i++) sum += x[i] * y[i];
  return sum;
}

int main(void) {
  static int16_t samples[2][LENGTH];
  static float floats[2][LENGTH];
  /* The numbers are small enough that every sum is exact. */
  for (int i = 0; i < 2 * LENGTH; i++) floats[i % 2][i / 2] = samples[i % 2][i / 2] = (int16_t)(i * 37 % 61 - 30);
  for (int round = 0; round < ROUNDS; round++) {
    size_t length = LENGTH - (size_t)round % 32;
    int32_t sum = dot_samples(samples[0], samples[1], length) + (int32_t)dot_floats(floats[0], floats[1], length);
    absorb(&sum, sizeof sum);
  }
  report("dot");
}
