//! The service as a client meets it: over HTTPS on loopback, on a runtime with one thread.

#![cfg(test)]

mod access;
mod accounts;
mod beside;
mod certificates;
mod clock;
mod events;
mod limits;
mod listener;
mod manager;
mod queries;
mod rig;
mod telemetry;
mod tree;
