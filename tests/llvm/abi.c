// Passes and returns each type that clang lowers in a way of its own: alone, with the registers nearly all taken, with
// none left, and after `...`. It is compiled once with CALLER defined, and once with CALLEE.

#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

typedef struct { char a[3]; } Three;
typedef struct { int a[3]; } Twelve;
typedef struct { long a, b; } Longs;
typedef struct { void *a, *b; } Pointers;
typedef struct { float a, b; } Floats2;
typedef struct { float a, b, c; } Floats3;
typedef struct { double a[4]; } Doubles4;
typedef struct { double a; long b; } Mixed;
typedef struct { float a, b; int c; } FloatsAndInt;
typedef struct { int a[5]; } Twenty;
typedef struct { long a[40]; } Large;
typedef struct __attribute__((packed)) { char a; int b; } Packed;
typedef struct { _Alignas(16) long a; long b; } Aligned;
typedef struct { _Alignas(32) long a[4]; } VeryAligned;
typedef union { float a[2]; int b; } Either;
typedef float _Complex ComplexFloat;
typedef double _Complex ComplexDouble;
typedef struct { __int128 a; } Wide;
typedef int Vector __attribute__((vector_size(16)));
typedef float ShortVector __attribute__((vector_size(8)));
typedef struct { Vector a; } OneVector;
typedef struct { Vector a[3]; } Vectors3;
typedef union { Vector a; double b[2]; } VectorOrDoubles;

#define AGGREGATES(X) \
    X(Three) X(Twelve) X(Longs) X(Pointers) X(Floats2) X(Floats3) X(Doubles4) X(Mixed) X(FloatsAndInt) X(Twenty) \
    X(Large) X(Packed) X(Aligned) X(VeryAligned) X(Either) X(ComplexFloat) X(ComplexDouble) X(Wide) \
    X(Vector) X(ShortVector) X(OneVector) X(Vectors3) X(VectorOrDoubles)

#define FIVE long i1, long i2, long i3, long i4, long i5
#define SEVEN double d1, double d2, double d3, double d4, double d5, double d6, double d7

#define DECLARE(T) \
    T alone_##T(T x, int after); \
    T crowded_##T(FIVE, SEVEN, T x, long after, T y, double last); \
    T spilled_##T(FIVE, long i6, long i7, long i8, char i9, SEVEN, double d8, T x, short after); \
    T variadic_##T(int count, ...);
AGGREGATES(DECLARE)
long narrow(bool b, signed char c, unsigned char u, short s, FIVE, signed char late, unsigned short last);
signed char narrow_result(int x);
__int128 wide(long first, __int128 x, __int128 y);
typedef struct { long double a; } OneLong;
long double _Complex long_floats(SEVEN, long double x, int between, OneLong y, long double z, ...);
OneLong long_result(long double _Complex x);

static void show(const char *what, const void *at, size_t size, double more) {
    unsigned hash = 0;
    for (size_t index = 0; index < size; index++) hash = hash * 31 + ((const unsigned char *)at)[index];
    printf("%s %x %g\n", what, hash, more);
}

#ifdef CALLEE

#define DEFINE(T) \
    T alone_##T(T x, int after) { \
        show("alone " #T, &x, sizeof x, after); \
        ++*(unsigned char *)&x; \
        return x; \
    } \
    T crowded_##T(FIVE, SEVEN, T x, long after, T y, double last) { \
        show("crowded " #T, &x, sizeof x, i1 + i2 + i3 + i4 + i5 + d1 + d2 + d3 + d4 + d5 + d6 + d7 + after * last); \
        return y; \
    } \
    T spilled_##T(FIVE, long i6, long i7, long i8, char i9, SEVEN, double d8, T x, short after) { \
        double floats = d1 + d2 + d3 + d4 + d5 + d6 + d7 + d8; \
        show("spilled " #T, &x, sizeof x, i1 + i2 + i3 + i4 + i5 + i6 + i7 + i8 + i9 + floats * after); \
        return x; \
    } \
    T variadic_##T(int count, ...) { \
        va_list list; \
        va_start(list, count); \
        T x; \
        do { \
            x = va_arg(list, T); \
            show("variadic " #T, &x, sizeof x, va_arg(list, int)); \
        } while (--count); \
        va_end(list); \
        return x; \
    }
AGGREGATES(DEFINE)

long narrow(bool b, signed char c, unsigned char u, short s, FIVE, signed char late, unsigned short last) {
    return b + 3 * c + 5 * u + 7 * s + i1 + i2 + i3 + i4 + i5 + 11 * late + 13 * last;
}

signed char narrow_result(int x) { return (signed char)x; }

__int128 wide(long first, __int128 x, __int128 y) { return first + x * y; }

long double _Complex long_floats(SEVEN, long double x, int between, OneLong y, long double z, ...) {
    va_list list;
    va_start(list, z);
    long double further = va_arg(list, int);
    further /= va_arg(list, long double);
    va_end(list);
    return __builtin_complex(d1 + d2 + d3 + d4 + d5 + d6 + d7 + x * between, y.a - z + further);
}

OneLong long_result(long double _Complex x) { return (OneLong){__real__ x / __imag__ x}; }

#else

// No byte makes a NaN, whose bits a copy might change.
static void fill(void *at, size_t size, unsigned seed) {
    for (size_t index = 0; index < size; index++) ((unsigned char *)at)[index] = (unsigned char)((seed + 7 * index) % 120);
}

#define CALL(T) { \
    T x, y, r; \
    fill(&x, sizeof x, 1); \
    fill(&y, sizeof y, 2); \
    r = alone_##T(x, 5); \
    show("gives", &r, sizeof r, 0); \
    show("keeps", &x, sizeof x, 0); \
    r = crowded_##T(1, 2, 3, 4, 5, 1, 2, 3, 4, 5, 6, 7, x, 6, y, 8); \
    show("gives", &r, sizeof r, 0); \
    r = spilled_##T(1, 2, 3, 4, 5, 6, 7, 8, 9, 1, 2, 3, 4, 5, 6, 7, 8, y, -3); \
    show("gives", &r, sizeof r, 0); \
    r = variadic_##T(5, x, 1, y, 2, x, 3, y, 4, x, 5); \
    show("gives", &r, sizeof r, 0); \
}

int main(void) {
    AGGREGATES(CALL)
    printf("%ld %d\n", narrow(true, -1, 255, -300, 1, 2, 3, 4, 5, -7, 65535), narrow_result(0x1ff));
    __int128 product = wide(1, (__int128)3 << 70, -5);
    show("wide", &product, sizeof product, 0);
    printf("%La\n", long_result(long_floats(1, 2, 3, 4, 5, 6, 7, 0.1L, 3, (OneLong){0.7L}, 1e-9L, 11, 13.0L)).a);
}

#endif
