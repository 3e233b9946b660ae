//! Runs one job: plans its stages and moves batches through them on many workers.
