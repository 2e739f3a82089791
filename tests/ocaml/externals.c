#include <caml/alloc.h>
#include <caml/callback.h>
#include <caml/memory.h>
#include <caml/minor_gc.h>

value test_ten(value a, value b, value c, value d, value e, value f, value g, value h, value text, value j) {
  CAMLparam1(text);
  caml_minor_collection();
  long sum = Long_val(a) + Long_val(b) + Long_val(c) + Long_val(d) + Long_val(e) + Long_val(f) + Long_val(g) - Long_val(h);
  CAMLreturn(caml_alloc_sprintf("%ld %c %ld", sum, Byte(text, 0), Long_val(j)));
}

double test_mixed(int32_t a, double x, intnat b, int64_t c, value d, value e, value f, value g, value h, int32_t i, int32_t j) {
  return a * x + b * c + Long_val(d) + Long_val(e) + Long_val(f) + Long_val(g) * Long_val(h) + i * j;
}

int32_t test_negate(int32_t x) { return -x; }

value test_call_back(value function, value argument) { return caml_callback(function, argument); }
