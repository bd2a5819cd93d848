//! Device trees, from source or from a blob, with the file and line of everything in them.

mod blob;
mod expression;
mod parser;
mod preprocess;
mod references;
mod scanner;
#[cfg(test)]
mod tests;
mod tree;

use std::path::{Path, PathBuf};

pub(crate) use blob::parse as parse_blob;
pub(crate) use parser::parse as parse_source;
pub(crate) use preprocess::expand;
pub(crate) use scanner::Scanner;
pub(crate) use tree::{Node, NodeId, Tree};

use crate::LoadError;
use crate::diagnostic::{Diagnostic, Report};
use crate::source::{Sources, read_bytes};

/// For nodes, parentheses and `/include/`. Shipped trees reach about 12.
const MAX_DEPTH: usize = 64;

/// `None` if the file has errors that leave no tree to look at.
pub(crate) fn read(
    path: &Path,
    include_folders: &[PathBuf],
    sources: &mut Sources,
    report: &mut Report,
) -> Result<Option<Tree>, LoadError> {
    let bytes = match read_bytes(path) {
        Ok(bytes) => bytes,
        Err(error) => {
            report.add(Diagnostic::error(sources.unread(path), format!("cannot read this file: {error}")));
            return Ok(None);
        }
    };
    if bytes.starts_with(&blob::MAGIC.to_be_bytes()) {
        return Ok(report.take(blob::parse(&bytes, &sources.unread(path))));
    }
    if bytes.contains(&0) {
        let error =
            Diagnostic::error(sources.unread(path), "this is neither a device tree blob nor UTF-8 text");
        report.add(error.help("if it is source, save it as UTF-8"));
        return Ok(None);
    }
    let Some(text) = preprocess::run(path, include_folders, sources, report)? else { return Ok(None) };
    let parsed = parser::parse(scanner::Scanner::new(text, path, include_folders, sources), report);
    Ok(report.take(parsed))
}
