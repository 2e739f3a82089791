"""Runs within gdb, and writes what it shows of a program to the file `trace`, in terms that no compiler chooses.

A line is `stop KEY`, `frame FUNCTION:LINE`, `shown TEXT`, or `variable NAME<tab>TYPE<tab>SCALARS`, where a scalar that
is optimised out is `?`.
"""

import functools
import re
from collections.abc import Iterator
from pathlib import Path

import gdb  # type: ignore[import-untyped]

trace: list[str] = []

# On arm64 clang does not say where thread-local data is.
UNPLACED = ["own"] if "aarch64" in gdb.selected_inferior().architecture().name() else []


def masked(text: str) -> str:
    """Without addresses, and without the symbols of string literals, which clang leaves out of its objects."""
    return re.sub(r"0x[0-9a-f]+( <\.?str[.\d]*>)?", "0x", text).strip().replace("\n", " ")


def scalars(value: gdb.Value) -> Iterator[str]:
    kind = value.type.strip_typedefs()
    if kind.code == gdb.TYPE_CODE_ARRAY:
        low, high = kind.range()
        for index in range(low, high + 1):
            yield from scalars(value[index])
    elif kind.code in (gdb.TYPE_CODE_STRUCT, gdb.TYPE_CODE_UNION):
        members = [it for it in kind.fields() if hasattr(it, "bitpos")]
        # The other members of a union may show the bytes of an address, or bytes that nothing has written.
        for member in members[:1] if kind.code == gdb.TYPE_CODE_UNION else members:
            yield from scalars(value[member])
    elif value.is_optimized_out:
        yield "?"
    elif kind.code in (gdb.TYPE_CODE_REF, gdb.TYPE_CODE_RVALUE_REF):
        yield "reference"
    elif kind.code == gdb.TYPE_CODE_PTR:
        yield pointer(int(value))
    else:
        yield str(value).replace(" ", "")


@functools.cache
def pointer(address: int) -> str:
    # A string literal has no symbol of its own, and no name that starts with a dot is the program's.
    symbol = re.match(r"([a-z]\w*(?: \+ \d+)?) in section \.(?:data|bss|text)", run(f"info symbol {address}"))
    return symbol[1].replace(" ", "") if symbol else "address" if address else "null"


def run(command: str) -> str:
    try:
        return str(gdb.execute(command, to_string=True))
    except gdb.error as error:
        return f"error: {error}"


described: dict[tuple[str, bytes], str] = {}


def show(symbol: gdb.Symbol, frame: gdb.Frame) -> None:
    try:
        value = symbol.value(frame)
        # Walking a large array takes long, and it seldom changes.
        if value.type.sizeof > 16 and value.address is not None:
            key = (str(value.type), bytes(gdb.selected_inferior().read_memory(value.address, value.type.sizeof)))
            text = described.get(key) or described.setdefault(key, " ".join(scalars(value)))
        else:
            text = " ".join(scalars(value))
    except gdb.error as error:
        text = "?" if "optimized out" in str(error) else masked(f"error: {error}")
    trace.append(f"variable {symbol.name}\t{symbol.type}\t{text}")


def blocks_out_of(block: gdb.Block) -> Iterator[gdb.Block]:
    while block.function is None:
        yield block
        block = block.superblock
    yield block


def frames() -> Iterator[gdb.Frame]:
    frame = gdb.newest_frame()
    while frame is not None and frame.function() is not None:
        yield frame
        frame = frame.older()


def show_frames(shows_all: bool) -> None:
    for frame in frames():
        line = frame.find_sal().line
        trace.append(f"frame {frame.name()}:{line}")
        for block in blocks_out_of(frame.block()):
            arguments = [it for it in block if it.is_argument]
            for symbol in arguments + sorted((it for it in block if it.is_variable), key=lambda it: it.name):
                if (symbol.is_argument or symbol.line < line or shows_all) and not symbol.type.dynamic:
                    show(symbol, frame)


def show_globals() -> None:
    frame = gdb.newest_frame()
    symbols = [it for block in (frame.block().global_block, frame.block().static_block) for it in block]
    # clang also describes those that it has given no storage.
    variables = [it for it in symbols if it.is_variable and it.addr_class != gdb.SYMBOL_LOC_OPTIMIZED_OUT]
    for symbol in sorted((it for it in variables if it.name not in UNPLACED), key=lambda it: it.name):
        show(symbol, frame)


@functools.cache
def locals_of(start: int) -> list[gdb.Symbol]:
    function = list(blocks_out_of(gdb.block_for_pc(start)))[-1]
    addresses = [it.pc for it in function.function.symtab.linetable() if function.start <= it.pc < function.end]
    blocks = {(it.start, it.end, len(list(it))): it for at in addresses for it in blocks_out_of(gdb.block_for_pc(at))}
    variables = [it for block in blocks.values() for it in block if it.is_variable and not it.type.dynamic]
    return [it for it in variables if it.needs_frame]


def clear_locals(frame: gdb.Frame) -> None:
    """So that they agree before they are assigned too. The program goes wrong if one is said to be elsewhere."""
    for symbol in locals_of(frame.pc()):
        value = symbol.value(frame)
        gdb.selected_inferior().write_memory(value.address, bytes(value.type.sizeof))


def is_running() -> bool:
    return bool(gdb.selected_inferior().pid) and gdb.newest_frame().function() is not None


def step(source: str, start: str, most: int) -> None:
    """Steps from the start of a function. A line that ends in `// gdb: A; B` has those run at its first stop."""
    lines = enumerate(Path(source).read_text().splitlines(), 1)
    commands = {number: text.split("// gdb: ")[1].split("; ") for number, text in lines if "// gdb: " in text}
    run("tbreak main")
    run("continue")
    if start != "main":
        clear_locals(gdb.newest_frame())
        run(f"tbreak {start}")
        run("continue")
    show_globals()
    calls: list[tuple[str, int]] = []
    for count in range(most):
        if not is_running():
            break
        frame = gdb.newest_frame()
        now = [(it.name(), it.older().pc() if it.older() else 0) for it in frames()][::-1]
        if now != calls[: len(now)]:
            clear_locals(frame)
        calls = now
        trace.append(f"stop {count}")
        show_frames(shows_all=True)
        if count == most - 1:
            show_globals()
        is_in_source = frame.find_sal().symtab.filename == source
        for command in commands.pop(frame.find_sal().line, []) if is_in_source else []:
            shown = run(command)
            trace.append(f"shown {command}: {masked(shown if command != 'finish' else run('output $'))}")
        run("step")
    Path("trace").write_text("\n".join(trace) + "\n")


def watch(source: str, most: int) -> None:
    """Stops at each line with a `TICK`, which counts in `ticks`, and in every copy of that line."""
    ticking = {number for number, text in enumerate(Path(source).read_text().splitlines(), 1) if "TICK;" in text}
    run("tbreak main")
    run("continue")
    table = gdb.lookup_global_symbol("main").symtab.linetable()
    addresses = {it.pc for it in table if it.line in ticking}
    for address in addresses:
        gdb.Breakpoint(f"*{address}", internal=True)
    last = -1
    while True:
        # At the first instruction of an inlined call, gdb shows the caller until it is told to step in.
        pc = gdb.newest_frame().pc()
        while pc in addresses and gdb.newest_frame().pc() == pc and gdb.newest_frame().find_sal().line not in ticking:
            run("step")
        if gdb.newest_frame().pc() == pc and pc in addresses:
            ticks = int(gdb.parse_and_eval("ticks"))
            if ticks >= most:
                break
            if ticks != last:
                trace.append(f"stop {ticks}")
                show_frames(shows_all=False)
            last = ticks
        run("continue")
        if not is_running():
            break
    Path("trace").write_text("\n".join(trace) + "\n")
