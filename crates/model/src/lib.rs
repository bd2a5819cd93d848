//! The checked platform, the live inventory, and the commands that act on it. Knows no protocol.

pub mod board;
pub mod command;
pub mod diagnostics;
pub mod directory;
pub mod event;
pub mod files;
pub mod inventory;
pub mod network;
pub mod platform;
pub mod trust;
pub mod update;
mod wall_clock;
pub mod weight;

pub use wall_clock::WallClock;
