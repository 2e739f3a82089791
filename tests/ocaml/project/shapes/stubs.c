#include <caml/mlvalues.h>

value shapes_product(value a, value b) { return Val_long(Long_val(a) * Long_val(b)); }
