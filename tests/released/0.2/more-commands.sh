#!/bin/sh
# NEVER EDIT. The commands and flags of 0.2 for LLVM IR, C and C++, the levels and debugging; and the ops of x86-64 alone.
# usage: more-commands.sh MACHLIFT FILE.mach
for level in 0 1 2 3; do "$1" compile "$2" -O$level -g --debug-prefix-map /old=/new; done
"$1" compile "$2" --target aarch64-linux-gnu --cpu armv8.1-a --dump passes
echo 'define i32 @main() { ret i32 0 }' >main.ll
"$1" check main.ll
"$1" compile main.ll
"$1" interpret main.ll
echo 'int main() { return 0; }' | tee main.c >main.cpp
"$1" cc -O2 main.c -o from_c
"$1" c++ -g main.cpp -o from_cpp
./from_c
./from_cpp
"$1" compile - --target x86_64-linux-gnu -o long.o <<'END'
export func @long(%x: f64) -> f64 {
    %a = f80.offloat %x; %b = f80.add %a, %a; %b = f80.sub %b, %a; %b = f80.mul %b, %a; %b = f80.div %b, %a
    f80.push %b; %b = f80.pop
    %order = f80.compare %a, %b; %x = f80.tofloat %b
    return %x
}
END
