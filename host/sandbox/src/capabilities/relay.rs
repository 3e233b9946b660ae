//! State that a stage carries from each chunk to the next.

use anyhow::Result;

use super::{Answer, answer};
use crate::bindings::restage::plugin::relay::Host;
use crate::instance::State;
use crate::lock;

impl Host for State {
    fn take(&mut self) -> Answer<Vec<u8>> {
        answer(|| {
            self.wait_for_turn()?;
            Ok(lock(&self.site()?.baton).clone())
        })
    }

    fn pass(&mut self, state: Vec<u8>) -> Result<()> {
        self.wait_for_turn()?;
        *lock(&self.site()?.baton) = state;
        if let Some(place) = self.place.as_ref().filter(|place| place.last) {
            place.turns.finish(place.chunk);
        }
        Ok(())
    }
}
