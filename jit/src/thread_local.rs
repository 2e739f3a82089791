//! Thread-local data. The system's loader knows nothing of a module, so the JIT keeps each thread's copies itself.
//!
//! Code asks for an address by calling the function in a [`Descriptor`]. A copy is made on a thread's first use, and is
//! freed when the thread ends, or when the storage is gone and the thread uses the next with the same slot.

use std::alloc::{self, Layout};
use std::cell::Cell;
use std::ffi::c_void;
use std::ops::Range;
use std::sync::{Arc, LazyLock, Mutex, PoisonError};

use crate::process;

enum Source {
    /// The first values, and the layout of a copy.
    Module(Range<usize>, Layout),
    /// The name of a variable of the process.
    Process(Box<str>),
}

struct Template {
    /// Its index in each thread's list.
    slot: usize,
    /// It tells the storages apart that have had that slot.
    serial: u64,
    source: Source,
}

/// Some thread-local data. Its template never moves, since code holds the address.
pub struct Storage(Arc<Template>);

struct Slots {
    free: Vec<usize>,
    count: usize,
    serials: u64,
}

static SLOTS: Mutex<Slots> = Mutex::new(Slots { free: Vec::new(), count: 0, serials: 0 });

impl Storage {
    /// # Safety
    ///
    /// The values are no longer than the layout, which is not empty. They can be read as long as the storage lasts.
    pub unsafe fn of_module(values: Range<usize>, layout: Layout) -> Self {
        Self::new(Source::Module(values, layout))
    }

    pub fn of_process(name: &str) -> Self {
        Self::new(Source::Process(name.into()))
    }

    fn new(source: Source) -> Self {
        let mut slots = SLOTS.lock().unwrap_or_else(PoisonError::into_inner);
        let slot = slots.free.pop().unwrap_or(slots.count);
        (slots.count, slots.serials) = (slots.count.max(slot + 1), slots.serials + 1);
        Self(Arc::new(Template { slot, serial: slots.serials, source }))
    }

    pub fn variable(&self, offset: usize) -> Variable {
        Variable { template: &*self.0, offset }
    }
}

impl Drop for Storage {
    fn drop(&mut self) {
        SLOTS.lock().unwrap_or_else(PoisonError::into_inner).free.push(self.0.slot);
    }
}

/// A place in a storage. The JIT forgets each when it drops that.
#[derive(Clone, Copy)]
pub struct Variable {
    template: *const Template,
    offset: usize,
}

// SAFETY: a template is never changed.
unsafe impl Send for Variable {}
// SAFETY: as above.
unsafe impl Sync for Variable {}

#[derive(Default)]
struct Instance {
    serial: u64,
    address: usize,
    /// If it is ours to free.
    layout: Option<Layout>,
}

impl Instance {
    #[cold]
    fn new(&Template { serial, ref source, .. }: &Template) -> Self {
        match *source {
            Source::Process(ref name) => {
                Self { serial, address: process::find_loaded(name).unwrap_or(0), layout: None }
            }
            Source::Module(ref values, layout) => {
                // SAFETY: the layout is not empty.
                let copy = unsafe { alloc::alloc_zeroed(layout) };
                if copy.is_null() {
                    alloc::handle_alloc_error(layout);
                }
                // SAFETY: the values can be read, and fit.
                unsafe { copy.copy_from_nonoverlapping(values.start as *const u8, values.len()) };
                Self { serial, address: copy as usize, layout: Some(layout) }
            }
        }
    }
}

impl Drop for Instance {
    fn drop(&mut self) {
        if let Some(layout) = self.layout {
            // SAFETY: `new` allocated it so, and its thread or its module is gone.
            unsafe { alloc::dealloc(self.address as *mut u8, layout) };
        }
    }
}

#[derive(Default)]
struct Thread {
    instances: Vec<Instance>,
    /// How often the C library has asked for it to be freed.
    farewells: u8,
}

thread_local! {
    /// Rust's own destructors would run too soon: before those of `atexit` and `pthread_key_create`, which may use it.
    static THREAD: Cell<*mut Thread> = const { Cell::new(std::ptr::null_mut()) };
}

#[cold]
fn begin_thread() -> *mut Thread {
    THREAD.set(Box::into_raw(Box::default()));
    ask_for_farewell();
    THREAD.get()
}

/// If the process has no key left, the copies of threads that end are not freed.
fn ask_for_farewell() {
    static KEY: LazyLock<Option<libc::pthread_key_t>> = LazyLock::new(|| {
        let mut key = 0;
        // SAFETY: the key can be written, and the destructor fits what is stored under it.
        (unsafe { libc::pthread_key_create(&mut key, Some(end_thread)) } == 0).then_some(key)
    });
    // SAFETY: the key has been created.
    KEY.map(|key| unsafe { libc::pthread_setspecific(key, THREAD.get().cast()) });
}

/// POSIX gives four rounds of destructors. This waits for the third, so that the others can still use their data.
unsafe extern "C" fn end_thread(thread: *mut c_void) {
    // SAFETY: `begin_thread` made it for this thread, which is not using it now.
    let mut thread = unsafe { Box::from_raw(thread.cast::<Thread>()) };
    thread.farewells += 1;
    THREAD.set(if thread.farewells < 3 { Box::into_raw(thread) } else { std::ptr::null_mut() });
    ask_for_farewell();
}

impl Variable {
    /// In the calling thread's copy.
    pub fn address(self) -> usize {
        let thread = Some(THREAD.get()).filter(|it| !it.is_null()).unwrap_or_else(begin_thread);
        // SAFETY: only this thread uses its list, and a variable does not outlast its storage.
        let (instances, template) = unsafe { (&mut (*thread).instances, &*self.template) };
        if instances.len() <= template.slot {
            instances.resize_with(template.slot + 1, Instance::default);
        }
        let instance = &mut instances[template.slot];
        if instance.serial != template.serial {
            *instance = Instance::new(template);
        }
        instance.address + self.offset
    }
}

#[repr(C)]
pub struct Descriptor {
    function: unsafe extern "C" fn(),
    /// What that function calls, once it has saved the registers.
    address_for: extern "C" fn(&Descriptor) -> usize,
    variable: Variable,
}

impl Descriptor {
    pub fn new(variable: Variable) -> Self {
        Self { function: machlift_jit_resolve, address_for, variable }
    }
}

extern "C" fn address_for(descriptor: &Descriptor) -> usize {
    descriptor.variable.address()
}

unsafe extern "C" {
    /// In `resolve.S`. Only compiled code calls it.
    fn machlift_jit_resolve();
}
