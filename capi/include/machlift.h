/* The C API of machlift: build or parse a module of Mach, and write it as an object or run it in memory.

   Errors. A function that fails returns false, 0 or NULL, and `machlift_last_error` says why. A handle or id that is
   null, freed, of another kind or of another owner is such an error. So is a fault in machlift itself.

   Ownership. The caller owns each module, options, buffer and JIT that it is given, and ends it with `machlift_free`.
   Ids need no freeing. machlift copies what it keeps of an argument. Text is UTF-8, and ends with a zero byte.

   Threads. Any thread may use any handle. Calls on one handle take turns.

   Words. Ops, types, chunks, orderings, marks and options are named by their words in Mach's text, such as "add" and
   "i64". In a list of words, commas or spaces lie between them. */
#ifndef MACHLIFT_H
#define MACHLIFT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct machlift_module machlift_module;
typedef struct machlift_options machlift_options;
typedef struct machlift_buffer machlift_buffer;
typedef struct machlift_jit machlift_jit;

/* A symbol, signature or location of a module; a register, literal or label of a function; or a module in a JIT. */
typedef uint64_t machlift_id;

/* Frees a module, options, a buffer or a JIT. NULL is allowed. Nothing may use a JIT's code or data afterwards. */
bool machlift_free(void *handle);

/* ---- Errors ---- */

/* Later releases may add kinds. */
enum {
  MACHLIFT_ERROR_SYNTAX = 1,
  MACHLIFT_ERROR_INVALID = 2,
  MACHLIFT_ERROR_UNSUPPORTED = 3,
  MACHLIFT_ERROR_LIMIT = 4,
  MACHLIFT_ERROR_BAD_ARGUMENT = 5,
  MACHLIFT_ERROR_SYSTEM = 6,
  MACHLIFT_ERROR_INTERNAL = 7
};

/* Later releases may add fields at the end. */
typedef struct machlift_error {
  uint32_t kind;
  /* They count from 1, and are 0 if the fault has no place. The column counts bytes. */
  uint32_t line, column;
  /* The name of the text that was parsed, or the file of the location that was set. It may be empty. */
  const char *file;
  const char *message;
} machlift_error;

/* Why this thread's last call to fail did so, or NULL if none has. It is machlift's, and lasts until the next fails. */
const machlift_error *machlift_last_error(void);

/* ---- Modules ---- */

machlift_module *machlift_module_new(void);

/* Reads so many bytes of Mach text. `name` is for errors and debuggers. The builder may go on adding to the module. */
machlift_module *machlift_parse(const char *name, const char *text, size_t size);

/* The module as Mach text. */
machlift_buffer *machlift_print(machlift_module *module);

/* Checks the rules of Mach. Compiling does so too. */
bool machlift_verify(machlift_module *module);

/* The symbol of this name. Until it is defined, it stands for one from elsewhere. */
machlift_id machlift_symbol(machlift_module *module, const char *name);

/* Gives a symbol a list of marks, such as "export", "weak", "hidden" or "thread_local". */
bool machlift_mark(machlift_module *module, machlift_id symbol, const char *marks);

bool machlift_set_section(machlift_module *module, machlift_id symbol, const char *section);

/* From a list of parameters, one of results, and one of the options "managed", "noreturn" and "returns_twice".
   Beside types, the first two may hold "i8", "u8", "i16", "u16", "va_list", "..." and the names of structs, and the
   first may start with "into". */
machlift_id machlift_signature(machlift_module *module, const char *params, const char *results, const char *options);

/* The symbol of this name, with the signature that its definition and its direct calls use. */
machlift_id machlift_declare_function(machlift_module *module, const char *name, machlift_id signature);

/* So many of a chunk or an earlier struct, from an offset on. */
typedef struct machlift_field {
  const char *type;
  uint32_t offset, count;
} machlift_field;

/* Declares the layout of a C struct or union. Its name starts with "$". */
bool machlift_declare_struct(machlift_module *module, const char *name, uint32_t size, uint32_t align,
                             const machlift_field *fields, size_t count);

/* Eight bytes of data, at an offset, that hold the address of a symbol plus an addend. */
typedef struct machlift_address {
  uint64_t offset;
  machlift_id symbol;
  int64_t addend;
} machlift_address;

/* Defines a symbol as `size` bytes, or as zeros if `bytes` is NULL. They are aligned to at least 8. The addresses
   come in the order of their offsets. */
bool machlift_define_data(machlift_module *module, machlift_id symbol, bool read_only, uint32_t align,
                          const void *bytes, size_t size, const machlift_address *addresses, size_t count);

/* Defines a symbol as another name for a function or data of the module's. */
bool machlift_define_alias(machlift_module *module, machlift_id alias, machlift_id target);

bool machlift_add_constructor(machlift_module *module, machlift_id function);

/* As `runtime builtin` does in the text. To describe a runtime of your own, start from a parsed module. */
bool machlift_use_builtin_runtime(machlift_module *module);

/* A place in the source, for errors and debuggers. */
machlift_id machlift_location(machlift_module *module, const char *file, uint32_t line, uint32_t column);

/* ---- The builder ----

   A module builds one function at a time. If any of the calls in between fails, so does `machlift_end_function`, with
   the first error, and the function is dropped. So it is enough to check that call.

   An operand is a register, a literal or a symbol. */

bool machlift_begin_function(machlift_module *module, machlift_id symbol);
bool machlift_end_function(machlift_module *module);

/* A list of the function's options, such as "small" or "noinline". */
bool machlift_set_function_options(machlift_module *module, const char *options);

/* Sets the location of the instructions that follow. The first is the function's own too. */
bool machlift_set_location(machlift_module *module, machlift_id location);

/* The register of a parameter; a new register; a new label. */
machlift_id machlift_param(machlift_module *module, uint32_t index);
machlift_id machlift_reg(machlift_module *module, const char *type);
machlift_id machlift_label(machlift_module *module);

/* Literals, which take their type from where they stand. */
machlift_id machlift_int(machlift_module *module, int64_t value);
machlift_id machlift_float(machlift_module *module, double value);

/* Computes an op into a new register; into a given one; or for its effect alone. */
machlift_id machlift_op(machlift_module *module, const char *op, const machlift_id *operands, size_t count);
bool machlift_assign(machlift_module *module, machlift_id result, const char *op, const machlift_id *operands,
                     size_t count);
bool machlift_effect(machlift_module *module, const char *op, const machlift_id *operands, size_t count);

/* The op is named without its chunk: "load", "load.immutable", "store.init", "atomic.add" and so on. */
bool machlift_load(machlift_module *module, machlift_id result, const char *op, const char *chunk, machlift_id base,
                   int32_t offset);
bool machlift_store(machlift_module *module, const char *op, const char *chunk, machlift_id base, int32_t offset,
                    machlift_id value);
/* The result is 0 for "atomic.store". */
bool machlift_atomic(machlift_module *module, machlift_id result, const char *op, const char *chunk,
                     const char *ordering, machlift_id base, int32_t offset, const machlift_id *values, size_t count);

bool machlift_va_arg_struct(machlift_module *module, machlift_id result, const char *name, machlift_id list);

/* The op is "call", "call.noalloc" or "tailcall". With no registers for the results, they are dropped. */
bool machlift_call(machlift_module *module, const machlift_id *results, size_t result_count, const char *op,
                   machlift_id callee, machlift_id signature, const machlift_id *arguments, size_t count);
bool machlift_return(machlift_module *module, const machlift_id *results, size_t count);

/* Structured control flow. `machlift_end` closes the innermost if, switch, catch or try. */
bool machlift_begin_if(machlift_module *module, const char *test, const machlift_id *operands, size_t count);
bool machlift_else(machlift_module *module);
bool machlift_begin_switch(machlift_module *module, machlift_id index);
bool machlift_case(machlift_module *module, const int64_t *values, size_t count);
bool machlift_default(machlift_module *module);
bool machlift_begin_catch(machlift_module *module, bool recursive);
bool machlift_handler(machlift_module *module, machlift_id label);
bool machlift_exit(machlift_module *module, machlift_id label);
bool machlift_begin_try(machlift_module *module);
bool machlift_try_handler(machlift_module *module, machlift_id exception);
bool machlift_end(machlift_module *module);

/* Basic blocks. */
bool machlift_place(machlift_module *module, machlift_id label);
bool machlift_jump(machlift_module *module, machlift_id label);
bool machlift_branch(machlift_module *module, const char *test, const machlift_id *operands, size_t count,
                     machlift_id yes, machlift_id no);

/* Defines a symbol here, whose address code and data can hold; and goes to such an address. */
bool machlift_place_symbol(machlift_module *module, machlift_id symbol);
bool machlift_jump_indirect(machlift_module *module, machlift_id address);

/* "cleanup" with no types; "catch" with one, or with none for all; or "filter" with any number. A type is a symbol. */
typedef struct machlift_clause {
  const char *kind;
  const machlift_id *types;
  size_t count;
} machlift_clause;

/* Has a native exception that leaves the next instruction, a call, go to a landing pad; and starts that pad here, with
   an "i64" register for the exception and an "i32" for the selector. */
bool machlift_unwind_to(machlift_module *module, machlift_id pad);
bool machlift_landing(machlift_module *module, machlift_id pad, machlift_id exception, machlift_id selector,
                      machlift_id personality, const machlift_clause *clauses, size_t count);

/* ---- Compiling ---- */

/* Optimised code for a target such as "aarch64-linux-gnu", or with NULL for this machine. */
machlift_options *machlift_options_new(const char *triple);

/* "optimise", "thorough", "debug", "frame_pointers" and "protect_branches" take "true" or "false". "threads" takes a
   number, "cpu" a processor, and "function_sections" the start of their names. */
bool machlift_options_set(machlift_options *options, const char *key, const char *value);

/* The bytes of an object file, and assembly text that gives the same. */
machlift_buffer *machlift_compile(machlift_module *module, machlift_options *options);
machlift_buffer *machlift_compile_to_assembly(machlift_module *module, machlift_options *options);

/* The bytes last as long as the buffer. A zero follows them, which `*size` does not count. `size` may be NULL. */
const char *machlift_buffer_bytes(machlift_buffer *buffer, size_t *size);

/* ---- The JIT ---- */

machlift_jit *machlift_jit_new(void);

/* Gives later modules a function or data of yours, by this name. It comes before the process's symbols. */
bool machlift_jit_define(machlift_jit *jit, const char *name, const void *address);

/* Compiles and links a module, and runs its constructors, which cannot use this JIT's handle. The module may then be
   freed. After an error, the JIT is as it was. */
machlift_id machlift_jit_add(machlift_jit *jit, machlift_module *module, machlift_options *options);

/* The same, but an exported function may take the place of an earlier one of its name and signature. The function keeps
   its address. Other threads may be calling it. */
machlift_id machlift_jit_replace(machlift_jit *jit, machlift_module *module, machlift_options *options);

/* Runs the destructors of a module that was added, and frees its code and data, which no thread may be using. It fails
   if another module would lose a symbol. */
bool machlift_jit_remove(machlift_jit *jit, machlift_id added);

/* The address of a module's function or data that is not private, or else of yours, the process's or the built-in
   runtime's. For thread-local data it is that of this thread's copy. */
void *machlift_jit_address(machlift_jit *jit, const char *name);

/* From now on, lists each new function in /tmp/perf-PID.map. */
bool machlift_jit_write_perf_map(machlift_jit *jit);

#ifdef __cplusplus
}
#endif

#endif
