//! The rule compiler: turns ISLE rules about Mach into a matcher in Rust.
//!
//! It adds three things to ISLE: a term for each pure op of the op table, a term for each row of a target's
//! instruction table, and the mirror images of rules about ops that commute.
//!
//! This crate is a part of `machlift`, and has no stable interface.

mod commute;
mod prelude;
#[cfg(feature = "proof")]
pub mod proof;

use std::collections::HashMap;
use std::sync::Arc;

use cranelift_isle::ast::Def;
use cranelift_isle::codegen::CodegenOptions;
use cranelift_isle::error::Errors;
use cranelift_isle::files::Files;
use cranelift_isle::{compile, lexer::Lexer, parser};
pub use prelude::{Choice, Form, instruction_terms, op_constructors, op_patterns};

/// A file of rules: its path and its text.
pub type Source = (String, String);

/// Compiles rules to Rust. The result calls `Context::fired` with an index into its `RULES` whenever a named rule
/// applies. An error gives the file and line of the rule at fault.
pub fn generate(sources: Vec<Source>) -> Result<String, String> {
    let files = Arc::new(Files::from_names_and_contents(sources));
    let mut defs = Vec::new();
    for (index, text) in files.file_texts.iter().enumerate() {
        let parsed = Lexer::new(index, text).and_then(parser::parse);
        defs.extend(parsed.map_err(|error| Errors::new(vec![error], files.clone()).to_string())?);
    }
    let names = rule_names(&files, &defs)?;
    let options = CodegenOptions { exclude_global_allow_pragmas: true, ..CodegenOptions::default() };
    let matcher = compile::compile(files, &commute::with_mirror_images(defs), &options);
    Ok(with_hooks(&matcher.map_err(|errors| errors.to_string())?, &names))
}

/// The place and name of each named rule. A place is written as the generated code cites it.
fn rule_names(files: &Files, defs: &[Def]) -> Result<Vec<(String, String)>, String> {
    let mut names: Vec<(String, String)> = Vec::new();
    for def in defs {
        let Def::Rule(rule) = def else { continue };
        let Some(name) = &rule.name else { continue };
        let place = rule.pos.pretty_print_line(files);
        if names.iter().any(|(other_place, other)| *other == name.0 || *other_place == place) {
            let line = files.file_line_maps[rule.pos.file].line(rule.pos.offset) + 1;
            let file = &files.file_names[rule.pos.file];
            return Err(format!("{file}:{line}: rule `{}` needs a name and a line of its own", name.0));
        }
        names.push((place, name.0.clone()));
    }
    Ok(names)
}

fn with_hooks(matcher: &str, names: &[(String, String)]) -> String {
    let numbers: HashMap<&str, usize> = names.iter().enumerate().map(|(index, (place, _))| (&**place, index)).collect();
    let mut code = String::new();
    for line in matcher.lines() {
        let place = line.trim().strip_prefix("// Rule at ").and_then(|rest| rest.strip_suffix('.'));
        code += line;
        code += "\n";
        if let Some(number) = place.and_then(|place| numbers.get(place)) {
            code += &format!("C::fired(ctx, {number});\n");
        } else if line == "pub trait Context {" {
            code += "    fn fired(&mut self, rule: u16);\n";
        }
    }
    let names: Vec<&String> = names.iter().map(|(_, name)| name).collect();
    code + &format!("pub const RULES: &[&str] = &{names:?};\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    const TERMS: &str = "(type Value (primitive Value))
        (decl node (Op Value Value Value) Value) (extern extractor node node)
        (decl partial pick (Value) Value)";

    fn compile(rules: &str) -> Result<String, String> {
        let sources = [("ops", op_patterns()), ("terms", TERMS.into()), ("rules.isle", rules.into())];
        generate(sources.map(|(name, text)| (name.to_string(), text)).into())
    }

    #[test]
    fn a_rule_on_a_commuting_op_matches_both_ways() {
        let matches = |rules| compile(rules).unwrap().matches("C::fired(ctx, 0)").count();
        assert_eq!(matches("(rule r (pick (add x (neg y))) y)"), 2);
        assert_eq!(matches("(rule r (pick (sub x (neg y))) y)"), 1);
        assert_eq!(matches("(rule r (pick (add x y)) y)"), 1);
        assert_eq!(matches("(rule r (pick (sub (add x y) y)) x)"), 2);
    }

    #[test]
    fn faults_are_reported_at_their_line() {
        for (rules, complaint) in [
            ("(rule a (pick (neg x)) x)\n(rule b (pick (neg (bitnot x))) x)", "overlap"),
            ("\n(rule a (pick (negate x)) x)", "negate"),
            ("\n(rule a (pick (neg x)) y)", "Unknown variable"),
            ("\n(rule a (pick (neg x)) x))", "parse error"),
            ("(rule a (pick (neg x)) x)\n(rule a (pick (bitnot x)) x)", "a name and a line of its own"),
        ] {
            let error = compile(rules).unwrap_err();
            assert!(error.contains(complaint) && error.contains("rules.isle:2"), "{error}");
        }
    }
}
