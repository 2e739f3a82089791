/* The little of a C library that test programs for Mach-O need. */
typedef __SIZE_TYPE__ size_t;

void *memmove(void *to, const void *from, size_t size) {
  volatile char *bytes = to;
  for (size_t i = 0; i < size; i++) {
    size_t at = (const char *)to < (const char *)from ? i : size - 1 - i;
    bytes[at] = ((const char *)from)[at];
  }
  return to;
}

void *memcpy(void *to, const void *from, size_t size) { return memmove(to, from, size); }

/* The loader puts its own getter in every descriptor. */
void _tlv_bootstrap(void) { __builtin_trap(); }
