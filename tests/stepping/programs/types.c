// Each kind of type and of variable that C has.
#include <stdarg.h>

volatile int ticks;
#define TICK ticks++

typedef unsigned long size;
typedef int (*operation)(int, int);
typedef struct opaque *handle;
enum colour { RED, GREEN = 5, BLUE = -1 };

struct flags {
    unsigned ready : 1;
    int level : 5;
    unsigned : 3;
    unsigned long wide : 40;
    _Bool last;
};

union word {
    unsigned whole;
    unsigned char bytes[4];
    float real;
};

struct node {
    struct node *next;
    const char *name;
    union {
        int count;
        short halves[2];
    };
    enum colour colour;
};

struct pair { double x; long y; };
struct large { long words[5]; signed char tag; };
struct packet { int length; char data[]; };

int grid[2][3] = {{1, 2, 3}, {4, 5, 6}};
static const volatile size limit = 100;
struct node head = {&head, "head", {7}, GREEN};
_Thread_local int own = 9;
_Atomic int shared = 3;
_Complex double turn;
handle nothing;
struct packet *arrived;

static int add(int a, int b) {
    TICK;
    return a + b;
}

__attribute__((noinline)) float half(float x) {
    return x / 2;
}

static int counter(void) {
    static int calls = 10;
    calls += own;
    TICK;
    return calls; // gdb: print calls; finish
}

static struct pair swapped(struct pair given, char c, _Bool flip) {
    struct pair result = given;
    if (flip) {
        result.x = given.y;
        result.y = given.x + c;
    }
    TICK;
    return result; // gdb: finish
}

static struct large grown(struct large given, unsigned short by) {
    struct large result = given;
    for (int i = 0; i < 5; i++) {
        TICK;
        result.words[i] += by;
    }
    return result;
}

static int total(int count, ...) {
    int sum = 0;
    {
        va_list list; va_start(list, count); for (int i = 0; i < count; i++) sum += va_arg(list, int); va_end(list);
    } // gdb: print sum
    return sum;
}

static int last_square(int n) {
    int squares[n]; __builtin_memset(squares, 0, sizeof squares);
    for (int i = 0; i < n; i++)
        squares[i] = i * i;
    return squares[n - 1]; // gdb: print squares; print sizeof(squares)
}

int main(void) {
    struct flags flags = {1, -7, 1ul << 39, 1};
    union word word = {0x3f800001};
    struct node local = {&head, "local", {.halves = {1, 2}}, BLUE};
    operation chosen = add;
    const int *restrict cell = &grid[1][1];
    __int128 huge = (__int128)5 << 70;
    short cube[2][2][2] = {{{1, 2}, {3, 4}}, {{5, 6}, {7, 8}}};
    TICK; // gdb: print word; print local; print *local.next; print *cell; print chosen; print GREEN + RED
    flags.level += limit; // gdb: ptype struct flags; ptype struct node; ptype operation; whatis limit; ptype add
    word.bytes[0] = 0; // gdb: set var flags.level = -3; set var cube[1][0][1] = 60; ptype struct packet; ptype nothing
    int sum = chosen(cube[1][0][1], *cell); // gdb: print half(3.0f); print half(5); print add(2, 3)
    TICK;
    sum += counter();
    struct pair pair = {1.5, 20};
    TICK;
    pair = swapped(pair, 'a', 1); // gdb: print swapped(pair, 1, 1); print sizeof(union word)
    struct large large = {{1, 2, 3, 4, 5}, -2};
    large = grown(large, sum);
    TICK;
    sum += total(3, 1, 2, 3) + last_square(3) + (int)half(pair.x); // gdb: print total(2, 20, 22)
    huge += sum + *cell + word.whole + local.count + large.tag + flags.level;
    TICK;
    return huge == 0; // gdb: print grid; print shared; print turn
}
