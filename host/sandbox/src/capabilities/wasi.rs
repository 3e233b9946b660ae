//! WASI with nothing granted, which the runtimes of most languages import.
//!
//! There are clocks and random numbers, and what is printed goes to the log. There are no folders,
//! sockets, arguments or environment variables.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use tokio::io::AsyncWrite;
use wasmtime::component::{HasSelf, Linker, Resource};
use wasmtime_wasi::cli::{IsTerminal, StdoutStream};
use wasmtime_wasi::clocks::WasiClocksView;
use wasmtime_wasi::p2::bindings::clocks::monotonic_clock;
use wasmtime_wasi::p2::{DynPollable, OutputStream, Pollable, StreamError, StreamResult};
use wasmtime_wasi::{WasiCtx, WasiCtxView, WasiView, async_trait};

use crate::instance::State;
use crate::{Cancel, Level, Site};

/// A longer line is logged in pieces.
const LINE_BYTES: usize = 16 << 10;

pub fn add_to(linker: &mut Linker<State>) -> Result<()> {
    wasmtime_wasi::p2::add_to_linker_sync(linker)?;
    // The stock timers cannot be cancelled.
    linker.allow_shadowing(true);
    Ok(monotonic_clock::add_to_linker::<_, HasSelf<_>>(linker, |state| state)?)
}

impl WasiView for State {
    fn ctx(&mut self) -> WasiCtxView<'_> {
        let site = self.wasi.is_none().then(|| self.site().ok().cloned()).flatten();
        let ctx = self.wasi.get_or_insert_with(|| {
            let mut wasi = WasiCtx::builder();
            wasi.allow_tcp(false).allow_udp(false).allow_ip_name_lookup(false);
            if let Some(site) = site {
                wasi.stdout(Printed::to(&site, Level::Info));
                wasi.stderr(Printed::to(&site, Level::Warning));
            }
            Box::new(wasi.build())
        });
        WasiCtxView { ctx, table: &mut self.table }
    }
}

impl monotonic_clock::Host for State {
    fn now(&mut self) -> wasmtime::Result<u64> {
        monotonic_clock::Host::now(&mut self.clocks())
    }

    fn resolution(&mut self) -> wasmtime::Result<u64> {
        monotonic_clock::Host::resolution(&mut self.clocks())
    }

    fn subscribe_instant(&mut self, when: u64) -> wasmtime::Result<Resource<DynPollable>> {
        let now = self.now()?;
        self.subscribe_duration(when.saturating_sub(now))
    }

    fn subscribe_duration(&mut self, nanos: u64) -> wasmtime::Result<Resource<DynPollable>> {
        let length = Duration::from_nanos(nanos);
        let site = self.may_sleep(length).map_err(wasmtime::Error::from_anyhow)?.clone();
        let timer = self.table.push(Timer { until: Instant::now() + length, site })?;
        wasmtime_wasi::p2::subscribe(&mut self.table, timer)
    }
}

/// It ends early if the run does, and the plugin is then stopped as soon as it goes on.
struct Timer {
    until: Instant,
    site: Arc<Site>,
}

#[async_trait]
impl Pollable for Timer {
    async fn ready(&mut self) {
        while let Some(left) = self.until.checked_duration_since(Instant::now())
            && self.site.check().is_ok()
        {
            tokio::time::sleep(left.min(Cancel::PATIENCE)).await;
        }
    }
}

/// Standard output or error, logged a line at a time.
struct Printed {
    site: Arc<Site>,
    level: Level,
    line: Vec<u8>,
}

impl Printed {
    fn to(site: &Arc<Site>, level: Level) -> Printed {
        Printed { site: site.clone(), level, line: Vec::new() }
    }

    fn end_line(&mut self) -> Result<()> {
        let line = std::mem::take(&mut self.line);
        self.site.log_or_fail(self.level, String::from_utf8_lossy(&line).trim_end())
    }
}

impl Drop for Printed {
    fn drop(&mut self) {
        if !self.line.is_empty() {
            self.end_line().ok();
        }
    }
}

impl IsTerminal for Printed {
    fn is_terminal(&self) -> bool {
        false
    }
}

impl StdoutStream for Printed {
    fn p2_stream(&self) -> Box<dyn OutputStream> {
        Box::new(Printed::to(&self.site, self.level))
    }

    /// Only later versions of WASI, which are not linked, use this.
    fn async_stream(&self) -> Box<dyn AsyncWrite + Send + Sync> {
        Box::new(tokio::io::sink())
    }
}

#[async_trait]
impl Pollable for Printed {
    async fn ready(&mut self) {}
}

impl OutputStream for Printed {
    fn write(&mut self, bytes: bytes::Bytes) -> StreamResult<()> {
        for byte in bytes {
            self.line.push(byte);
            if byte == b'\n' || self.line.len() >= LINE_BYTES {
                let trap = |error| StreamError::Trap(wasmtime::Error::from_anyhow(error));
                self.end_line().map_err(trap)?;
            }
        }
        Ok(())
    }

    fn flush(&mut self) -> StreamResult<()> {
        Ok(())
    }

    fn check_write(&mut self) -> StreamResult<usize> {
        Ok(LINE_BYTES)
    }
}
