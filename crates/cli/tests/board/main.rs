//! `sideband board`, as a firmware engineer uses it.

#![cfg(test)]

mod accelerators;
mod baseboards;
mod checks;
mod commands;
mod fabrics;
mod generated;
mod import;
mod knobs;
mod limits;
mod rig;
mod running;
mod saved_files;
mod skus;
