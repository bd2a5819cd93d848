//! The board's own services against the simulated board, on a paused clock.
#![cfg(test)]

mod bmc_update;
mod cooling;
mod firmware;
mod lines;
mod parts;
mod power;
mod programs;
mod rig;
