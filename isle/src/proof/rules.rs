//! A set of rules, read as the matcher's generator reads them.

use std::sync::Arc;

use cranelift_isle::ast::{Def, Extern};
use cranelift_isle::error::Errors;
use cranelift_isle::files::Files;
use cranelift_isle::sema::{Rule, Sym, TermEnv, TermId, TypeEnv, TypeId};
use cranelift_isle::{lexer::Lexer, parser};

use super::case::Case;
use super::model::Models;
use super::paths::Explorer;
use crate::{Source, commute};

/// A rule as it is written, which stands for its mirror images too.
pub struct RuleInfo {
    /// Its own name, or else that of its term.
    pub name: String,
    pub term: String,
    pub place: String,
}

pub struct Rules {
    /// The rules of the `.isle` files. Those that come from the tables are left out.
    pub all: Vec<RuleInfo>,
    pub(super) types: TypeEnv,
    pub(super) terms: TermEnv,
    /// The name of each constant, and that of its type.
    pub(super) constants: Vec<(String, String)>,
    /// For each of `terms.rules`, its index in `all`.
    written: Vec<Option<usize>>,
}

impl Rules {
    pub fn parse(sources: Vec<Source>) -> Result<Rules, String> {
        let files = Arc::new(Files::from_names_and_contents(sources));
        let report = |errors| Errors::new(errors, files.clone()).to_string();
        let mut defs = Vec::new();
        for (index, text) in files.file_texts.iter().enumerate() {
            defs.extend(Lexer::new(index, text).and_then(parser::parse).map_err(|error| report(vec![error]))?);
        }
        let defs = commute::with_mirror_images(defs);
        let mut types = TypeEnv::from_ast(&defs).map_err(report)?;
        let terms = TermEnv::from_ast(&mut types, &defs, true).map_err(report)?;
        let (mut all, mut written, mut last) = (Vec::new(), Vec::new(), None);
        for rule in &terms.rules {
            let file = &files.file_names[rule.pos.file];
            let is_written = file.ends_with(".isle");
            if is_written && last.replace(rule.pos) != Some(rule.pos) {
                let term = terms.terms[rule.root_term.index()].name;
                let [name, term] = [rule.name.unwrap_or(term), term].map(|name| types.syms[name.index()].clone());
                let line = files.file_line_maps[rule.pos.file].line(rule.pos.offset) + 1;
                all.push(RuleInfo { name, term, place: format!("{file}:{line}") });
            }
            written.push(is_written.then(|| all.len() - 1));
        }
        let constant = |def: &Def| match def {
            Def::Extern(Extern::Const { name, ty, .. }) => Some((name.0.clone(), ty.0.clone())),
            _ => None,
        };
        Ok(Rules { all, types, terms, constants: defs.iter().filter_map(constant).collect(), written })
    }

    /// Every way for a rule to apply. There are none unless its term has a contract: a helper without one is followed
    /// from the rules that call it.
    pub fn cases(&self, models: &Models, index: usize) -> Vec<Case> {
        let images = self.terms.rules.iter().filter(|rule| self.index_of(rule) == Some(index));
        images.flat_map(|rule| Explorer::new(self, models).cases(rule)).collect()
    }

    /// The terms that are written in Rust.
    pub fn external_terms(&self) -> impl Iterator<Item = &str> {
        let terms = self.terms.terms.iter();
        terms
            .filter(|term| term.has_external_constructor() || term.has_external_extractor())
            .map(|it| self.text(it.name))
    }

    pub(super) fn index_of(&self, rule: &Rule) -> Option<usize> {
        self.written[rule.id.index()]
    }

    pub(super) fn of_term(&self, term: TermId) -> impl Iterator<Item = &Rule> {
        self.terms.rules.iter().filter(move |rule| rule.root_term == term)
    }

    pub(super) fn text(&self, symbol: Sym) -> &str {
        &self.types.syms[symbol.index()]
    }

    /// Of a variant, without the name of its type.
    pub(super) fn term_name(&self, term: TermId) -> &str {
        let name = self.text(self.terms.terms[term.index()].name);
        name.split_once('.').map_or(name, |(_, variant)| variant)
    }

    pub(super) fn type_name(&self, ty: TypeId) -> &str {
        self.types.types[ty.index()].name(&self.types)
    }
}
