#!/bin/sh
# NEVER EDIT. The commands and flags of 0.1.
# usage: commands.sh MACHLIFT FILE.mach
"$1" --version
"$1" --help
"$1" completions bash
"$1" check "$2" --target aarch64-linux-gnu
"$1" compile "$2" --target aarch64-linux-gnu --cpu armv8-a -o a.o -g -O0 -j 2 --branch-protection --function-sections
"$1" compile - --target x86_64-linux-gnu --cpu x86-64-v3 --frame-pointers -S -o - --explain --timings <"$2"
"$1" compile "$2" --target x86_64-linux-gnu --runtime runtime
test -s a.o && test -s items.o && test -s runtime/machlift_runtime.c || exit 1
for stage in mach ssa graph select allocate emit homes; do
  "$1" compile "$2" --target aarch64-linux-gnu --dump "$stage"
done
echo 'export func @main() -> i32 { return 0 }' >main.mach
"$1" interpret main.mach
for target in aarch64-apple-darwin aarch64-apple-macosx14.0 x86_64-apple-darwin x86_64-unknown-linux-gnu; do
  "$1" compile main.mach --target "$target"
done
