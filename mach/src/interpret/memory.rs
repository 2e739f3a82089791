//! Memory as separate objects. Each lies in the middle of 4 GiB of addresses of its own, which are never used again,
//! so an address tells which object it was derived from. Those that `relative` data joins share one such range.

use super::{Cause, Fault, Step, Value, undefined, unsupported};
use crate::{Data, Definition, Module, Symbol, SymbolText};

/// Keeps addresses far from the integers that programs commonly use.
const FIRST_OBJECT: i64 = 0x5a3c_0000;
const START: i64 = 1 << 31;
/// What an object counts for beside its bytes.
pub(super) const OVERHEAD: u64 = 64;
/// The part of that which outlasts it.
const REMAINS: u64 = 24;
/// The range of addresses for objects that must lie within 2 GiB of one another.
const SHARED_RANGE: i64 = FIRST_OBJECT - 1;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kind {
    Data {
        symbol: Symbol,
        read_only: bool,
    },
    /// A function, or something that the module does not define.
    Opaque(Symbol),
    /// What the program is given: its arguments, or the state block.
    Given,
    Managed,
    Collected,
    Malloc,
    Freed,
    Local,
    /// A slot outside its lifetimes.
    Dormant,
    /// A local whose frame or `alloca` has ended.
    Gone,
}

struct Object {
    kind: Kind,
    /// Its bytes, and then for each a mask of the bits that are defined.
    contents: Box<[u8]>,
}

impl Object {
    fn size(&self) -> usize {
        self.contents.len() / 2
    }
}

/// The place of an object in the shared range.
struct Neighbour {
    /// The lowest address that counts as derived from it.
    from: i64,
    start: i64,
    index: usize,
}

pub(super) struct Memory<'a> {
    module: &'a Module,
    objects: Vec<Object>,
    neighbours: Vec<Neighbour>,
    /// By symbol.
    pub addresses: Vec<i64>,
    used: u64,
    limit: u64,
}

impl<'a> Memory<'a> {
    pub fn new(module: &'a Module, limit: u64) -> Self {
        let addresses = vec![0; module.symbols().len()];
        Self { module, objects: Vec::new(), neighbours: Vec::new(), addresses, used: 0, limit }
    }

    /// Moves the objects of some symbols, each with its alignment, into the shared range, with equal room around each.
    pub fn bring_together(&mut self, symbols: &[(Symbol, u32)]) -> Step {
        let index_of = |symbol: Symbol| self.find(self.addresses[symbol]).expect("it was allocated").0;
        let indices: Vec<usize> = symbols.iter().map(|&(symbol, _)| index_of(symbol)).collect();
        let sizes = indices.iter().zip(symbols).map(|(&at, it)| self.objects[at].size() as i64 + i64::from(it.1));
        let margin = (START - sizes.sum::<i64>()) / (2 * symbols.len() as i64 + 1);
        if margin < 1 {
            return Err(Fault(Cause::Limit, "what `relative` data joins does not fit in 2 GiB".into()));
        }
        let mut from = SHARED_RANGE << 32;
        for (&(symbol, align), index) in symbols.iter().zip(indices) {
            let start = ((from + margin) as u64).next_multiple_of(align.into()) as i64;
            self.neighbours.push(Neighbour { from, start, index });
            self.addresses[symbol] = start;
            from = start + self.objects[index].size() as i64 + margin;
        }
        Ok(())
    }

    /// Sets all of an object, even if it is read-only.
    pub fn initialise(&mut self, start: i64, contents: &[u8]) {
        let (index, _) = self.find(start).expect("it was allocated");
        let (bytes, defined) = self.objects[index].contents.split_at_mut(contents.len());
        bytes.copy_from_slice(contents);
        defined.fill(u8::MAX);
    }

    pub fn give(&mut self, contents: &[u8]) -> Step<i64> {
        self.allocate(Kind::Given, contents.len() as u64).inspect(|&start| self.initialise(start, contents))
    }

    pub fn charge(&mut self, bytes: u64) -> Step {
        match self.used.checked_add(bytes).filter(|&total| total <= self.limit) {
            Some(total) => self.used = total,
            None => return Err(Fault(Cause::Limit, format!("the limit of {} bytes is reached", self.limit))),
        }
        Ok(())
    }

    pub fn refund(&mut self, bytes: u64) {
        self.used -= bytes;
    }

    pub fn allocate(&mut self, kind: Kind, size: u64) -> Step<i64> {
        if size > Data::MAX_BYTES {
            return Err(Fault(Cause::Limit, format!("an object of {size} bytes is above the limit of 1 GiB")));
        }
        self.charge(size + OVERHEAD)?;
        let address = self.mark() | START;
        self.objects.push(Object { kind, contents: vec![0; 2 * size as usize].into() });
        Ok(address)
    }

    /// The size of what `malloc` gave.
    pub fn allocated_size(&self, address: i64) -> Step<u64> {
        match self.find(address).map(|(index, offset)| (&self.objects[index], offset)) {
            Some((object @ Object { kind: Kind::Malloc, .. }, 0)) => Ok(object.size() as u64),
            Some((Object { kind: Kind::Freed, .. }, 0)) => undefined("this memory has been freed already"),
            _ => undefined("this address does not come from `malloc`"),
        }
    }

    pub fn free(&mut self, address: i64) -> Step {
        self.allocated_size(address).map(|_| _ = self.end(address))
    }

    /// Ends the life of a local or a block, and returns its size.
    pub fn end(&mut self, address: i64) -> u64 {
        let (index, _) = self.find(address).expect("it was allocated");
        let kind = match self.objects[index].kind {
            Kind::Local | Kind::Dormant => Kind::Gone,
            Kind::Managed => Kind::Collected,
            _ => Kind::Freed,
        };
        let size = std::mem::replace(&mut self.objects[index], Object { kind, contents: Box::new([]) }).size() as u64;
        self.refund(size + OVERHEAD - REMAINS);
        size
    }

    /// Starts or ends a lifetime of a slot, and returns its size. Its contents are lost either way.
    pub fn set_alive(&mut self, address: i64, is_alive: bool) -> u64 {
        let (index, _) = self.find(address).expect("it was allocated");
        let slot = &mut self.objects[index];
        slot.kind = if is_alive { Kind::Local } else { Kind::Dormant };
        slot.contents.fill(0);
        slot.size() as u64
    }

    /// Every later object has a higher address than this, and every earlier one a lower.
    pub fn mark(&self) -> i64 {
        (FIRST_OBJECT + self.objects.len() as i64) << 32
    }

    fn find(&self, address: i64) -> Option<(usize, i64)> {
        if address >> 32 == SHARED_RANGE {
            let nearest = self.neighbours[..self.neighbours.partition_point(|it| it.from <= address)].last()?;
            return Some((nearest.index, address - nearest.start));
        }
        let index = usize::try_from((address >> 32) - FIRST_OBJECT).ok().filter(|&it| it < self.objects.len())?;
        Some((index, (address & 0xffff_ffff) - START))
    }

    pub fn address_of(&self, symbol: Symbol) -> i64 {
        self.addresses[symbol]
    }

    pub fn is_managed(&self, address: i64) -> bool {
        self.find(address).is_some_and(|(index, _)| self.objects[index].kind == Kind::Managed)
    }

    pub fn is_start(&self, address: i64) -> bool {
        matches!(self.find(address), Some((_, 0)))
    }

    pub fn callee(&self, address: i64) -> Step<Symbol> {
        match self.find(address).map(|(index, offset)| (self.objects[index].kind, offset)) {
            Some((Kind::Opaque(symbol), 0)) if self.module.symbol_info(symbol).definition != Definition::Label => {
                Ok(symbol)
            }
            _ => undefined("the callee is not the address of a function"),
        }
    }

    pub fn data(&self, symbol: Symbol) -> Option<&[u8]> {
        let (index, offset) = self.find(self.addresses[symbol])?;
        let object = &self.objects[index];
        let size = matches!(object.kind, Kind::Data { .. }).then(|| object.size() as u64 - offset as u64)?;
        self.read(self.addresses[symbol], size).ok()
    }

    fn describe(&self, kind: Kind) -> String {
        match kind {
            Kind::Data { symbol, .. } | Kind::Opaque(symbol) => SymbolText(self.module, symbol).to_string(),
            Kind::Local | Kind::Dormant | Kind::Gone => "a block on the stack".into(),
            Kind::Given => "a block that the program was given".into(),
            Kind::Managed | Kind::Collected => "a heap block".into(),
            Kind::Malloc | Kind::Freed => "a block from `malloc`".into(),
        }
    }

    fn range(&self, verb: &str, address: i64, size: u64) -> Step<(usize, std::ops::Range<usize>)> {
        let Some((index, offset)) = self.find(address) else {
            return undefined(format!("this {verb} at {address:#x}, which is in no object"));
        };
        let (kind, length) = (&self.objects[index].kind, self.objects[index].size());
        match *kind {
            Kind::Gone => undefined(format!("this {verb} stack whose frame or `alloca` has ended")),
            Kind::Dormant => undefined(format!("this {verb} a slot outside its lifetime")),
            Kind::Freed => undefined(format!("this {verb} memory that has been freed")),
            Kind::Collected => undefined(format!("this {verb} a heap block that no root kept through a collection")),
            Kind::Opaque(symbol)
                if matches!(self.module.symbol_info(symbol).definition, Definition::Function | Definition::Label) =>
            {
                undefined(format!("this {verb} the code of {}", self.describe(*kind)))
            }
            Kind::Opaque(_) => unsupported(format!("the interpreter has no contents for {}", self.describe(*kind))),
            _ if offset >= 0 && (offset as u64).saturating_add(size) <= length as u64 => {
                Ok((index, offset as usize..offset as usize + size as usize))
            }
            _ => undefined(format!(
                "out of bounds: this {verb} {size} byte{} at offset {offset} of {}, which has {}",
                if size == 1 { "" } else { "s" },
                self.describe(*kind),
                length
            )),
        }
    }

    /// Some bytes, and the masks of their defined bits.
    fn readable(&self, address: i64, size: u64) -> Step<(&[u8], &[u8])> {
        let (index, range) = self.range("reads", address, size)?;
        let (bytes, defined) = self.objects[index].contents.split_at(self.objects[index].size());
        Ok((&bytes[range.clone()], &defined[range]))
    }

    /// Bytes that must be defined.
    pub fn read(&self, address: i64, size: u64) -> Step<&[u8]> {
        let (bytes, defined) = self.readable(address, size)?;
        let Some(at) = defined.iter().position(|&mask| mask != u8::MAX) else { return Ok(bytes) };
        let (index, offset) = self.find(address + at as i64).expect("it is readable");
        undefined(format!(
            "this reads byte {offset} of {}, which is undefined",
            self.describe(self.objects[index].kind)
        ))
    }

    /// Up to eight bytes, defined or not, with zeros above.
    pub fn load(&self, address: i64, size: u64) -> Step<Value> {
        let (bytes, defined) = self.readable(address, size)?;
        let undefined = !little_endian(defined) & (u64::MAX >> (64 - 8 * size)) as i64;
        Ok(Value { undefined, ..little_endian(bytes).into() })
    }

    pub fn require_readable(&self, address: i64, size: u64) -> Step {
        self.readable(address, size).map(drop)
    }

    /// Writes the low bytes of a value, up to eight.
    pub fn store(&mut self, address: i64, size: u64, value: Value) -> Step {
        let (bytes, defined) = self.writable(address, size)?;
        bytes.copy_from_slice(&value.bits.to_le_bytes()[..size as usize]);
        defined.copy_from_slice(&(!value.undefined).to_le_bytes()[..size as usize]);
        Ok(())
    }

    /// Sets each byte to the lowest of a value.
    pub fn fill(&mut self, address: i64, size: u64, value: Value) -> Step {
        let (bytes, defined) = self.writable(address, size)?;
        bytes.fill(value.bits as u8);
        defined.fill(!value.undefined as u8);
        Ok(())
    }

    /// Up to eight bytes that must be defined, with zeros above.
    pub fn integer(&self, address: i64, size: u64) -> Step<i64> {
        self.read(address, size).map(little_endian)
    }

    /// The bytes before the first zero, or the first `most` bytes.
    pub fn string(&self, address: i64, most: u64) -> Step<&[u8]> {
        let mut length = 0;
        while length < most && self.read(address.wrapping_add(length as i64), 1)? != [0] {
            length += 1;
        }
        self.read(address, length)
    }

    fn writable(&mut self, address: i64, size: u64) -> Step<(&mut [u8], &mut [u8])> {
        let (index, range) = self.range("writes", address, size)?;
        if let kind @ Kind::Data { read_only: true, .. } = self.objects[index].kind {
            return undefined(format!("this writes {}, which is read-only", self.describe(kind)));
        }
        let length = self.objects[index].size();
        let (bytes, defined) = self.objects[index].contents.split_at_mut(length);
        Ok((&mut bytes[range.clone()], &mut defined[range]))
    }

    /// The bytes count as defined from now on.
    pub fn write(&mut self, address: i64, size: u64) -> Step<&mut [u8]> {
        let (bytes, defined) = self.writable(address, size)?;
        defined.fill(u8::MAX);
        Ok(bytes)
    }

    /// Undefined bits may be copied, and stay so.
    pub fn copy(&mut self, to: i64, from: i64, size: u64) -> Step {
        let copied = self.readable(from, size).map(|(bytes, defined)| [bytes, defined].concat())?;
        let (bytes, defined) = self.writable(to, size)?;
        bytes.copy_from_slice(&copied[..size as usize]);
        defined.copy_from_slice(&copied[size as usize..]);
        Ok(())
    }
}

fn little_endian(bytes: &[u8]) -> i64 {
    let mut word = [0; 8];
    word[..bytes.len()].copy_from_slice(bytes);
    i64::from_le_bytes(word)
}
