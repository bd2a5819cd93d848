//! What `image`, `release`, `netboot` and `boot` share: a board, its parts, and where to write.

pub(super) mod boot;
pub(super) mod image;
pub(super) mod netboot;
mod qemu;

use std::path::{Path, PathBuf};

use anyhow::Result;
use sideband_bench::files;
use sideband_board::Board;
use sideband_image::{Error, Options, Parts, SigningKey};

use super::board;
use crate::output::Outcome;

const MAX_KEY_BYTES: u64 = 1 << 20;

#[derive(clap::Args)]
#[group(skip)]
struct Args {
    /// A board's folder, or the name of a built-in board
    board: String,
    /// The kernel, U-Boot, root file system and daemon, or a Yocto deploy folder [default: target/parts/BOARD]
    #[arg(long, value_name = "DIR")]
    parts: Option<PathBuf>,
    /// The Linux source tree to compile the device trees with [default: PARTS/linux, if it is there]
    #[arg(long, value_name = "DIR")]
    kernel: Option<PathBuf>,
    /// Where to write [default: generated/BOARD/COMMAND]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Sign with this RSA private key
    #[arg(long, value_name = "PEM")]
    key: Option<PathBuf>,
    /// Every time stamp in the image, in seconds since 1970
    #[arg(long, value_name = "SECONDS", env = "SOURCE_DATE_EPOCH", default_value_t = 0)]
    time: u32,
}

struct Inputs {
    board: Board,
    parts: Parts,
    options: Options,
    out: PathBuf,
}

impl Args {
    /// Reads the inputs for `command`, and runs it. An input that is refused is a failed check.
    fn run(&self, command: &str, work: impl FnOnce(Inputs) -> Result<Outcome>) -> Result<Outcome> {
        let outcome = self.read(command).and_then(|inputs| inputs.map_or(Ok(Outcome::FailedCheck), work));
        outcome.or_else(|error| match error.downcast_ref() {
            Some(Error::Refused(why)) => {
                eprintln!("error: {why}");
                Ok(Outcome::FailedCheck)
            }
            _ => Err(error),
        })
    }

    fn read(&self, command: &str) -> Result<Option<Inputs>> {
        let parts = self.parts.clone().unwrap_or_else(|| Path::new("target/parts").join(self.board_name()));
        let kernel = self.kernel.clone().or_else(|| Some(parts.join("linux")).filter(|it| it.is_dir()));
        let Some(board) = board::load(&self.board, kernel.as_deref())? else { return Ok(None) };
        let key = self.key.as_deref().map(read_key).transpose()?;
        let default_out = Path::new("generated").join(&board.platform().board).join(command);
        Ok(Some(Inputs {
            parts: Parts::read(&parts)?,
            options: Options { time: self.time, key, ..Options::default() },
            out: self.out.clone().unwrap_or(default_out),
            board,
        }))
    }

    /// Needed before the board can be read, since the parts may hold the kernel tree that it includes from.
    fn board_name(&self) -> String {
        let given = Path::new(&self.board);
        let folder = given.canonicalize().unwrap_or_else(|_| given.into());
        let name = folder.file_name().unwrap_or_default().to_string_lossy();
        name.strip_prefix("meta-").unwrap_or(&name).into()
    }
}

fn read_key(path: &Path) -> Result<SigningKey> {
    Ok(SigningKey::from_pem(&files::read(path, MAX_KEY_BYTES)?, path)?)
}

fn warn(warnings: &[String]) {
    warnings.iter().for_each(|warning| eprintln!("warning: {warning}"));
}
