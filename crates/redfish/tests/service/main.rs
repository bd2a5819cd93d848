//! The service as a client meets it: over HTTPS on loopback, on a runtime with one thread.

#![cfg(test)]

mod access;
mod rig;
mod tree;
