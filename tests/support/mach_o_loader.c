/* Runs a Mach-O executable on Linux, if it needs no library and no sliding. Its `main` gets a function
   that prints. */
#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { SEGMENT = 0x19, MAIN = 0x80000028, CONSTRUCTORS = 9, THREAD_DATA = 0x11, THREAD_ZERO = 0x12, THREAD_DESCRIPTORS = 0x13 };

struct command { uint32_t kind, size; };
struct section { char name[16], segment[16]; uint64_t address, size; uint32_t offset, align, relocations, count, flags, reserved[3]; };
struct segment { struct command command; char name[16]; uint64_t address, size, offset, file_size; uint32_t protections[2], count, flags; struct section sections[]; };

/* With one thread, its data can stay in the template. The getter may change very few registers. */
void get_thread_local(void);
#ifdef __aarch64__
__asm__(".text\nget_thread_local:\n ldp x16, x17, [x0, 8]\n add x0, x16, x17\n ret\n");
#else
__asm__(".text\nget_thread_local:\n mov 8(%rdi), %rax\n add 16(%rdi), %rax\n ret\n");
#endif

static void print(const char *text, long number) { printf("%s %ld\n", text, number); }

int main(int count, char **args) {
  int file = count == 2 ? open(args[1], O_RDONLY) : -1;
  const char *bytes = mmap(0, lseek(file, 0, SEEK_END), PROT_READ, MAP_PRIVATE, file, 0), *at = bytes + 32;
  uint64_t text = 0, entry = 0, template = 0;
  struct section constructors = {0}, descriptors = {0};
  for (uint32_t left = ((const uint32_t *)bytes)[4]; left; left--, at += ((const struct command *)at)->size) {
    const struct segment *segment = (const void *)at;
    if (segment->command.kind == MAIN) entry = ((const uint64_t *)at)[1];
    if (segment->command.kind != SEGMENT || !segment->address) continue;
    int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE;
    if (mmap((void *)segment->address, segment->size, PROT_READ | PROT_WRITE | PROT_EXEC, flags, -1, 0) != (void *)segment->address) return 100;
    memcpy((void *)segment->address, bytes + segment->offset, segment->file_size);
    __builtin___clear_cache((char *)segment->address, (char *)segment->address + segment->file_size);
    if (!text) text = segment->address;
    for (const struct section *section = segment->sections; section < segment->sections + segment->count; section++) {
      uint8_t kind = section->flags;
      if (kind == CONSTRUCTORS) constructors = *section;
      if (kind == THREAD_DESCRIPTORS) descriptors = *section;
      if ((kind == THREAD_DATA || kind == THREAD_ZERO) && !template) template = section->address;
    }
  }
  for (uint64_t *word = (void *)descriptors.address; (uint64_t)word < descriptors.address + descriptors.size; word += 3)
    word[0] = (uint64_t)get_thread_local, word[1] = template;
  for (uint64_t i = 0; i < constructors.size / 8; i++) ((void (**)(void))constructors.address)[i]();
  return ((int (*)(void (*)(const char *, long)))(text + entry))(print);
}
