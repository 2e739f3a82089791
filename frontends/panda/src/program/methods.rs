//! Functions: who owns them, which override which, and which one a call names.

use hashbrown::HashMap;

use super::{ClassId, Program, Ty};
use crate::lexer::Token;
use crate::library::{self, Native};
use crate::parser::{Code, Function, Source};
use crate::{Result, refuse};

pub type MethodId = usize;

#[derive(Clone, Copy)]
pub enum Implementation<'s> {
    Code(&'s Code<'s>),
    Library(Native),
    Abstract,
    /// The constructor of an array, which takes the lengths of its first dimensions.
    NestedArrays,
    /// It is external, and the library does not have it.
    Missing,
}

pub struct Method<'s> {
    pub name: Token<'s>,
    pub owner: Option<ClassId>,
    pub params: Vec<Ty>,
    pub result: Option<Ty>,
    pub has_receiver: bool,
    pub is_constructor: bool,
    pub implementation: Implementation<'s>,
    /// Its place among the virtual methods of its class.
    pub slot: Option<usize>,
    pub is_overridden: bool,
    is_final: bool,
}

impl<'s> Method<'s> {
    fn short_name(&self) -> &'s str {
        self.name.text.rsplit('.').next().unwrap_or_default()
    }
}

impl<'s> Program<'s> {
    pub(super) fn add_methods(&mut self, library: &'s Source<'s>, source: &'s Source<'s>) -> Result<()> {
        for (function, (_, native)) in library.functions.iter().zip(library::functions()) {
            let method = self.method(function, Implementation::Library(native))?;
            self.add_method(method);
        }
        let is_built_in = |name: &str| library.records.iter().any(|record| record.name.text == name);
        for function in &source.functions {
            let without_code =
                if function.attributes.has("noimpl") { Implementation::Abstract } else { Implementation::Missing };
            let method = self.method(function, function.code.as_ref().map_or(without_code, Implementation::Code))?;
            let is_external = matches!(method.implementation, Implementation::Missing | Implementation::NestedArrays);
            let (offset, owner) = (function.name.offset, method.owner.map(|id| &self.classes[id]));
            if !is_external && owner.is_some_and(|class| is_built_in(&class.name) || class.element.is_some()) {
                return refuse(offset, "a built-in class cannot be given a function");
            }
            let overloads = self.overloads.entry(function.name.text).or_default();
            if let Some(at) = overloads.iter().position(|&other| self.methods[other].params == method.params) {
                match &self.methods[overloads[at]] {
                    Method { implementation: Implementation::Library(_), .. } if !is_external => {
                        _ = overloads.remove(at)
                    }
                    Method { implementation: Implementation::Library(_), result, .. } if *result == method.result => {
                        continue;
                    }
                    Method { implementation: Implementation::Library(_), .. } => {
                        return refuse(function.result.offset, "the library's function has another result");
                    }
                    _ => return refuse(offset, "this function is declared twice"),
                }
            }
            if function.attributes.has("cctor") {
                let is_plain = method.params.is_empty() && method.result.is_none() && function.code.is_some();
                match method.owner.map(|id| &mut self.classes[id].initialiser) {
                    Some(initialiser @ None) if is_plain => *initialiser = Some(self.methods.len()),
                    _ => {
                        return refuse(
                            offset,
                            "a record has at most one `cctor`: with a body, no parameters and no result",
                        );
                    }
                }
            }
            self.add_method(method);
        }
        Ok(())
    }

    fn add_method(&mut self, method: Method<'s>) {
        self.overloads.entry(method.name.text).or_default().push(self.methods.len());
        self.methods.push(method);
    }

    fn method(&mut self, function: &Function<'s>, mut implementation: Implementation<'s>) -> Result<Method<'s>> {
        let Function { name, attributes, .. } = function;
        let params: Vec<Ty> = function.params.iter().map(|&ty| self.classes.ty(ty)).collect::<Result<_>>()?;
        let result = (function.result.text != "void").then(|| self.classes.ty(function.result)).transpose()?;
        let owner = name.text.rsplit_once('.').and_then(|(record, _)| self.classes.find(record));
        let is_method = owner.is_some() && params.first().copied() == owner.map(Ty::Class);
        let (has_receiver, is_constructor) = (is_method && !attributes.has("static"), attributes.has("ctor"));
        let dimensions = owner.map_or(0, |id| self.classes[id].name.matches("[]").count());
        let takes_lengths = || params[1..].iter().all(|ty| ty.held_as() == mach::Type::I32);
        if is_constructor
            && has_receiver
            && (2..=dimensions + 1).contains(&params.len())
            && takes_lengths()
            && function.code.is_none()
        {
            implementation = Implementation::NestedArrays;
        }
        Ok(Method {
            name: *name,
            owner,
            params,
            result,
            has_receiver,
            is_constructor,
            implementation,
            slot: None,
            is_overridden: false,
            is_final: attributes.has("final"),
        })
    }

    /// Each class comes after its parent.
    pub(super) fn inherit_methods(&mut self, order: &[ClassId]) -> Result<()> {
        let mut own: HashMap<ClassId, Vec<MethodId>> = HashMap::new();
        for (id, method) in self.methods.iter().enumerate().filter(|(_, it)| it.has_receiver && !it.is_constructor) {
            own.entry(method.owner.expect("it has a receiver")).or_default().push(id);
        }
        for &class in order {
            let parent = self.classes[class].parent.map(|parent| &self.classes[parent]);
            let mut virtuals = parent.map(|it| it.virtuals.clone()).unwrap_or_default();
            let inherits_initialiser = parent.is_some_and(|it| it.needs_initialising);
            let key = |it: &Method<'s>| (it.short_name(), it.params[1..].to_vec(), it.result);
            let slots: HashMap<_, _> = virtuals.iter().map(|&id| key(&self.methods[id])).zip(0..).collect();
            for id in own.remove(&class).unwrap_or_default() {
                let inherited = slots.get(&key(&self.methods[id])).copied();
                if let Some(slot) = inherited {
                    let overridden = std::mem::replace(&mut virtuals[slot], id);
                    if self.methods[overridden].is_final {
                        return refuse(self.methods[id].name.offset, "this overrides a final method");
                    }
                    self.methods[overridden].is_overridden = true;
                } else {
                    virtuals.push(id);
                }
                self.methods[id].slot = Some(inherited.unwrap_or(virtuals.len() - 1));
            }
            let class = &mut self.classes[class];
            (class.virtuals, class.needs_initialising) =
                (virtuals, inherits_initialiser || class.initialiser.is_some());
        }
        Ok(())
    }

    /// The function that a call names, with the types of its parameters if it states them.
    pub fn find_method(&mut self, name: Token, overload: Option<&[Token]>) -> Result<MethodId> {
        let stated = overload.map(|types| types.iter().map(|&ty| self.classes.ty(ty)).collect::<Result<Vec<_>>>());
        let stated = stated.transpose()?;
        let mut found = self.overloads.get(name.text).cloned().unwrap_or_default();
        found.retain(|&id| stated.as_ref().is_none_or(|params| *params == self.methods[id].params));
        // The library's functions need no declaration, so they make way for those that the program defines.
        let is_own = |id: &MethodId| !matches!(self.methods[*id].implementation, Implementation::Library(_));
        if found.iter().any(is_own) {
            found.retain(is_own);
        }
        match found[..] {
            [id] if matches!(self.methods[id].implementation, Implementation::Missing) => {
                refuse(name.offset, format!("`{}` has no body, and the library does not have it", name.text))
            }
            [id] => Ok(id),
            [] if stated.is_some() => {
                refuse(name.offset, format!("there is no function `{}` of these types", name.text))
            }
            [] => refuse(name.offset, format!("there is no function `{}`", name.text)),
            _ => refuse(name.offset, format!("this is overloaded, so it needs its types, as in `{}:(i32)`", name.text)),
        }
    }

    pub fn main(&self) -> Result<MethodId> {
        let arguments = self.classes.find("panda.String[]").map(Ty::Class);
        let suits = |&&id: &&MethodId| {
            let Method { params, result, implementation, .. } = &self.methods[id];
            (params.is_empty() || params == arguments.as_slice())
                && result.is_none_or(|ty| ty.held_as() == mach::Type::I32)
                && matches!(implementation, Implementation::Code(_))
        };
        let Some(all) = self.overloads.get("main") else { return refuse(0, "the program has no function `main`") };
        let fault = "`main` takes nothing or a panda.String[], and gives nothing or an integer of up to 32 bits";
        all.iter().find(suits).map_or_else(|| refuse(self.methods[all[0]].name.offset, fault), |&id| Ok(id))
    }
}
