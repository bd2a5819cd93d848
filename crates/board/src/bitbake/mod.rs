//! The part of BitBake's language that class files use, with BitBake's meaning.

mod reader;
mod store;
mod syntax;
#[cfg(test)]
mod tests;

pub(crate) use reader::read_layers;
pub(crate) use store::{Store, Variable};
