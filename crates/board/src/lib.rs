//! A board's three files, in layers, to a checked [`Board`] and the daemon's `Platform`.
//!
//! `bitbake` and `knobs` read the class files, `dts` and `wiring` the device tree, and `description`
//! `platform.toml`. `resolve` checks them against each other, and `generate` writes what follows from them.

mod bitbake;
mod board;
mod description;
mod diagnostic;
mod dts;
mod firmware;
mod generate;
mod import;
mod knobs;
mod layers;
mod readers;
mod resolve;
mod scaffold;
mod soc;
mod source;
pub mod wiring;

use std::io;
use std::path::{Path, PathBuf};

pub use board::Board;
pub use description::platform_schema;
pub use diagnostic::{Diagnostic, Report, Severity};
pub use firmware::EnvironmentLayout;
pub use generate::Variable;
pub use import::{Import, ImportError, import};
pub use knobs::{Declaration, Knob, Value};
pub use layers::{Example, examples};
pub use readers::Readers;
pub use scaffold::new_board;
pub use soc::Soc;
pub use source::Span;

/// Why nothing could be checked. What is wrong with a board that could be is in its [`Report`].
#[derive(Debug, thiserror::Error)]
pub enum LoadError {
    #[error("there is no board `{0}`: {1}")]
    NoSuchBoard(String, String),
    #[error("cannot read {}: {}", .0.display(), .1)]
    Unreadable(PathBuf, io::Error),
    #[error(
        "cannot run the C preprocessor `{0}`, which a dts needs: {1}\n\
         help: install a C compiler (on Debian, `apt-get install gcc`), or name one in SIDEBAND_CPP"
    )]
    Preprocessor(String, String),
    #[error(
        "{0} includes the kernel's own `{1}`, which was not found\n\
         help: name a Linux source tree that has it, with `--kernel DIR`"
    )]
    NeedsKernel(String, String),
    #[error("{} is not a Linux source tree: it has no include/dt-bindings", .0.display())]
    NotAKernel(PathBuf),
    #[error("cannot unpack the built-in layers into a temporary folder (see TMPDIR): {0}")]
    Scratch(io::Error),
}

/// Reads any dts or dtb. `None` if it has errors, which are then in `report`.
///
/// Includes are looked for in `include_folders`, then in the kernel tree that holds the file, then in our outlines.
pub fn read_device_tree(
    file: &Path,
    include_folders: &[PathBuf],
    report: &mut Report,
) -> Result<Option<wiring::Wiring>, LoadError> {
    let real =
        |path: &Path| path.canonicalize().map_err(|error| LoadError::Unreadable(path.to_owned(), error));
    let mut sources = source::Sources::new(None).map_err(LoadError::Scratch)?;
    let mut folders = include_folders.iter().map(|folder| real(folder)).collect::<Result<Vec<_>, _>>()?;
    let file = real(file)?;
    let kernels =
        folders.iter().map(PathBuf::as_path).chain(file.ancestors()).filter(|it| layers::is_kernel_tree(it));
    folders.extend(kernels.flat_map(layers::kernel_include_folders).collect::<Vec<_>>());
    folders.extend(layers::outline_folders(sources.built_in()));
    let tree = dts::read(&file, &folders, &mut sources, report)?;
    Ok(tree.filter(|_| !report.has_errors()).map(|tree| wiring::Wiring::new(&tree)))
}
