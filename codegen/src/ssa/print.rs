//! Prints the graph as text, or for Graphviz.

use std::fmt::{self, Display, Formatter};

use mach::flow::Block;
use mach::{InstructionText, Representation, SymbolText};

use super::{Access, Graph, Kind, LoopId, Passed, Terminator, Value};
use crate::input::Input;
use crate::machine::Passing;

struct Printer<'a> {
    graph: &'a Graph,
    input: Input<'a>,
}

impl Graph {
    /// The blocks as text, without the function's name.
    pub(crate) fn display<'a>(&'a self, input: Input<'a>) -> impl Display {
        let printer = Printer { graph: self, input };
        fmt::from_fn(move |out| self.order.iter().try_for_each(|&block| printer.block(out, block)))
    }

    pub(crate) fn drawing<'a>(&'a self, input: Input<'a>) -> impl Display {
        fmt::from_fn(move |out| Printer { graph: self, input }.drawing(out))
    }
}

fn commas(items: impl Iterator<Item = String>) -> String {
    items.collect::<Vec<_>>().join(", ")
}

fn plus(base: impl Display, offset: i32) -> String {
    if offset == 0 { base.to_string() } else { format!("{base}{offset:+}") }
}

impl Printer<'_> {
    /// A constant is written where it is read.
    fn value(&self, value: Value) -> String {
        let node = &self.graph.nodes[value];
        match node.kind {
            Kind::Const(bits) => match node.ty.representation() {
                Representation::F32 => format!("{:?}", f32::from_bits(bits as u32)),
                Representation::F64 => format!("{:?}", f64::from_bits(bits as u64)),
                Representation::I32 | Representation::I64 => bits.to_string(),
                Representation::V128 => format!("{}({bits:#x})", node.ty),
            },
            Kind::Symbol(symbol, offset) => plus(SymbolText(self.input.module, symbol), offset),
            Kind::Slot(slot, offset) => plus(format_args!("slot{}", slot.index()), offset),
            Kind::Frame(offset) => format!("frame{offset:+}"),
            Kind::Incoming(offset) => format!("incoming+{offset}"),
            _ => format!("v{}", value.index()),
        }
    }

    fn values(&self, values: &[Value]) -> String {
        commas(values.iter().map(|&it| self.value(it)))
    }

    fn place(&self, place: Passing) -> String {
        match place {
            Passing::Register(reg) => (self.input.target.isa.register_name)(reg),
            Passing::State(offset) => format!("state+{offset}"),
            Passing::Stack(offset, _) => format!("stack+{offset}"),
        }
    }

    /// Those of the values from the index `first` on, each with its place.
    fn passed(&self, passed: Passed, first: usize) -> String {
        commas(
            self.graph.passed(passed).skip(first).map(|(it, to)| format!("{} in {}", self.value(it), self.place(to))),
        )
    }

    fn call(&self, list: &[Value]) -> String {
        format!("{}({})", self.value(list[0]), self.values(&list[1..]))
    }

    fn lowered_call(&self, passed: Passed) -> String {
        format!("{}({})", self.value(self.graph.list(passed.values)[0]), self.passed(passed, 1))
    }

    fn access(&self, Access { op, chunk, offset }: Access, operands: &[Value]) -> String {
        let rest: String = operands[1..].iter().map(|&it| format!(", {}", self.value(it))).collect();
        format!("{op}.{chunk} [{}]{rest}", plus(self.value(operands[0]), offset))
    }

    fn label(&self, block: Block) -> String {
        format!("b{}", self.graph.blocks[block].position)
    }

    fn operation(&self, value: Value) -> String {
        let (graph, node) = (self.graph, &self.graph.nodes[value]);
        let operands = graph.operands(node);
        let args = self.values(operands);
        match node.kind {
            Kind::Const(_) | Kind::Symbol(..) | Kind::Slot(..) | Kind::Frame(_) | Kind::Incoming(_) => {
                self.value(value)
            }
            Kind::Phi(_) => "phi".into(),
            Kind::Pure(op) | Kind::Impure(op) => format!("{op} {args}"),
            Kind::Load(access) | Kind::Store(access) => self.access(access, operands),
            Kind::Atomic(access, ordering) => format!("{} {ordering}", self.access(access, operands)),
            Kind::Check => format!("check {args}"),
            Kind::ThreadLocal(symbol) => format!("thread_local {}", SymbolText(self.input.module, symbol)),
            Kind::Alloc(blocks) => {
                format!("alloc {}", commas(graph.heap_blocks[blocks.range()].iter().map(|it| it.bytes.to_string())))
            }
            Kind::Exception(_) => "exception".into(),
            Kind::Landing(index) => format!("landing {index}"),
            Kind::CellLoad(cell) => format!("cell_load cell{}", cell.index()),
            Kind::CellStore(cell) => format!("cell_store cell{}, {args}", cell.index()),
            Kind::CellStoreAlways(cell) => format!("cell_store.always cell{}, {args}", cell.index()),
            Kind::Param(index) => format!("param {index}"),
            Kind::Call(callee, ..) => format!("{} {}", callee.op, self.call(operands)),
            Kind::Result(index) => format!("result {index}"),
            Kind::VaArgStruct(_) => format!("va_arg.struct {args}"),
            Kind::LoweredParam(place) => format!("param in {}", self.place(place)),
            Kind::LoweredCall(callee, passed) => format!("{} {}", callee.op, self.lowered_call(passed)),
            Kind::LoweredResult(place) => format!("result in {}", self.place(place)),
            Kind::LoweredAlloca => format!("alloca {args}"),
            Kind::LifetimeStart(slot) => format!("lifetime_start slot{}", slot.index()),
            Kind::Replaced(new) => format!("replaced by {}", self.value(new)),
        }
    }

    fn node(&self, out: &mut Formatter, value: Value) -> fmt::Result {
        let node = &self.graph.nodes[value];
        write!(out, "    ")?;
        if node.kind.gives_value() {
            write!(out, "v{}: {} = ", value.index(), node.ty)?;
        }
        write!(out, "{}", self.operation(value).trim_end())?;
        match self.graph.debug.names.get(value.index()) {
            Some(&Some(reg)) => writeln!(out, "  // {}", InstructionText::reg(self.input.function, reg)),
            _ => writeln!(out),
        }
    }

    fn terminator(&self, block: Block) -> String {
        let graph = self.graph;
        let successors = commas(graph.successors(block).iter().map(|&it| self.label(it)));
        match graph.blocks[block].terminator {
            Terminator::Jump(target, arguments) => {
                let passed = graph.phis(target).iter().zip(graph.list(arguments)).filter(|it| *it.0 != Value::NONE);
                format!("jump {successors}({})", commas(passed.map(|(_, &it)| self.value(it))))
            }
            Terminator::Branch(value, _) => format!("branch {}, {successors}", self.value(value)),
            Terminator::Switch(value, index) => {
                let cases = graph.switches[index as usize].cases.iter().map(|&(case, target)| {
                    format!("{}: {}", case.map_or("default".into(), |it| it.to_string()), self.label(target))
                });
                format!("switch {}, {}", self.value(value), commas(cases))
            }
            Terminator::IndirectJump(value, _) => format!("jump {} among {successors}", self.value(value)),
            Terminator::Try(..) => format!("try {successors}"),
            Terminator::Invoke(..) => format!("invoked {successors}"),
            Terminator::Return(list) => format!("return {}", self.values(graph.list(list))),
            Terminator::TailCall(_, list) => format!("tailcall {}", self.call(graph.list(list))),
            Terminator::LoweredReturn(passed) => format!("return {}", self.passed(passed, 0)),
            Terminator::LoweredTailCall(passed) => format!("tailcall {}", self.lowered_call(passed)),
            Terminator::Raise(op, value) => format!("{op} {}", self.value(value)),
            Terminator::Trap => "trap".into(),
        }
    }

    fn block(&self, out: &mut Formatter, block: Block) -> fmt::Result {
        let graph = self.graph;
        write!(out, "  {}:{}", self.label(block), if graph.blocks[block].cold { " cold" } else { "" })?;
        match graph.loops.innermost[block] {
            LoopId::NONE => writeln!(out)?,
            id => writeln!(out, " in the loop of {}", self.label(graph.loops.all[id].header))?,
        }
        graph.phis(block).iter().filter(|&&phi| phi != Value::NONE).try_for_each(|&phi| self.node(out, phi))?;
        graph.nodes_of(block).try_for_each(|(value, _)| self.node(out, value))?;
        writeln!(out, "    {}", self.terminator(block).trim_end())
    }

    fn drawing(&self, out: &mut Formatter) -> fmt::Result {
        let quoted =
            |text: String| text.replace('\\', "\\\\").replace('"', "\\\"").replace('&', "&amp;").replace('\n', "\\l");
        let name = quoted(SymbolText(self.input.module, self.input.function.symbol).to_string());
        writeln!(out, "digraph {{\n  label=\"{name}\"\n  node [shape=box, fontname=monospace]")?;
        for &block in &self.graph.order {
            let (label, text) = (self.label(block), fmt::from_fn(|out| self.block(out, block)).to_string());
            writeln!(out, "  {label} [label=\"{}\"]", quoted(text))?;
            self.graph.successors(block).iter().try_for_each(|&to| writeln!(out, "  {label} -> {}", self.label(to)))?;
        }
        writeln!(out, "}}")
    }
}
