//! Reads sources, points at their faults, and writes output whole or not at all.

use std::fs::{self, Permissions};
use std::io::{self, Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};
use mach::limits::MAX_LISTED_ERRORS;

use super::arguments::Target;
use super::failure::Failure;
use super::scratch;
use crate::{Error, Module, Options, RUNTIME_FILES, driver};

/// The path that stands for standard input or output.
const STREAM: &str = "-";

#[derive(Clone, Copy, PartialEq)]
pub enum Language {
    Mach,
    Panda,
    Llvm,
}

pub struct Source {
    pub name: String,
    pub text: String,
    pub language: Language,
}

impl Source {
    pub fn read(path: &Path) -> Result<Source, Failure> {
        let name = if path == STREAM { "<stdin>".into() } else { path.display().to_string() };
        let mut bytes = Vec::new();
        let read = if path == STREAM {
            io::stdin().read_to_end(&mut bytes)
        } else {
            fs::File::open(path).and_then(|mut file| file.read_to_end(&mut bytes))
        };
        read.map_err(Failure::cannot(format!("read {name}")))?;
        Source::new(name, path, bytes)
    }

    /// The path tells the language.
    pub fn new(name: String, path: &Path, bytes: Vec<u8>) -> Result<Source, Failure> {
        #[cfg(feature = "llvm")]
        if llvm::is_bitcode(&bytes) {
            return Err(Failure::Plain(format!("{name}: {}", llvm::BITCODE_ADVICE)));
        }
        match String::from_utf8(bytes) {
            Ok(text) => Ok(Source { language: Language::of(path, &text), name, text }),
            Err(error) => {
                let text = String::from_utf8_lossy(error.as_bytes()).into_owned();
                let source = Source { name, text, language: Language::Mach };
                Err(source.point(error.utf8_error().valid_up_to(), "this is not UTF-8 text"))
            }
        }
    }

    /// The module, and its target. LLVM IR states its own, which one that is given must agree with.
    pub fn parse(&self, target: &Target, threads: usize) -> Result<(Module, Target), Failure> {
        let module = match self.language {
            Language::Mach => {
                let mut module = mach::parse_or_list_errors(&self.text, threads)
                    .map_err(|errors| Failure::Several(errors.iter().map(|error| self.blame(error)).collect()))?;
                module.set_source_name(&self.name);
                module
            }
            #[cfg(feature = "panda")]
            Language::Panda => panda::translate(&self.text, &self.name).map_err(|errors| {
                Failure::Several(errors.iter().map(|it| self.point(it.offset, &it.message)).collect())
            })?,
            #[cfg(not(feature = "panda"))]
            Language::Panda => {
                return Err(Failure::Plain(format!("{} needs machlift's Cargo feature `panda`", self.name)));
            }
            #[cfg(feature = "llvm")]
            Language::Llvm => {
                let given = target.triple.as_ref().map(|_| target.options()).transpose()?.map(|it| it.triple);
                let (module, triple) =
                    llvm::translate(&self.text, &self.name, given.as_ref(), crate::options::has_back_end)
                        .map_err(|it| self.blame(&it))?;
                return Ok((module, Target { triple: Some(triple.to_string()), ..target.clone() }));
            }
            #[cfg(not(feature = "llvm"))]
            Language::Llvm => {
                return Err(Failure::Plain(format!("{} needs machlift's Cargo feature `llvm`", self.name)));
            }
        };
        Ok((module, target.clone()))
    }

    /// With the faults of the other functions too, if `first` is one that checking finds.
    pub fn blame_all(&self, first: &Error, module: &Module, options: &Options) -> Failure {
        let all: Vec<Error> = driver::errors(module, options).take(MAX_LISTED_ERRORS).collect();
        if all.contains(first) {
            Failure::Several(all.iter().map(|it| self.blame(it)).collect())
        } else {
            self.blame(first)
        }
    }

    pub fn blame(&self, error: &Error) -> Failure {
        match error.offset().filter(|_| self.language != Language::Panda) {
            Some(offset) => self.point(offset, error.message()),
            None => {
                // LLVM IR without debug information gives places in itself.
                let (name, text) = (format!("{}:", self.name), error.to_string());
                Failure::Plain(if text.starts_with(&name) { text } else { format!("{name} {text}") })
            }
        }
    }

    /// Shows the line, with the word at `offset` underlined.
    fn point(&self, offset: usize, message: &str) -> Failure {
        let rest = &self.text[offset..];
        let word = rest.char_indices().skip(1).find(|&(_, it)| it.is_whitespace() || ",()[]{}:".contains(it));
        let end = offset + if rest.starts_with(['\n', '\r']) { 0 } else { word.map_or(rest.len(), |(at, _)| at) };
        let excerpt =
            Snippet::source(&self.text).path(&self.name).annotation(AnnotationKind::Primary.span(offset..end));
        Failure::Rendered(Renderer::styled().render(&[Level::ERROR.primary_title(message).element(excerpt)]), 1)
    }
}

impl Language {
    /// A stream has no extension, but no Mach starts as the text of the other two usually does.
    pub fn of(path: &Path, text: &str) -> Language {
        const LLVM_STARTS: &[&str] = &["; ModuleID", "source_filename", "target ", "define ", "declare "];
        let text = text.trim_start_matches('\u{feff}').trim_start();
        match path.extension() {
            Some(extension) if extension.eq_ignore_ascii_case("pa") => Language::Panda,
            Some(extension) if extension.eq_ignore_ascii_case("ll") => Language::Llvm,
            None if text.starts_with(['.', '#']) => Language::Panda,
            None if LLVM_STARTS.iter().any(|start| text.starts_with(start)) => Language::Llvm,
            _ => Language::Mach,
        }
    }
}

/// Writes the C files of the built-in runtime into a folder, and returns the path of the one to compile.
pub fn write_runtime(folder: &Path) -> Result<PathBuf, Failure> {
    fs::create_dir_all(folder).map_err(Failure::cannot(format!("make {}", folder.display())))?;
    RUNTIME_FILES.iter().try_for_each(|(name, text)| write_whole(&folder.join(name), text.as_bytes()))?;
    Ok(folder.join(RUNTIME_FILES[0].0))
}

pub fn default_output(input: &Path, extension: &str) -> PathBuf {
    Path::new(input.file_name().filter(|&name| name != STREAM).unwrap_or("out".as_ref())).with_extension(extension)
}

pub fn refuse_to_overwrite(input: &Path, output: &Path) -> Result<(), Failure> {
    match (fs::canonicalize(input), fs::canonicalize(output)) {
        (Ok(from), Ok(to)) if from == to && from.is_file() => {
            Err(Failure::Usage(format!("the output would overwrite the input, {}", input.display())))
        }
        _ => Ok(()),
    }
}

/// A reader that has gone away is no error.
pub fn print(bytes: &[u8]) -> Result<(), Failure> {
    match io::stdout().write_all(bytes).and_then(|()| io::stdout().flush()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            Err(Failure::cannot("write to standard output")(error))
        }
        _ => Ok(()),
    }
}

pub fn write_whole(path: &Path, bytes: &[u8]) -> Result<(), Failure> {
    if path == STREAM {
        return print(bytes);
    }
    let write = || {
        // A device or a pipe cannot be replaced, and a link should go on pointing where it did.
        if path.metadata().is_ok_and(|existing| !existing.is_file()) {
            return fs::write(path, bytes);
        }
        let path = fs::canonicalize(path).or_else(|_| std::path::absolute(path))?;
        let folder = path.parent().unwrap_or(&path);
        let mut file =
            scratch::make(|| tempfile::Builder::new().permissions(Permissions::from_mode(0o666)).tempfile_in(folder))?;
        file.write_all(bytes)?;
        file.persist(&path).map(drop).map_err(|error| error.error)
    };
    write().map_err(|error| Failure::Plain(format!("cannot write {}: {}", path.display(), error.kind())))
}
