/* NEVER EDIT. Landing pads through the C API of 0.2. It exits with 0 if the module is as expected. */
#include <machlift.h>
#include <string.h>

int main(void) {
  machlift_module *m = machlift_module_new();
  machlift_id plain = machlift_signature(m, "", "", "");
  machlift_id callee = machlift_declare_function(m, "callee", plain);
  machlift_id personality = machlift_declare_function(m, "personality", plain);
  machlift_id types[] = {machlift_symbol(m, "one"), machlift_symbol(m, "other")};
  machlift_clause clauses[] = {{"catch", types, 1}, {"filter", types, 2}, {"catch", NULL, 0}, {"cleanup", NULL, 0}};

  machlift_begin_function(m, machlift_declare_function(m, "guarded", plain));
  machlift_id pad = machlift_label(m), received[] = {machlift_reg(m, "i64"), machlift_reg(m, "i32")};
  machlift_unwind_to(m, pad);
  machlift_call(m, NULL, 0, "call", callee, plain, NULL, 0);
  machlift_return(m, NULL, 0);
  machlift_landing(m, pad, received[0], received[1], personality, clauses, 4);
  machlift_effect(m, "resume", received, 2);
  bool is_right = machlift_end_function(m) && machlift_verify(m);

  machlift_buffer *text = machlift_print(m);
  const char *expected = "personality @personality, catch @one, filter(@one, @other), catch 0, cleanup";
  is_right = is_right && strstr(machlift_buffer_bytes(text, NULL), expected) != NULL;

  machlift_begin_function(m, machlift_declare_function(m, "wrong", plain));
  machlift_clause two_types = {"catch", types, 2};
  machlift_id exception = machlift_reg(m, "i64"), selector = machlift_reg(m, "i32");
  is_right = is_right && !machlift_landing(m, machlift_label(m), exception, selector, personality, &two_types, 1);
  is_right = is_right && machlift_last_error()->kind == MACHLIFT_ERROR_BAD_ARGUMENT;
  machlift_free(text);
  machlift_free(m);
  return !is_right;
}
