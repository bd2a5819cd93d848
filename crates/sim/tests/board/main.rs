//! The board's own services against the simulated board, on a paused clock.
#![cfg(test)]

mod cooling;
mod firmware;
mod parts;
mod power;
mod rig;
