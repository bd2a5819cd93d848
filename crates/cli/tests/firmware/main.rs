//! `sideband image`, `release`, `netboot` and `provision`. Outside programs judge the formats, in `xtask`.

#![cfg(test)]

mod image;
mod limits;
mod netboot;
mod provision;
mod release;
mod rig;
