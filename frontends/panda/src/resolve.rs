//! Applies the table of bytecodes to each instruction, and looks up what its operands name.

use hashbrown::HashMap;
use mach::{Chunk, Representation, Type, did_you_mean};

use crate::bytecodes::{self, Action, Bytecode, Check, Place, Syntax, Typing};
use crate::lexer::Token;
use crate::parser::{Catch, Code, Instruction};
use crate::program::{ClassId, Field, Implementation, MethodId, Program, Ty};
use crate::{Result, literals, refuse};

/// A register of a frame. The accumulator comes first, and then the parameters.
pub type Slot = usize;
pub const ACC: Slot = 0;

pub struct Body {
    pub method: MethodId,
    pub steps: Vec<Step>,
    pub slot_names: Vec<String>,
    /// Each set of handlers that covers some step, in the order in which they are tried.
    pub handler_sets: Vec<Vec<Handler>>,
    /// The offset of the closing brace.
    pub end: usize,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Handler {
    pub class: ClassId,
    pub step: usize,
}

pub struct Step {
    pub bytecode: &'static Bytecode,
    pub offset: usize,
    pub inputs: Vec<Input>,
    pub output: Option<(Slot, Gives)>,
    pub subject: Subject,
    /// The class that its checks are about.
    pub class: ClassId,
    /// Those of the bytecode's that apply to what it names.
    pub checks: Vec<Check>,
    /// If it may throw and is covered: an index of the handler sets.
    pub handlers: Option<usize>,
}

#[derive(Clone, Copy)]
pub enum Input {
    /// With the offset of its mention.
    Slot(Slot, Need, usize),
    Constant(Type, i64),
}

#[derive(Clone, Copy)]
pub enum Need {
    Number(Type),
    /// A number of so many bits.
    Width(u32),
    Instance(ClassId),
    /// An array, and how its elements are stored if that matters.
    Array(Option<Chunk>),
}

#[derive(Clone, Copy)]
pub enum Gives {
    Number(Type),
    /// An instance, or null.
    Reference(ClassId),
    Instance(ClassId),
    Null,
    Copy,
    /// The input, now known to be of this class.
    Narrowed(ClassId),
    Element,
    Nothing,
}

pub enum Subject {
    None,
    Step(usize),
    Field(Field),
    Method(MethodId),
    String(Vec<u8>),
    Array(usize),
}

impl Need {
    fn of(ty: Ty) -> Need {
        if let Ty::Class(class) = ty { Need::Instance(class) } else { Need::Number(ty.held_as()) }
    }
}

impl Gives {
    pub fn of(ty: Ty) -> Gives {
        if let Ty::Class(class) = ty { Gives::Reference(class) } else { Gives::Number(ty.held_as()) }
    }
}

impl Step {
    fn may_throw(&self) -> bool {
        use Action::*;
        !self.checks.is_empty()
            || matches!(self.bytecode.action, CopyArray | NewArray | NewObject | Construct | Call | CallVirtual)
    }
}

pub fn bodies(program: &mut Program) -> Vec<Result<Body>> {
    let with_code = program.methods.iter().enumerate().filter_map(|(id, method)| match method.implementation {
        Implementation::Code(code) => Some((id, code)),
        _ => None,
    });
    with_code.collect::<Vec<_>>().into_iter().map(|(id, code)| body(program, id, code)).collect()
}

fn body<'s>(program: &mut Program<'s>, method: MethodId, code: &Code<'s>) -> Result<Body> {
    let mut labels = HashMap::new();
    if let Some((twice, _)) = code.labels.iter().find(|(label, step)| labels.insert(label.text, *step).is_some()) {
        return refuse(twice.offset, "this label is placed twice");
    }
    let params = (0..program.methods[method].params.len()).map(|number| format!("a{number}"));
    let slot_names = std::iter::once("acc".into()).chain(params).collect();
    let mut resolver = Resolver { program, method, labels, locals: HashMap::new(), slot_names };
    let mut steps: Vec<Step> = code.instructions.iter().map(|it| resolver.step(it)).collect::<Result<_>>()?;
    let catches: Vec<_> = code.catches.iter().map(|it| resolver.catch(it)).collect::<Result<_>>()?;
    let (mut handler_sets, mut known) = (Vec::new(), HashMap::new());
    for (at, step) in steps.iter_mut().enumerate().filter(|(_, step)| step.may_throw()) {
        let mut set: Vec<Handler> = catches.iter().filter(|(range, _)| range.contains(&at)).map(|it| it.1).collect();
        set.truncate(set.iter().position(|it| it.class == ClassId::OBJECT).map_or(set.len(), |last| last + 1));
        if !set.is_empty() {
            step.handlers = Some(*known.entry(set).or_insert_with_key(|set: &Vec<Handler>| {
                handler_sets.push(set.clone());
                handler_sets.len() - 1
            }));
        }
    }
    Ok(Body { method, steps, slot_names: resolver.slot_names, handler_sets, end: code.end })
}

struct Resolver<'p, 's> {
    program: &'p mut Program<'s>,
    method: MethodId,
    labels: HashMap<&'s str, usize>,
    locals: HashMap<u32, Slot>,
    slot_names: Vec<String>,
}

impl Resolver<'_, '_> {
    fn label(&self, label: Token) -> Result<usize> {
        let unknown = || format!("there is no such label{}", did_you_mean(label.text, self.labels.keys()));
        self.labels.get(label.text).map_or_else(|| refuse(label.offset, unknown()), |&step| Ok(step))
    }

    fn catch(&mut self, catch: &Catch) -> Result<(std::ops::Range<usize>, Handler)> {
        let class = catch.class.map_or(Ok(ClassId::OBJECT), |class| self.program.classes.class(class))?;
        let steps: Vec<usize> = catch.labels.iter().map(|&label| self.label(label)).collect::<Result<_>>()?;
        if steps[0] > steps[1] {
            return refuse(catch.labels[1].offset, "this range ends before it starts");
        }
        Ok((steps[0]..steps[1], Handler { class, step: steps[2] }))
    }

    /// The register that comes so many after the one that is named.
    fn register(&mut self, token: Token, after: usize) -> Result<Slot> {
        let digits = token.text.get(1..).filter(|digits| digits.bytes().all(|it| it.is_ascii_digit()));
        let number = digits.and_then(|digits| digits.parse::<u16>().ok()).map(|number| usize::from(number) + after);
        match (token.text.as_bytes()[0], number) {
            (b'v', Some(number)) => Ok(*self.locals.entry(number as u32).or_insert_with(|| {
                self.slot_names.push(format!("v{number}"));
                self.slot_names.len() - 1
            })),
            (b'a', Some(number)) if number < self.program.methods[self.method].params.len() => Ok(1 + number),
            (b'a', Some(number)) => refuse(token.offset, format!("this function has no parameter a{number}")),
            _ => refuse(token.offset, "expected a register, from v0 to v65535 or a parameter"),
        }
    }

    fn step(&mut self, instruction: &Instruction) -> Result<Step> {
        let Instruction { mnemonic, operands, overload } = instruction;
        let Some(bytecode) = bytecodes::find(mnemonic.text) else {
            let guess = did_you_mean(mnemonic.text, bytecodes::mnemonics());
            return refuse(
                mnemonic.offset,
                format!("there is no instruction `{}` in the static language{guess}", mnemonic.text),
            );
        };
        let (offset, class, checks) = (mnemonic.offset, ClassId::OBJECT, bytecode.checks.to_vec());
        let (inputs, subject) = (Vec::new(), Subject::None);
        let mut step = Step { bytecode, offset, inputs, output: None, subject, class, checks, handlers: None };
        match *bytecode.form.syntax {
            [syntax @ (Syntax::Call(_) | Syntax::CallWithAcc(_) | Syntax::CallRange)] => {
                self.call(&mut step, syntax, instruction)?
            }
            ref syntax if syntax.len() != operands.len() || overload.is_some() => {
                let plural = if syntax.len() == 1 { "" } else { "s" };
                return refuse(offset, format!("`{}` takes {} operand{plural}", mnemonic.text, syntax.len()));
            }
            _ => self.plain(&mut step, operands)?,
        }
        let class = &self.program.classes[step.class];
        step.checks.retain(|check| match check {
            Check::Loaded => class.flaw.is_some(),
            Check::Initialised => class.needs_initialising,
            _ => true,
        });
        Ok(step)
    }

    /// Looks up the operand that is neither a register nor a constant. Returns the type that it declares for a value.
    fn subject(&mut self, step: &mut Step, syntax: Syntax, token: Token) -> Result<Option<Ty>> {
        match syntax {
            Syntax::Label => step.subject = Subject::Step(self.label(token)?),
            Syntax::String => (step.subject, step.class) = (Subject::String(literals::string(token)?), ClassId::STRING),
            Syntax::Array => {
                let array = self.program.find_array(token)?;
                (step.subject, step.class) = (Subject::Array(array), self.program.arrays[array].class);
            }
            Syntax::Class => {
                step.class = self.program.classes.class(token)?;
                match (step.bytecode.action, self.program.classes[step.class].element) {
                    (Action::NewArray, None) => return refuse(token.offset, "expected the type of an array"),
                    (Action::NewObject, Some(_)) => return refuse(token.offset, "an array is made by `newarr`"),
                    _ => {}
                }
            }
            Syntax::Field | Syntax::Static => {
                let field = self.program.find_field(token)?;
                if field.is_static != (syntax == Syntax::Static) {
                    return refuse(
                        token.offset,
                        if field.is_static { "this field is static" } else { "this field is not static" },
                    );
                }
                (step.subject, step.class) = (Subject::Field(field), field.owner);
                return Ok(Some(field.ty));
            }
            _ => {}
        }
        Ok(None)
    }

    fn plain(&mut self, step: &mut Step, operands: &[Token]) -> Result<()> {
        let Bytecode { mnemonic, form, inputs, result, action, .. } = *step.bytecode;
        let mut declared =
            form.syntax.last().map_or(Ok(None), |&last| self.subject(step, last, operands[operands.len() - 1]))?;
        if action == Action::Return {
            declared = self.program.methods[self.method].result;
        }
        // The suffix of a field's instruction or of a return must suit what is declared.
        let stated =
            inputs.iter().chain([&result]).find(|it| matches!(it, Typing::Any32 | Typing::Any64 | Typing::Reference));
        if (declared.is_some() || action == Action::Return) && stated.copied() != declared.map(kind_of) {
            let name = declared.map_or("void", |ty| self.program.classes.name(ty));
            let what = if action == Action::Return { "a result" } else { "a field" };
            return refuse(step.offset, format!("`{mnemonic}` is not for {what} of type {name}"));
        }
        for (&place, &typing) in form.reads.iter().zip(inputs) {
            let need = need(typing, declared, step.class);
            step.inputs.push(match (place, need) {
                (Place::Acc, _) => Input::Slot(ACC, need, step.offset),
                (Place::Register(at), _) => Input::Slot(self.register(operands[at], 0)?, need, operands[at].offset),
                (Place::Constant(at, _), Need::Number(ty)) if ty.is_float() => {
                    Input::Constant(ty, literals::float(operands[at], ty)?)
                }
                (Place::Constant(at, bits), Need::Number(ty)) => {
                    Input::Constant(ty, literals::immediate(operands[at], bits.min(ty.bits()))?)
                }
                (Place::Zero, Need::Number(ty)) => Input::Constant(ty, 0),
                _ => unreachable!("in the table, a constant is a number"),
            });
        }
        let gives = match (result, declared) {
            (Typing::Any32 | Typing::Any64 | Typing::Reference, _) => declared.map_or(Gives::Copy, Gives::of),
            (Typing::Named, _) if action == Action::Cast => Gives::Narrowed(step.class),
            (Typing::Named, _) if action == Action::LoadClass => Gives::Instance(ClassId::CLASS),
            (Typing::Named, _) => Gives::Instance(step.class),
            (Typing::Element, _) => Gives::Element,
            (Typing::Null, _) => Gives::Null,
            _ => number(result).map_or(Gives::Nothing, Gives::Number),
        };
        step.output = match form.writes {
            Some(Place::Register(at)) => Some((self.register(operands[at], 0)?, gives)),
            place => place.map(|_| (ACC, gives)),
        };
        Ok(())
    }

    fn call(&mut self, step: &mut Step, syntax: Syntax, instruction: &Instruction) -> Result<()> {
        let Some((&name, operands)) = instruction.operands.split_first() else {
            return refuse(step.offset, "a call names a function");
        };
        let id = self.program.find_method(name, instruction.overload.as_deref())?;
        let (callee, action) = (&self.program.methods[id], step.bytecode.action);
        let (has_receiver, constructs) = (callee.has_receiver, action == Action::Construct);
        if constructs && !(callee.is_constructor && has_receiver) {
            return refuse(name.offset, "this is not a constructor: a `ctor` whose first parameter is of its record");
        }
        if action == Action::CallVirtual && !has_receiver {
            return refuse(name.offset, "this function is static, so a call of it cannot be virtual");
        }
        if matches!(callee.implementation, Implementation::NestedArrays) && !constructs {
            return refuse(name.offset, "the constructor of an array is only for `initobj`");
        }
        // The records of the library's static functions are only names.
        let is_only_name = matches!(callee.implementation, Implementation::Library(_)) && !has_receiver;
        (step.subject, step.class) =
            (Subject::Method(id), callee.owner.filter(|_| !is_only_name).unwrap_or(ClassId::OBJECT));
        step.checks
            .retain(|&check| constructs || check != if has_receiver { Check::Initialised } else { Check::NotNull });
        let gives =
            if constructs { Gives::Instance(step.class) } else { callee.result.map_or(Gives::Nothing, Gives::of) };
        step.output = Some((ACC, gives));
        let params = callee.params[usize::from(constructs)..].to_vec();
        let arguments = self.arguments(instruction.mnemonic, syntax, operands, params.len())?;
        step.inputs =
            arguments.into_iter().zip(params).map(|((slot, at), ty)| Input::Slot(slot, Need::of(ty), at)).collect();
        Ok(())
    }

    /// The registers that a call passes, each with the offset of its mention. Those that it leaves out are v0.
    fn arguments(
        &mut self,
        mnemonic: Token,
        syntax: Syntax,
        operands: &[Token],
        count: usize,
    ) -> Result<Vec<(Slot, usize)>> {
        let omitted = Token { text: "v0", ..mnemonic };
        let (room, registers, position) = match (syntax, operands) {
            (Syntax::CallRange, [] | [_]) => {
                let first = operands.first().copied().unwrap_or(omitted);
                self.register(first, 0)?;
                return (0..count).map(|after| Ok((self.register(first, after)?, first.offset))).collect();
            }
            (Syntax::Call(room), _) if operands.len() <= room => (room, operands, None),
            (Syntax::CallWithAcc(room), [registers @ .., position]) if registers.len() <= room => {
                (room, registers, Some(*position))
            }
            _ => return refuse(mnemonic.offset, format!("`{}` does not take this number of operands", mnemonic.text)),
        };
        let written = registers.iter().copied().chain(std::iter::repeat(omitted)).take(room);
        let mut slots: Vec<_> =
            written.map(|token| Ok((self.register(token, 0)?, token.offset))).collect::<Result<_>>()?;
        if let Some(position) = position {
            match usize::try_from(literals::integer(position, 64)?) {
                Ok(at) if at <= room => slots.insert(at, (ACC, position.offset)),
                _ => return refuse(position.offset, format!("the position of the accumulator is from 0 to {room}")),
            }
        }
        if count > slots.len() {
            return refuse(
                mnemonic.offset,
                format!("`{}` passes at most {} arguments, and the function takes {count}", mnemonic.text, slots.len()),
            );
        }
        Ok(slots)
    }
}

fn kind_of(ty: Ty) -> Typing {
    match ty.held_as().representation() {
        _ if ty.held_as().is_managed() => Typing::Reference,
        Representation::I32 | Representation::F32 => Typing::Any32,
        Representation::I64 | Representation::F64 => Typing::Any64,
        Representation::V128 => unreachable!("Panda has no vectors"),
    }
}

fn number(typing: Typing) -> Option<Type> {
    match typing {
        Typing::I32 => Some(Type::I32),
        Typing::I64 => Some(Type::I64),
        Typing::F32 => Some(Type::F32),
        Typing::F64 => Some(Type::F64),
        _ => None,
    }
}

fn need(typing: Typing, declared: Option<Ty>, owner: ClassId) -> Need {
    match (typing, declared) {
        (Typing::Any32 | Typing::Any64 | Typing::Reference, Some(ty)) => Need::of(ty),
        (Typing::Any32, _) => Need::Width(32),
        (Typing::Any64, _) => Need::Width(64),
        (Typing::Reference, _) => Need::Instance(ClassId::OBJECT),
        (Typing::Owner, _) => Need::Instance(owner),
        (Typing::Elements(chunk), _) => Need::Array(Some(chunk)),
        (Typing::AnyArray, _) => Need::Array(None),
        _ => Need::Number(number(typing).expect("in the table, the other typings are only for results")),
    }
}
