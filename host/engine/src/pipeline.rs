//! Runs one pipeline, on as many workers as it has chunks for and the job can spare.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::thread::{self, Scope};

use anyhow::{Error, Result, anyhow};
use restage_sandbox::{Cancel, Turns, lock};

use crate::step::{Sink, Step, Waiting};

/// A stage that emits a great deal runs the stages below it from within its own call, each with
/// its own WebAssembly stack. Only the part that is used takes memory.
const STACK_BYTES: usize = 256 << 20;

/// Where a pipeline's chunks come from, with the tree that they go through.
pub enum Producer {
    Stage(Step),
    Spool(Arc<Waiting>, Sink),
}

/// What the pipelines of one job share.
pub struct Crew {
    /// Each pipeline has one worker of its own, and borrows from these.
    spare_workers: AtomicUsize,
    failure: Mutex<Option<Error>>,
    cancel: Cancel,
}

impl Crew {
    pub fn new(workers: usize, cancel: Cancel) -> Crew {
        Crew {
            spare_workers: AtomicUsize::new(workers.saturating_sub(1)),
            failure: Mutex::default(),
            cancel,
        }
    }

    /// Stops the job. The first error is its reason; later ones only follow from that.
    pub fn fail(&self, error: Error) {
        lock(&self.failure).get_or_insert(error);
        self.cancel.cancel();
    }

    pub fn outcome(&self) -> Result<()> {
        lock(&self.failure).take().map_or_else(|| self.cancel.check(), Err)
    }

    /// Does some work on a new thread. Its failure, or panic, fails the job; `then` runs anyway.
    pub fn spawn<'a>(
        &'a self,
        scope: &'a Scope<'a, '_>,
        work: impl FnOnce() -> Result<()> + Send + 'a,
        then: impl FnOnce() + Send + 'a,
    ) -> Result<()> {
        thread::Builder::new().name("worker".into()).stack_size(STACK_BYTES).spawn_scoped(
            scope,
            move || {
                without_panic(work).unwrap_or_else(|error| self.fail(error));
                then();
            },
        )?;
        Ok(())
    }

    fn borrow_worker(&self) -> bool {
        self.spare_workers
            .fetch_update(Ordering::Relaxed, Ordering::Relaxed, |spare| spare.checked_sub(1))
            .is_ok()
    }
}

/// A panic has to become a failure, or the other workers would wait for this one's chunk for ever.
fn without_panic(work: impl FnOnce() -> Result<()>) -> Result<()> {
    catch_unwind(AssertUnwindSafe(work))
        .unwrap_or_else(|_| Err(anyhow!("a worker crashed, which is a fault in Restage")))
}

struct Pipeline<'a> {
    crew: &'a Crew,
    /// The number of the next chunk. It is held while that chunk is cut.
    next: Mutex<u64>,
    exhausted: AtomicBool,
    completed: Turns,
}

pub fn run(crew: &Crew, mut producer: Producer) -> Result<()> {
    match &producer {
        Producer::Stage(step) => step.open()?,
        Producer::Spool(_, sink) => sink.open()?,
    }
    let pipeline = Pipeline {
        crew,
        next: Mutex::new(0),
        exhausted: AtomicBool::new(false),
        completed: Turns::default(),
    };
    thread::scope(|scope| pipeline.work(&mut producer, scope));
    crew.cancel.check()?;
    let chunk = *lock(&pipeline.next);
    match &mut producer {
        Producer::Stage(step) => step.finish(chunk),
        Producer::Spool(_, sink) => sink.end(chunk),
    }
}

impl Pipeline<'_> {
    fn work<'a>(&'a self, producer: &mut Producer, scope: &'a Scope<'a, '_>) {
        loop {
            let mut next = lock(&self.next);
            if self.exhausted.load(Ordering::SeqCst) || self.crew.cancel.is_cancelled() {
                return;
            }
            let chunk = *next;
            *next += 1;
            if let Err(error) = without_panic(|| self.carry(producer, chunk, next)) {
                self.exhausted.store(true, Ordering::SeqCst);
                // Earlier chunks may fail too, and the first bad row is the one to report.
                if self.completed.wait(chunk, &self.crew.cancel).is_ok() {
                    self.crew.fail(error);
                }
                return;
            }
            self.completed.finish(chunk);
            // A small job is over before another worker could start.
            if chunk > 0 && !self.exhausted.load(Ordering::SeqCst) && self.crew.borrow_worker() {
                self.recruit(producer.fork(), scope);
            }
        }
    }

    fn recruit<'a>(&'a self, mut producer: Producer, scope: &'a Scope<'a, '_>) {
        let work = move || {
            self.work(&mut producer, scope);
            Ok(())
        };
        let give_back = || {
            self.crew.spare_workers.fetch_add(1, Ordering::Relaxed);
        };
        // If no thread can be had, those that are working carry on.
        self.crew.spawn(scope, work, give_back).ok();
    }

    /// Cuts one chunk, lets go of `cutting`, and takes the chunk through the whole tree.
    fn carry<Guard>(&self, producer: &mut Producer, chunk: u64, cutting: Guard) -> Result<()> {
        match producer {
            Producer::Stage(step) => {
                let part = step.split(chunk);
                self.exhausted.fetch_or(!matches!(part, Ok(Some(_))), Ordering::SeqCst);
                let cutting = Some(cutting).filter(|_| !step.node.plan.parallel);
                if let Some(part) = part?.filter(|part| !part.is_empty()) {
                    step.read(chunk, part)?;
                }
                step.pass_turn(chunk);
                drop(cutting);
                step.end_chunk(chunk)
            }
            Producer::Spool(waiting, sink) => {
                let batch = lock(&waiting.spool).pop();
                self.exhausted.fetch_or(!matches!(batch, Ok(Some(_))), Ordering::SeqCst);
                drop(cutting);
                sink.deliver(chunk, batch?.into_iter().collect(), true)
            }
        }
    }
}

impl Producer {
    fn fork(&self) -> Producer {
        match self {
            Producer::Stage(step) => Producer::Stage(step.fork()),
            Producer::Spool(waiting, sink) => Producer::Spool(waiting.clone(), sink.fork()),
        }
    }
}
