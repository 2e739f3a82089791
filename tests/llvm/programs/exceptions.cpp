// Exceptions, with the classes and the initialisers that they meet.
extern "C" int printf(const char *, ...);

struct Noisy {
    int id;
    explicit Noisy(int id) : id(id) { printf("make %d\n", id); }
    Noisy(const Noisy &other) : id(other.id + 100) { printf("copy %d\n", id); }
    ~Noisy() { printf("drop %d\n", id); }
};

struct Base {
    virtual ~Base() = default;
    virtual const char *name() const { return "base"; }
};
struct Other {
    virtual ~Other() = default;
    virtual long sum(long, ...) const { return 0; }
    double weight = 2.5;
};
struct Derived : Other, virtual Base {
    Noisy part{9};
    const char *name() const override { return "derived"; }
};

struct Large {
    long words[5];
};

static Noisy global(1);
static volatile int zero;

[[gnu::noinline]] static Large fail(int kind) {
    Noisy local(10 + kind);
    switch (kind + zero) {
    case 1: throw 42;
    case 2: throw Derived();
    case 3: throw "text";
    case 4: throw 1.5;
    default: return Large{{1, 2, 3, 4, kind}};
    }
}

template <class T> static long through(int kind) {
    Noisy outer(20);
    try {
        Noisy inner(21);
        return fail(kind).words[4];
    } catch (const T &) {
        printf("passing it on\n");
        throw;
    }
}

static long once(int kind) {
    static long value = fail(kind).words[2];
    return value;
}

struct Member {
    Noisy first{30};
    long value;
    explicit Member(int kind) try : value(through<int>(kind)) {
    } catch (double) {
        throw 7;
    }
};

static double mixed(int kind, double x) {
    long steps = 0;
    for (int round = 0; round < 3; round++) {
        try {
            x = x * 1.5 + round;
            steps += 3;
            auto *many = new Member[2]{Member(0), Member(round == 1 ? kind : 0)};
            steps += many[1].value + once(kind) + through<Base>(0);
            delete[] many;
        } catch (int number) {
            steps += number;
        } catch (const Base &base) {
            printf("%s %g\n", base.name(), dynamic_cast<const Other &>(base).weight);
        } catch (...) {
            x = -x;
            continue;
        }
        steps *= 2;
    }
    return x + steps;
}

static int quiet(int kind) noexcept {
    try {
        return [&] { return (int)fail(kind).words[0]; }();
    } catch (const char *text) {
        try {
            fail(1);
        } catch (int number) {
            return number + text[0];
        }
    } catch (...) {
    }
    return -1;
}

// However small, a class with a destructor is returned in memory.
struct Small {
    char tag;
    ~Small() { printf("small %d\n", tag); }
};
__attribute__((noinline)) static Small small(char tag) { return {tag}; }

int main() {
    Small row[] = {{1}, small(2), small(3), {4}};
    row[0].tag += row[1].tag;
    for (int kind = 4; kind >= 0; kind--) printf("%d: %g\n", kind, mixed(kind, kind + 0.25));
    for (int kind = 0; kind < 5; kind++) printf("%d\n", quiet(kind));
}
