//! One QuickJS, with a script loaded into it.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use restage_sdk::context::{self, Level};
use restage_sdk::{Problem, Result};
use rquickjs::allocator::RustAllocator;
use rquickjs::context::EvalOptions;
use rquickjs::function::IntoArgs;
use rquickjs::{Context, Ctx, Error, FromJs, Function, Object, Persistent, Runtime};

use crate::program::Program;

pub type Js = rquickjs::Value<'static>;

/// Of the stack in linear memory. The sandbox watches the machine's own.
const STACK_BYTES: usize = 768 << 10;
/// A trial gives up after this many of QuickJS's pauses, which are 10,000 jumps or calls apart.
const TRIAL_PAUSES: u32 = 200;
/// The file name of our own JavaScript, which messages leave out.
const OURS: &str = "<restage>";

/// What the console has been given, while it is kept back from the log.
type Held = Rc<RefCell<Option<Vec<(Level, String)>>>>;

pub struct Engine {
    pub ctx: Ctx<'static>,
    runtime: Runtime,
    /// What `js/prelude.js` returns.
    helpers: Object<'static>,
    memory_mb: u32,
    held: Held,
    /// Whether a promise has failed since [`Engine::drain`] last looked.
    has_rejected: Rc<Cell<bool>>,
}

/// Why JavaScript stopped.
pub enum Failure {
    /// The script threw, or gave what it must not. Other rows may do better.
    Thrown(String),
    Limit(String),
}

impl From<Failure> for String {
    fn from((Failure::Thrown(message) | Failure::Limit(message)): Failure) -> String {
        message
    }
}

#[unsafe(no_mangle)]
extern "C" fn __rquickjs_host_now_us() -> f64 {
    context::now().0 as f64
}

impl Engine {
    /// The console is kept back until [`Engine::open_console`].
    pub fn new(program: &Program) -> Result<Engine> {
        let start = || -> rquickjs::Result<Engine> {
            // The default allocator cannot tell a block's size here, so large ones would not count.
            let runtime = Runtime::new_with_alloc(RustAllocator)?;
            runtime.set_max_stack_size(STACK_BYTES);
            runtime.set_memory_limit((program.memory_mb as usize) << 20);
            let context = Box::leak(Box::new(Context::full(&runtime)?));
            // SAFETY: the context is never freed, and an instance has only one thread.
            let ctx = unsafe { Ctx::from_raw(context.as_raw()) };
            let held = Rc::new(RefCell::new(Some(Vec::new())));
            let prelude: Function = evaluate(&ctx, OURS, include_str!("js/prelude.js"))?;
            let helpers: Object =
                prelude.call((console(&ctx, held.clone())?, parameters(&ctx)?, OURS))?;
            let has_rejected = Rc::new(Cell::new(false));
            let note: Function<'static> = helpers.get("noteRejection")?;
            let note: Persistent<Function<'static>> = Persistent::save(&ctx, note);
            let flag = has_rejected.clone();
            runtime.set_host_promise_rejection_tracker(Some(Box::new(
                move |ctx, promise, reason, is_handled| {
                    flag.set(true);
                    if let Ok(note) = note.clone().restore(&ctx) {
                        note.call::<_, ()>((promise, reason, is_handled)).ok();
                    }
                },
            )));
            Ok(Engine { ctx, runtime, helpers, memory_mb: program.memory_mb, held, has_rejected })
        };
        start().map_err(|error| format!("JavaScript cannot start: {error}"))
    }

    /// Finds syntax errors, and runs nothing.
    pub fn check(program: &Program) -> Result<(), Problem> {
        let engine = Engine::new(program).map_err(|why| program.problem(why))?;
        // The whole source is compiled before its first statement, which here is the last to run.
        let source = program.source.strip_prefix("#!").map(|rest| format!("//{rest}"));
        let stopped = format!("throw null;{}", source.as_ref().unwrap_or(&program.source));
        evaluate::<()>(&engine.ctx, &program.name, &stopped).ok();
        match engine.ctx.catch() {
            thrown if thrown.is_null() => Ok(()),
            thrown => Err(program.problem(engine.describe(thrown).into())),
        }
    }

    /// Runs the script's top level.
    pub fn load(&self, program: &Program) -> Result<(), Failure> {
        self.caught(evaluate::<()>(&self.ctx, &program.name, &program.source))?;
        self.drain()
    }

    /// Does some work, unless it takes more than a moment.
    pub fn trial<T>(&self, work: impl FnOnce() -> Result<T, Failure>) -> Option<T> {
        let pauses = Cell::new(0);
        let give_up = move || pauses.replace(pauses.get() + 1) >= TRIAL_PAUSES;
        self.runtime.set_interrupt_handler(Some(Box::new(give_up)));
        let done = work();
        self.runtime.set_interrupt_handler(None);
        done.ok()
    }

    /// From now on the console writes to the log. `replay` also logs what it has kept back.
    pub fn open_console(&self, replay: bool) {
        let held = self.held.take().into_iter().flatten().filter(|_| replay);
        held.for_each(|(level, message)| context::log(level, &message));
    }

    /// A function that the script's top level defines.
    pub fn function(&self, name: &str) -> Option<Function<'static>> {
        let found = format!("typeof {name} === 'function' ? {name} : null");
        self.caught(evaluate(&self.ctx, OURS, &found)).ok()?
    }

    /// Calls one of the functions of `js/prelude.js`.
    pub fn helper<T: FromJs<'static>>(
        &self,
        name: &str,
        arguments: impl IntoArgs<'static>,
    ) -> Result<T, Failure> {
        self.caught(self.helpers.get(name).and_then(|helper: Function| helper.call(arguments)))
    }

    /// Calls the function that a file of `js/` evaluates to.
    pub fn call_source<T: FromJs<'static>>(
        &self,
        source: &str,
        arguments: impl IntoArgs<'static>,
    ) -> Result<T, Failure> {
        self.caught(evaluate(&self.ctx, OURS, source).and_then(|own: Function| own.call(arguments)))
    }

    /// What an `async` function gives in the end.
    pub fn settled(&self, value: Js) -> Result<Js, Failure> {
        let value = match value.as_promise() {
            Some(promise) => self.caught(promise.finish()),
            None => Ok(value),
        };
        let rest = self.drain();
        value.and_then(|value| rest.map(|()| value))
    }

    /// Finishes the work that nothing awaits, and fails if some of it threw and was not caught.
    pub fn drain(&self) -> Result<(), Failure> {
        if let Err(error) = self.ctx.drain_jobs() {
            return Err(self.describe(self.caught(error.into_value(&self.ctx))?));
        }
        if self.has_rejected.take() { self.helper("throwUnhandled", ()) } else { Ok(()) }
    }

    #[inline]
    pub fn caught<T>(&self, result: rquickjs::Result<T>) -> Result<T, Failure> {
        result.map_err(|error| match error {
            Error::Exception => self.describe(self.ctx.catch()),
            Error::Allocation => self.out_of_memory(),
            Error::WouldBlock => Failure::Thrown("it awaits something that never comes".into()),
            other => Failure::Thrown(other.to_string()),
        })
    }

    #[cold]
    fn describe(&self, thrown: Js) -> Failure {
        // With no memory left for an error, QuickJS throws null.
        let is_full = thrown.is_null();
        let describe = self.helpers.get("describe");
        let text: Option<String> =
            describe.and_then(|helper: Function| helper.call((thrown,))).ok();
        match text.filter(|text| !is_full && !text.contains("InternalError: out of memory")) {
            Some(text) if text.contains("Maximum call stack size exceeded") => Failure::Limit(text),
            Some(text) => Failure::Thrown(text),
            None => self.out_of_memory(),
        }
    }

    fn out_of_memory(&self) -> Failure {
        Failure::Limit(format!(
            "the script needs more than its memory limit of {} MB; `memory_mb` raises that",
            self.memory_mb
        ))
    }
}

/// Evaluates in strict mode, where a misspelt variable is an error.
fn evaluate<T: FromJs<'static>>(
    ctx: &Ctx<'static>,
    name: &str,
    source: &str,
) -> rquickjs::Result<T> {
    let mut options = EvalOptions::default();
    options.strict = true;
    options.filename = Some(name.into());
    ctx.eval_with_options(source, options)
}

fn console(ctx: &Ctx<'static>, held: Held) -> rquickjs::Result<Function<'static>> {
    const MOST_HELD: usize = 100_000;
    Function::new(ctx.clone(), move |is_warning: bool, message: String| {
        let level = if is_warning { Level::Warning } else { Level::Info };
        match held.borrow_mut().as_mut() {
            Some(held) if held.len() < MOST_HELD => held.push((level, message)),
            Some(_) => {}
            None => context::log(level, &message),
        }
    })
}

/// Every variable of the flow but the environment's.
fn parameters(ctx: &Ctx<'static>) -> rquickjs::Result<Object<'static>> {
    let parameters = Object::new(ctx.clone())?;
    let is_environment = |name: &String| name.starts_with('$') && !name.contains('[');
    for name in context::names().into_iter().filter(|name| !is_environment(name)) {
        if let Some(variable) = context::lookup(&name) {
            parameters.set(name, crate::values::variable(ctx, variable)?)?;
        }
    }
    Ok(parameters)
}
