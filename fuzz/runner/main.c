/* Reads images from standard input, runs each, and answers with one line. After a failure it exits. */
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <unistd.h>

#include "runner.h"

/* In the program's own data, so that calls from it reach the exits. */
static _Alignas(65536) char image[1 << 22];
static char received[sizeof image], signal_stack[1 << 16];
static sigjmp_buf trapped;

void fail(const char *message) {
    _exit(write(1, message, strlen(message)) < 0 || write(1, "\n", 1) < 0 ? 2 : 1);
}

static void on_signal(int number) {
    if (number == SIGILL) siglongjmp(trapped, 1);
    fail(number == SIGVTALRM ? "it does not end" : number == SIGFPE ? "a division by zero" : "a bad access");
}

static void catch_signals(void) {
    stack_t stack = {.ss_sp = signal_stack, .ss_size = sizeof signal_stack};
    struct sigaction action = {.sa_handler = on_signal, .sa_flags = SA_ONSTACK};
    const int numbers[] = {SIGSEGV, SIGBUS, SIGILL, SIGTRAP, SIGFPE, SIGVTALRM};
    if (sigaltstack(&stack, NULL) != 0) fail("no stack for signals");
    for (size_t index = 0; index < sizeof numbers / sizeof *numbers; index++) sigaction(numbers[index], &action, NULL);
}

/* The program calls these itself, so that its exceptions meet the real unwinder. */
#define CXX(EACH) EACH(__gxx_personality_v0) EACH(__cxa_allocate_exception) EACH(__cxa_throw) EACH(__cxa_begin_catch) \
    EACH(__cxa_end_catch) EACH(_Unwind_Resume) EACH(_ZTIi) EACH(_ZTIj) EACH(_ZTIf)
#define DECLARE(name) extern char library##name __asm__(#name);
#define ANNOUNCE(name) printf(#name "=%lu ", (word)&library##name);
CXX(DECLARE)
void register_frames(word table) __asm__("__register_frame"), deregister_frames(word table) __asm__("__deregister_frame");

static void announce_symbols(void) {
    static const char *const names[EXIT_COUNT] = {
        [COLLECT] = "collect", [ALLOC16] = "alloc16",       [ALLOC24] = "alloc24", [ALLOC32] = "alloc32",
        [RAISE] = "raise",     [GROW_STACK] = "grow_stack", [C_CALL] = "c_call",
        [C_CALL_STACK_ARGUMENTS] = "c_call_stack_arguments",
        [MEMMOVE] = "memmove", [FMA] = "fma",               [FMAF] = "fmaf", [MEMSET] = "memset",
        [SETJMP] = "_setjmp",  [LONGJMP] = "longjmp",       [RETURNED] = "returned", [COLLECTOR] = "collector",
    };
    for (int which = 0; which < EXIT_COUNT; which++)
        if (names[which]) printf("%s=%lu ", names[which], exit_address(which));
    printf("thread_local_offset=%lu thread_local_address=%lu ", (word)thread_local_offset, (word)thread_local_address);
    CXX(ANNOUNCE)
    printf("image=%lu\n", (word)image);
}

static void allow_execution(void) {
    int access = PROT_READ | PROT_WRITE | PROT_EXEC;
#if PROTECTS_BRANCHES && defined PROT_BTI
    /* Not every processor can check where branches land. */
    if (mprotect(image, sizeof image, access | PROT_BTI) == 0) return;
#endif
    if (mprotect(image, sizeof image, access) != 0) fail("no executable memory");
}

static void run(const struct request *request) {
    if (sigsetjmp(trapped, 1)) printf("result trap memory ");
    else printf("result %ld memory ", (long)(request->mode == MODE_C ? run_c(request) : run_managed(request)));
}

static void load_image(void *host, const char *bytes, size_t size, word *addresses) {
    (void)host, (void)addresses;
    memcpy(image, bytes, size);
    __builtin___clear_cache(image, image + size);
}

/* As a shared library, the runner is given text, and its host loads that with the JIT and says where the symbols are. */
__attribute__((visibility("default"))) int serve(void (*load)(void *, const char *, size_t, word *), void *host) {
    struct request request;
    catch_signals();
    announce_symbols();
    while (fflush(stdout) == 0 && fread(&request, sizeof request, 1, stdin) == 1) {
        size_t size = request.image_bytes;
        if (size > sizeof image || fread(received, 1, size, stdin) != size) fail("the image is too large");
        setitimer(ITIMER_VIRTUAL, &(struct itimerval){0}, NULL);
        load(host, received, size, &request.run);
        /* It counts this process's own time, so a busy machine does not set it off. */
        setitimer(ITIMER_VIRTUAL, &(struct itimerval){.it_value.tv_sec = 3}, NULL);
        if (request.frames) register_frames(request.frames);
        run(&request);
        if (request.frames) deregister_frames(request.frames);
        for (word at = 0; at < request.memory_bytes; at++) {
            unsigned char byte = ((unsigned char *)request.memory)[at];
            putchar_unlocked("0123456789abcdef"[byte >> 4]);
            putchar_unlocked("0123456789abcdef"[byte & 15]);
        }
        putchar('\n');
    }
    return 0;
}

int main(void) {
    allow_execution();
    return serve(load_image, NULL);
}
