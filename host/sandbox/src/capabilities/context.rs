//! The run's variables, log and clock.

use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};
use restage_data::quoted;

use super::{Answer, answer};
use crate::bindings::restage::plugin::context::Host;
use crate::grants::Need;
use crate::instance::State;
use crate::{Cancel, Level, Variable, limits};

impl State {
    /// Any other variable may hold a secret, so it reaches a third party only through a setting.
    fn may_see(&self, name: &str) -> Result<()> {
        match name.strip_prefix('$') {
            Some(variable) if !name.contains('[') => self.granted(Need::Env(variable)),
            _ if !self.is_third_party() => Ok(()),
            _ => bail!("it looks up {}, which only a setting can give it", quoted(name)),
        }
    }
}

impl Host for State {
    fn lookup(&mut self, name: String) -> Result<Option<Variable>> {
        self.may_see(&name)?;
        if name == "DSStageName" {
            let text = Some(self.site()?.name.clone());
            return Ok(Some(Variable { ty: restage_data::DataType::TEXT, text, known: true }));
        }
        Ok(self.site()?.context().scope.variable(&name))
    }

    fn names(&mut self) -> Result<Vec<String>> {
        let names = self.site()?.context().scope.variable_names();
        Ok(names.into_iter().filter(|name| self.may_see(name).is_ok()).collect())
    }

    fn log(&mut self, level: Level, message: String) -> Result<()> {
        if self.is_third_party() {
            return self.site()?.log_or_fail(level, &message);
        }
        self.site().map(|site| site.log(level, &message))
    }

    fn tracing(&mut self) -> Result<bool> {
        Ok(self.site()?.context().scope.tracing().content)
    }

    fn trace(&mut self, content: String) -> Result<()> {
        if self.tracing()? {
            let site = self.site()?;
            if self.is_third_party() {
                site.afford(&content)?;
            }
            site.context().scope.trace(&site.name, &content);
        }
        Ok(())
    }

    fn progress(&mut self, done: u64, total: u64) -> Result<()> {
        let progress = &self.site()?.progress;
        progress[0].store(done.min(total), Ordering::Relaxed);
        progress[1].store(total, Ordering::Relaxed);
        Ok(())
    }

    fn set_user_status(&mut self, status: String) -> Result<()> {
        let is_short = !self.is_third_party() || status.len() <= limits::NAME_BYTES;
        ensure!(is_short, "its user status passes {} KiB", limits::NAME_BYTES >> 10);
        self.site().map(|site| site.context().scope.set_user_status(&status))
    }

    fn now(&mut self) -> Result<(i64, i32)> {
        let now = jiff::ZonedDateTime::now();
        Ok((now.timestamp().as_microsecond(), now.offset().seconds()))
    }

    fn zone_offset(&mut self, zone: String, seconds: i64) -> Result<Option<i32>> {
        let found =
            jiff::tz::TimeZone::get(&zone).ok().zip(jiff::Timestamp::from_second(seconds).ok());
        Ok(found.map(|(zone, instant)| zone.to_offset(instant).seconds()))
    }

    fn is_checking(&mut self) -> Result<bool> {
        Ok(self.site()?.work.is_checking)
    }

    fn workers(&mut self) -> Result<u32> {
        Ok(self.site()?.context().workers as u32)
    }

    fn sleep(&mut self, milliseconds: u32) -> Answer<()> {
        let length = Duration::from_millis(milliseconds.into());
        let (site, until) = (self.may_sleep(length)?, Instant::now() + length);
        answer(|| {
            while let Some(left) = until.checked_duration_since(Instant::now()) {
                site.check()?;
                std::thread::sleep(left.min(Cancel::PATIENCE));
            }
            Ok(())
        })
    }
}
