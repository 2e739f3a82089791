//! Memory as separate objects. Each lies in the middle of 4 GiB of addresses of its own, which are never used again,
//! so an address tells which object it was derived from.

use super::{Cause, Fault, Step, undefined, unsupported};
use crate::{Data, DataItem, Definition, Linkage, Module, Symbol, SymbolText};

/// Keeps addresses far from the integers that programs commonly use.
const FIRST_OBJECT: i64 = 0x5a3c_0000;
const START: i64 = 1 << 31;
/// What an object counts for beside its bytes.
const OVERHEAD: u64 = 64;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kind {
    Data {
        symbol: Symbol,
        read_only: bool,
    },
    /// A function, or something that the module does not define.
    Opaque(Symbol),
    Managed,
    Malloc,
    Freed,
    Local,
    /// A local whose frame or `alloca` has ended.
    Gone,
}

struct Object {
    kind: Kind,
    bytes: Vec<u8>,
    is_written: Vec<bool>,
}

pub(super) struct Memory<'a> {
    module: &'a Module,
    objects: Vec<Object>,
    addresses: Vec<i64>,
    used: u64,
    limit: u64,
}

impl<'a> Memory<'a> {
    pub fn new(module: &'a Module, limit: u64) -> Step<Self> {
        let addresses = vec![0; module.symbols().len()];
        let mut memory = Self { module, objects: Vec::new(), addresses, used: 0, limit };
        for symbol in module.symbols() {
            let info = module.symbol_info(symbol);
            let is_missing = info.linkage == Linkage::Weak && !module.defines(symbol);
            if !is_missing && !matches!(info.definition, Definition::Data { .. }) {
                memory.addresses[symbol] = memory.allocate(Kind::Opaque(symbol), 0)?;
            }
        }
        for data in module.data() {
            let start = memory.allocate(Kind::Data { symbol: data.symbol, read_only: data.read_only }, data.size())?;
            memory.addresses[data.symbol] = start;
            let mut offset = 0;
            for item in &data.items {
                if let DataItem::Label(label) = *item {
                    memory.addresses[label] = start + offset as i64;
                }
                offset = item.end(offset);
            }
        }
        module.data().iter().try_for_each(|data| memory.initialise(data))?;
        Ok(memory)
    }

    fn initialise(&mut self, data: &Data) -> Step {
        let (index, _) = self.find(self.addresses[data.symbol]).expect("it was just allocated");
        let (object, mut offset) = (&mut self.objects[index], 0);
        object.is_written.fill(true);
        for item in &data.items {
            let end = item.end(offset as u64) as usize;
            let place = &mut object.bytes[std::mem::replace(&mut offset, end)..end];
            let bits = match *item {
                DataItem::I8(n) => n.into(),
                DataItem::I16(n) => n.into(),
                DataItem::I32(n) => n.into(),
                DataItem::I64(n) => n,
                DataItem::F32(x) => x.to_bits().into(),
                DataItem::F64(x) => x.to_bits() as i64,
                DataItem::Address(symbol, by) => self.addresses[symbol].wrapping_add(by),
                DataItem::String(ref bytes) => {
                    place.copy_from_slice(bytes);
                    continue;
                }
                DataItem::Zeros(_) | DataItem::Align(_) | DataItem::Label(_) => continue,
                DataItem::Relative(..) => {
                    let name = SymbolText(self.module, data.symbol);
                    return unsupported(format!(
                        "{name} holds a relative address, which the interpreter cannot represent"
                    ));
                }
            };
            place.copy_from_slice(&bits.to_le_bytes()[..place.len()]);
        }
        Ok(())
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
        self.objects.push(Object { kind, bytes: vec![0; size as usize], is_written: vec![false; size as usize] });
        Ok(address)
    }

    /// The size of what `malloc` gave.
    pub fn allocated_size(&self, address: i64) -> Step<u64> {
        match self.find(address).map(|(index, offset)| (&self.objects[index], offset)) {
            Some((Object { kind: Kind::Malloc, bytes, .. }, 0)) => Ok(bytes.len() as u64),
            Some((Object { kind: Kind::Freed, .. }, 0)) => undefined("this memory has been freed already"),
            _ => undefined("this address does not come from `malloc`"),
        }
    }

    pub fn free(&mut self, address: i64) -> Step {
        self.allocated_size(address).map(|_| self.end(address))
    }

    /// Ends the life of a local, or of a block from `malloc`.
    pub fn end(&mut self, address: i64) {
        let (index, _) = self.find(address).expect("it was allocated");
        let kind = if self.objects[index].kind == Kind::Local { Kind::Gone } else { Kind::Freed };
        let old =
            std::mem::replace(&mut self.objects[index], Object { kind, bytes: Vec::new(), is_written: Vec::new() });
        self.refund(old.bytes.len() as u64);
    }

    /// Every later object has a higher address than this, and every earlier one a lower.
    pub fn mark(&self) -> i64 {
        (FIRST_OBJECT + self.objects.len() as i64) << 32
    }

    fn find(&self, address: i64) -> Option<(usize, i64)> {
        let index = usize::try_from((address >> 32) - FIRST_OBJECT).ok().filter(|&it| it < self.objects.len())?;
        Some((index, (address & 0xffff_ffff) - START))
    }

    pub fn address_of(&self, symbol: Symbol) -> i64 {
        self.addresses[symbol]
    }

    pub fn is_managed(&self, address: i64) -> bool {
        self.find(address).is_some_and(|(index, _)| self.objects[index].kind == Kind::Managed)
    }

    pub fn callee(&self, address: i64) -> Step<Symbol> {
        match self.find(address).map(|(index, offset)| (self.objects[index].kind, offset)) {
            Some((Kind::Opaque(symbol), 0)) => Ok(symbol),
            _ => undefined("the callee is not the address of a function"),
        }
    }

    pub fn data(&self, symbol: Symbol) -> Option<&[u8]> {
        let (index, offset) = self.find(self.addresses[symbol])?;
        let object = &self.objects[index];
        matches!(object.kind, Kind::Data { .. }).then(|| &object.bytes[offset as usize..])
    }

    fn describe(&self, kind: Kind) -> String {
        match kind {
            Kind::Data { symbol, .. } | Kind::Opaque(symbol) => SymbolText(self.module, symbol).to_string(),
            Kind::Local | Kind::Gone => "a block on the stack".into(),
            Kind::Managed => "a heap block".into(),
            Kind::Malloc | Kind::Freed => "a block from `malloc`".into(),
        }
    }

    fn range(&self, verb: &str, address: i64, size: u64) -> Step<(usize, std::ops::Range<usize>)> {
        let Some((index, offset)) = self.find(address) else {
            return undefined(format!("this {verb} at {address:#x}, which is in no object"));
        };
        let Object { kind, bytes, .. } = &self.objects[index];
        match *kind {
            Kind::Gone => undefined(format!("this {verb} stack whose frame or `alloca` has ended")),
            Kind::Freed => undefined(format!("this {verb} memory that has been freed")),
            Kind::Opaque(symbol) if self.module.symbol_info(symbol).definition == Definition::Function => {
                undefined(format!("this {verb} the code of {}", self.describe(*kind)))
            }
            Kind::Opaque(_) => unsupported(format!("the interpreter has no contents for {}", self.describe(*kind))),
            _ if offset >= 0 && (offset as u64).saturating_add(size) <= bytes.len() as u64 => {
                Ok((index, offset as usize..offset as usize + size as usize))
            }
            _ => undefined(format!(
                "out of bounds: this {verb} {size} byte{} at offset {offset} of {}, which has {}",
                if size == 1 { "" } else { "s" },
                self.describe(*kind),
                bytes.len()
            )),
        }
    }

    pub fn read(&self, address: i64, size: u64) -> Step<&[u8]> {
        let (index, range) = self.range("reads", address, size)?;
        let object = &self.objects[index];
        match range.clone().find(|&at| !object.is_written[at]) {
            Some(at) => {
                undefined(format!("this reads byte {at} of {}, which was never written", self.describe(object.kind)))
            }
            None => Ok(&object.bytes[range]),
        }
    }

    /// Up to eight bytes, with zeros above.
    pub fn integer(&self, address: i64, size: u64) -> Step<i64> {
        Ok(self.read(address, size)?.iter().rfold(0, |bits, &byte| bits << 8 | i64::from(byte)))
    }

    /// The bytes before the first zero, or the first `most` bytes.
    pub fn string(&self, address: i64, most: u64) -> Step<&[u8]> {
        let mut length = 0;
        while length < most && self.read(address.wrapping_add(length as i64), 1)? != [0] {
            length += 1;
        }
        self.read(address, length)
    }

    fn writable(&mut self, address: i64, size: u64) -> Step<(&mut [u8], &mut [bool])> {
        let (index, range) = self.range("writes", address, size)?;
        if let kind @ Kind::Data { read_only: true, .. } = self.objects[index].kind {
            return undefined(format!("this writes {}, which is read-only", self.describe(kind)));
        }
        let Object { bytes, is_written, .. } = &mut self.objects[index];
        Ok((&mut bytes[range.clone()], &mut is_written[range]))
    }

    /// The bytes count as written from now on.
    pub fn write(&mut self, address: i64, size: u64) -> Step<&mut [u8]> {
        let (bytes, is_written) = self.writable(address, size)?;
        is_written.fill(true);
        Ok(bytes)
    }

    /// Bytes that were never written may be copied, and stay so.
    pub fn copy(&mut self, to: i64, from: i64, size: u64) -> Step {
        let (index, range) = self.range("reads", from, size)?;
        let source = &self.objects[index];
        let copied = (source.bytes[range.clone()].to_vec(), source.is_written[range].to_vec());
        let (bytes, is_written) = self.writable(to, size)?;
        bytes.copy_from_slice(&copied.0);
        is_written.copy_from_slice(&copied.1);
        Ok(())
    }
}
