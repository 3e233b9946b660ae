//! Runs a flow: its parameters, activities, log and history.
