//! Reads the bodies of a module whose items are all declared: one after another, or spread over threads.

use super::body::{self, Context};
use super::items::{Body, Header, Parser, declare_all};
use super::lexer::Tokens;
use crate::limits::MAX_LISTED_ERRORS;
use crate::{Error, Module};

/// A thread is started for each so many bytes of text, at most.
const WORTH_A_THREAD: usize = 64 << 10;

/// Reads a module from text. It is not verified yet.
pub fn parse(text: &str) -> Result<Module, Error> {
    parse_or_list_errors(text, 1).map_err(|mut errors| errors.swap_remove(0))
}

/// The same, but it goes on after a fault in a body. The outcome does not depend on the number of threads.
pub fn parse_or_list_errors(text: &str, threads: usize) -> Result<Module, Vec<Error>> {
    let threads = threads.min(text.len() / WORTH_A_THREAD);
    // Which errors are listed depends on those before them, so a faulty text is read again by one thread.
    if let Some(module) = (threads > 1).then(|| in_parallel(text, threads)).flatten() {
        return Ok(module);
    }
    // After a fault in a token, where the bodies end is only a guess.
    in_order(text).map_err(|errors| Tokens::check(text).err().map_or(errors, |error| vec![error]))
}

fn in_order(text: &str) -> Result<Module, Vec<Error>> {
    let (mut parser, bodies) = declare_all(text).map_err(|error| vec![error])?;
    let (mut tokens, mut errors) = (Tokens::of_bodies(text), Vec::new());
    for body in bodies {
        let Parser { module, locations, types, .. } = &mut parser;
        let parsed = match body {
            _ if errors.len() >= MAX_LISTED_ERRORS => break,
            Body::Function(header) => {
                body::parse(&mut tokens, module, Context { locations, types }, &header, &mut errors)
            }
            Body::Data(start, data) => parser.data(start, data),
        };
        errors.extend(parsed.err());
    }
    if errors.is_empty() { Ok(parser.module) } else { Err(errors) }
}

/// Each thread reads a run of the functions into a fork. It gives nothing if there is any fault.
fn in_parallel(text: &str, threads: usize) -> Option<Module> {
    let ((mut parser, bodies), mut headers) = (declare_all(text).ok()?, Vec::new());
    for body in bodies {
        match body {
            Body::Function(header) => headers.push(header),
            Body::Data(start, data) => parser.data(start, data).ok()?,
        }
    }
    let Parser { mut module, locations, types, .. } = parser;
    let read = |module: &mut Module, run: &[Header]| {
        let (context, mut tokens, mut errors) =
            (Context { locations: &locations, types: &types }, Tokens::of_bodies(text), Vec::new());
        run.iter().all(|it| body::parse(&mut tokens, module, context, it, &mut errors).is_ok() && errors.is_empty())
    };
    let (start, end) = headers.first().zip(headers.last()).map_or((0, 0), |(it, last)| (it.text.start, last.text.end));
    let thread_of = |header: &Header| (header.text.start + header.text.len() / 2 - start) * threads / (end - start);
    let mut runs = headers.chunk_by(|one, next| thread_of(one) == thread_of(next));
    std::thread::scope(|scope| {
        let (first, mut others) = (runs.next().unwrap_or_default(), Vec::new());
        for run in runs {
            let mut fork = module.fork();
            others.push(
                std::thread::Builder::new().spawn_scoped(scope, move || read(&mut fork, run).then_some(fork)).ok()?,
            );
        }
        read(&mut module, first).then_some(())?;
        others.into_iter().try_for_each(|other| module.merge(other.join().expect("no thread has panicked")?).ok())
    })?;
    Some(module)
}
