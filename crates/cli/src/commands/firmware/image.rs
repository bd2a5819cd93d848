//! `sideband image` and `sideband release`.

use std::path::PathBuf;

use anyhow::Result;
use sideband_image::release::Release;
use sideband_image::{Firmware, Placed, Tree, write_file};

use super::{Inputs, warn};
use crate::output::{self, Outcome};

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    inputs: super::Args,
    /// Files for the rwfs to start with: DIR/etc/x is /etc/x on the board
    #[arg(long, value_name = "DIR")]
    rwfs_files: Option<PathBuf>,
}

impl Args {
    fn build(&self, inputs: &mut Inputs) -> Result<Firmware> {
        if let Some(folder) = &self.rwfs_files {
            inputs.options.initial_files = Tree::read_folder(folder)?;
        }
        let firmware = Firmware::build(&inputs.board, &inputs.parts, &inputs.options)?;
        warn(firmware.warnings());
        Ok(firmware)
    }
}

pub(crate) fn image(args: &Args) -> Result<Outcome> {
    args.inputs.run("image", |mut inputs| {
        let firmware = args.build(&mut inputs)?;
        for (name, bytes) in firmware.files() {
            write_file(&inputs.out.join(name), bytes, 0o644)?;
        }
        let flash = inputs.out.join("flash.mtd");
        write_file(&flash, &firmware.flash(), 0o644)?;
        output::print(&format!(
            "{}\nWrote {}, and its pieces beside it.\n",
            layout(&firmware),
            flash.display()
        ))?;
        Ok(Outcome::Good)
    })
}

pub(crate) fn release(args: &Args) -> Result<Outcome> {
    args.inputs.run("release", |mut inputs| {
        let firmware = args.build(&mut inputs)?;
        let release = Release::new(&inputs.board, &inputs.parts, &inputs.options, &firmware)?;
        let (folder, is_new) = release.publish(&inputs.out)?;
        let verb = if is_new { "wrote" } else { "unchanged" };
        let lines = release.files.iter().map(|(name, _)| format!("{verb} {}\n", folder.join(name).display()));
        output::print(&lines.collect::<String>())?;
        Ok(Outcome::Good)
    })
}

fn layout(firmware: &Firmware) -> String {
    let row = |Placed { partition, used, .. }: &Placed| {
        let [size, used, free] =
            [partition.size, *used, partition.size - used].map(|bytes| bytes.to_string());
        [partition.label.clone(), format!("{:#09x}", partition.offset), size, used, free]
    };
    let titles = ["PARTITION", "OFFSET", "BYTES", "USED", "FREE"].map(String::from);
    output::table(std::iter::once(titles).chain(firmware.placed.iter().map(row)))
}
