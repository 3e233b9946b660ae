//! Ctrl-C and SIGTERM.

use anyhow::Result;
use restage_runner::Control;
use tokio::signal::unix::{SignalKind, signal};

/// The first signal cancels the run, and a second one its `[[post]]` too.
pub fn control() -> Result<Control> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_io().build()?;
    let (mut interrupt, mut terminate) = {
        let _inside = runtime.enter();
        (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?)
    };
    let control = Control::default();
    let signalled = control.clone();
    std::thread::spawn(move || {
        for act in [Control::cancel, Control::abort] {
            runtime.block_on(async {
                tokio::select! { _ = interrupt.recv() => {}, _ = terminate.recv() => {} }
            });
            act(&signalled);
        }
    });
    Ok(control)
}
