// Scopes, and each way to go from one to another.
volatile int ticks;
#define TICK ticks++

int input[6] = {3, -1, 4, 1, -5, 9};

struct range { int next, end; };

static int advance(struct range *range, int *item) {
    if (range->next >= range->end)
        return 0;
    *item = range->next++;
    TICK;
    return 1;
}

static int factorial(int n) {
    TICK;
    if (n <= 1)
        return 1;
    int rest = factorial(n - 1);
    TICK;
    return n * rest;
}

static int shadows(int i) {
    int sum = i;
    {
        int i = 3;
        sum += i;
        TICK;
        goto second;
    }
second:
    {
        long i = 10;
        TICK; // gdb: set var i = 11
        sum += i;
    }
    TICK;
    return sum;
}

static int classify(int x, int unused) {
    int kind = 0;
    switch (x) {
    case 1:
        kind = 10;
        TICK;
        break;
    case 3:
        kind++;
        // Falls through.
    case 4: {
        int twice = 2 * x;
        kind += twice;
        TICK;
        break;
    }
    default:
        kind = -1;
    }
    TICK;
    return kind;
}

// The optimiser threads the jumps from the first test to the second.
__attribute__((noinline)) int threaded(int a, int b) {
    int flag = 0, seen = 7;
    if (a > 0 && b > 0) {
        flag = 1;
        seen = a;
    }
    int copy = seen;
    TICK;
    if (flag) {
        TICK;
        return copy + b;
    }
    TICK;
    return seen - a;
}

// This becomes a `select`. LLVM 19 goes on to say that `dead` is 1.
__attribute__((noinline)) int larger(int a, int b) {
    int best = a, dead = 1;
    if (b > a) {
        best = b;
        dead = 2;
    }
    TICK;
    return best;
}

// Nothing reads `step`, so it has no phi where the paths meet.
__attribute__((noinline)) int unread(int a) {
    int step = 1;
    TICK;
    if (a > 1) {
        step = 2;
        input[5]++;
        TICK;
    }
    input[5]--;
    TICK;
    return a;
}

// The loop overwrites the registers that the dead parameters came in.
__attribute__((noinline)) int crowded(int n, int a, int b, int c, int d, int e) {
    int sum = a + b * c + d * e;
    do {
        TICK;
        int p = input[0], q = input[1], r = input[2], s = input[3], t = input[4], u = input[5];
        TICK;
        sum += (p * q + r) * (s * t + u) + (p ^ s) * (q ^ t) * (r ^ u);
    } while (--n);
    return sum;
}

int main(void) {
    int sum = 0, previous = 0;
    // This is unrolled.
    for (int i = 0; i < 4; i++) {
        int next = i + 1;
        TICK;
        previous = sum;
        sum += input[i] * next;
    }
    TICK;
    struct range range = {1, input[2]};
    int item = 0;
    while (advance(&range, &item)) {
        if (input[item] < 0)
            continue;
        sum += classify(input[item], item);
        TICK;
    }
    int left = input[0]; // gdb: set var sum = 1000
    do {
        unsigned char low = sum + left;
        int *at = &input[left] + 1;
        sum += threaded(*at, input[left]) + larger(low, previous) + larger(previous, low);
        TICK;
    } while (--left);
    for (;;) {
        if (sum++ % 3 == 0)
            break;
    }
    sum += unread(input[0]) + unread(input[1]) + crowded(input[0], 11, 12, 13, 14, 15);
    sum += factorial(3) + shadows(sum > 0 || previous ? 1 : 2);
    TICK;
    return sum == 0;
}
