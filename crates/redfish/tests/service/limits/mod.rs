//! The figures of `docs/limits.md`, each reached and then passed.

mod commands;
mod connections;
mod events;
mod requests;
mod settings;
mod updates;
