// `long double`, and `__float128` where there is one: arithmetic, comparisons, conversions and the C library.

int printf(const char *, ...);

#define CHECKS(T, name, suffix) \
    static void show_##name(const char *what, T x) { \
        double high = (double)x, middle = (double)(x - high); \
        if (x != x) printf("%s nan\n", what); \
        else if (high - high != 0) printf("%s %a\n", what, high); \
        else printf("%s %a %a %a %a\n", what, high, middle, (double)(x - high - middle), (double)(float)x); \
    } \
    __attribute__((noinline)) static T _Complex product_##name(T _Complex x, T y) { return x * x + y; } \
    static void check_##name(void) { \
        volatile T edges[] = {0.0, -0.0, 1, -3, (T)1 / 3, (T)1e18 * 9 + 1, (T)1e300 * 1e300, 1e-320, __builtin_inf(), __builtin_nan("")}; \
        for (int i = 0; i < 100; i++) { \
            T x = edges[i / 10], y = edges[i % 10]; \
            show_##name("+", x + y), show_##name("-", x - y), show_##name("*", x * y), show_##name("/", x / y); \
            show_##name("copysign", __builtin_copysign##suffix(x, -y)); \
            printf("%d%d%d%d%d%d%d%d\n", x < y, x <= y, x > y, x >= y, x == y, x != y, !(x < y), __builtin_isunordered(x, y)); \
        } \
        for (int i = 0; i < 10; i++) { \
            T x = edges[i]; \
            show_##name("abs", __builtin_fabs##suffix(x)); \
            printf("%d %d %d %d\n", __builtin_isnan(x), __builtin_isinf(x), __builtin_isnormal(x), __builtin_isfinite(x)); \
            if (i >= 6) continue; \
            printf("%lld %llu %d\n", (long long)x, (unsigned long long)(x + 3), (int)(x / 1e10)); \
            show_##name("integers", (T)(long long)x + (T)~(unsigned long long)(x + 3) + (T)((__int128)x << 40) + (T)-i); \
            T _Complex z = product_##name(__builtin_complex(x, (T)2), 0.5f); \
            show_##name("real", __real__ z), show_##name("imaginary", __imag__ z); \
        } \
    }

CHECKS(long double, long, l)
#ifdef __FLOAT128__
CHECKS(__float128, quad, f128)
#endif

int main(void) {
    check_long();
    volatile long double x = 2.75L, y = 1e-3L;
    int power;
    printf("%La %d %La %La\n", x / 7, 5, __builtin_sqrtl(x), __builtin_fmal(x, y, 1));
    printf("%La %La %La %La\n", __builtin_floorl(x), __builtin_fmodl(x, y), __builtin_powl(x, y), __builtin_fminl(x, y));
    printf("%La %La %ld", __builtin_frexpl(y, &power), __builtin_powil(x, 5), __builtin_lroundl(x));
    printf(" %d\n", power);
#ifdef __FLOAT128__
    check_quad();
    printf("%La\n", (long double)((__float128)x / 7));
#endif
}
