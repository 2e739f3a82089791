//! Options, objects and assembly text.

use machlift::Options;

use crate::boundary::{SizeOut, Text};
use crate::error::{Outcome, OwnText, bad_argument};
use crate::handles::Handle;
use crate::module::Draft;

/// Bytes, with a zero after them.
pub struct Buffer(Vec<u8>);

in_c! { Buffer = "machlift_buffer", Options = "machlift_options", }

impl Buffer {
    pub fn handle(bytes: impl Into<Vec<u8>>) -> Handle<Buffer> {
        let mut bytes = bytes.into();
        bytes.push(0);
        Handle::new(Buffer(bytes))
    }
}

impl Handle<Options> {
    /// A copy, so that threads that share options do not wait for one another.
    pub fn copy(&self) -> Outcome<Options> {
        self.with(|options| Ok(options.clone()))
    }
}

fn changed(options: Options, key: &str, value: Text) -> Outcome<Options> {
    let is_on = || value.word("`true` or `false`", |it| it.parse().ok());
    Ok(match key {
        "optimise" => options.optimise(is_on()?),
        "thorough" => options.thorough(is_on()?),
        "debug" => options.debug(is_on()?),
        "frame_pointers" => options.frame_pointers(is_on()?),
        "protect_branches" => options.protect_branches(is_on()?),
        "threads" => options.threads(value.word("a number", |it| it.parse().ok())?),
        "cpu" => options.cpu(value.get()?)?,
        "function_sections" => options.function_sections(value.get()?),
        _ => return Err(bad_argument(format!("`{key}` is not an option"))),
    })
}

functions! {
    fn machlift_options_new(triple: Text) -> Handle<Options> {
        Ok(Handle::new(triple.optional()?.map_or_else(Options::for_host, Options::for_target)?))
    }

    fn machlift_options_set(options: Handle<Options>, key: Text, value: Text) -> bool {
        options.with(|options| changed(options.clone(), key.get()?, value).map(|new| *options = new)).map(|()| true)
    }

    fn machlift_compile(module: Handle<Draft>, options: Handle<Options>) -> Handle<Buffer> {
        let options = options.copy()?;
        module.with(|draft| draft.finished(|it| machlift::compile(it, &options))).map(Buffer::handle)
    }

    fn machlift_compile_to_assembly(module: Handle<Draft>, options: Handle<Options>) -> Handle<Buffer> {
        let options = options.copy()?;
        module.with(|draft| draft.finished(|it| machlift::compile_to_assembly(it, &options))).map(Buffer::handle)
    }

    fn machlift_buffer_bytes(buffer: Handle<Buffer>, size: SizeOut) -> OwnText {
        buffer.with(|Buffer(bytes)| {
            size.set(bytes.len() - 1);
            Ok(OwnText(bytes.as_ptr() as usize))
        })
    }
}
