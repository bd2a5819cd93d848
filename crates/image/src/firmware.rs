//! Every piece of a board's firmware, and its place in flash.

use std::ops::Range;

use sideband_board::Board;
use sideband_model::platform::{BmcFlash, FlashPartition};

use crate::device_trees::{self, DeviceTree};
use crate::fit::Fit;
use crate::{
    Error, Parts, Result, SigningKey, Tree, agreement, environment, initramfs, jffs2, rootfs, squashfs,
};

#[derive(Default)]
pub struct Options {
    /// Every time stamp, in seconds since 1970.
    pub time: u32,
    pub key: Option<SigningKey>,
    /// Files that the rwfs starts with, by their path on the running board.
    pub initial_files: Tree,
    /// Source that ends each device tree.
    pub extra_nodes: &'static str,
}

/// What U-Boot and Linux need, wherever they get it from.
pub(crate) struct System {
    pub(crate) device_trees: Vec<DeviceTree>,
    pub(crate) initramfs: Vec<u8>,
    pub(crate) fit: Vec<u8>,
    pub(crate) root: Tree,
    pub(crate) warnings: Vec<String>,
}

/// The contents of one partition.
pub struct Placed {
    pub partition: FlashPartition,
    pub bytes: Vec<u8>,
    /// Fewer than `bytes` for the rwfs, which is padded.
    pub used: u64,
}

pub struct Firmware {
    pub(crate) system: System,
    environment: String,
    key_dtsi: Option<String>,
    flash_size: u64,
    rwfs: Range<usize>,
    /// U-Boot, its environment, the FIT, the rofs and the rwfs, then any twins of theirs on the same chip.
    pub placed: Vec<Placed>,
}

pub(crate) fn flash_of(board: &Board) -> Result<&BmcFlash> {
    board.platform().hardware.flash.as_ref().ok_or_else(|| {
        let help = "include a layout such as openbmc-flash-layout-64.dtsi in the flash's node";
        Error::Refused(format!("the board's dts has no flash with partitions\nhelp: {help}"))
    })
}

pub(crate) fn partition<'a>(flash: &'a BmcFlash, label: &str) -> Result<&'a FlashPartition> {
    flash.partitions.iter().find(|it| it.label == label).ok_or_else(|| {
        let labels: Vec<_> = flash.partitions.iter().map(|it| it.label.as_str()).collect();
        Error::Refused(format!("an image needs a partition labelled `{label}`, and the dts has {labels:?}"))
    })
}

impl System {
    pub(crate) fn build(board: &Board, parts: &Parts, options: &Options) -> Result<Self> {
        let mut warnings = agreement::check(board, flash_of(board)?, parts)?;
        if board.wiring().is_outline {
            warnings.push(format!(
                "the device trees were made from an outline of the {}, and cannot boot: name a Linux tree that has \
                 this SoC, with --kernel DIR",
                board.soc()
            ));
        }
        let device_trees = device_trees::compile(board, options.extra_nodes)?;
        let mut root = rootfs::build(board, parts, &mut warnings)?;
        if let Some(key) = &options.key {
            root.add_file("usr/share/sideband/update-key.pem", 0o644, key.public_pem());
        }
        let initramfs = initramfs::build(board, &root, options.time)?;
        let fit = Fit {
            board,
            kernel: &parts.kernel,
            initramfs: &initramfs,
            device_trees: &device_trees,
            time: options.time,
        };
        let fit = fit.write(options.key.as_ref())?;
        Ok(Self { device_trees, initramfs, fit, root, warnings })
    }
}

impl Firmware {
    pub fn build(board: &Board, parts: &Parts, options: &Options) -> Result<Self> {
        let flash = flash_of(board)?;
        let [u_boot, kernel, rofs, rwfs] =
            ["u-boot", "kernel", "rofs", "rwfs"].map(|it| partition(flash, it));
        let (u_boot, kernel, rofs, rwfs) = (u_boot?, kernel?, rofs?, rwfs?);
        let layout = board.environment().ok_or_else(|| {
            Error::Refused("an image needs a partition labelled `u-boot-env`, and the dts has none".into())
        })?;
        let system = System::build(board, parts, options)?;
        let environment = environment::text(board, kernel)?;
        let (size, erase_block) = (rwfs.size as usize, flash.erase_block_size as usize);
        // The overlay's upper folder has this name in OpenBMC too.
        let nodes = jffs2::nodes(&options.initial_files.under("cow"), erase_block, options.time);

        let mut misfits = Vec::new();
        let mut place = |what: &str, partition: &FlashPartition, bytes: Vec<u8>, reserved: usize| {
            let (needed, FlashPartition { label, size, .. }) = ((bytes.len() + reserved) as u64, partition);
            if needed > *size {
                let excess = needed - size;
                misfits.push(format!(
                    "{what} is {excess} bytes too large for the partition `{label}`, of {size} bytes"
                ));
            }
            Placed { partition: partition.clone(), used: bytes.len() as u64, bytes }
        };
        let mut placed = vec![
            place("U-Boot", u_boot, parts.u_boot.clone(), 0),
            place("the environment", &layout.partition, environment::encode(&environment, &layout)?, 0),
            place("the FIT", kernel, system.fit.clone(), 0),
            place("the root file system", rofs, squashfs::write(&system.root, options.time)?, 0),
        ];
        let reserved = jffs2::reserved_bytes(size, erase_block);
        let files = place("the rwfs, with the blocks that JFFS2 keeps free,", rwfs, nodes, reserved);
        placed.push(Placed { bytes: jffs2::pad(files.bytes, size, erase_block), ..files });
        let twin = |first: &Placed| {
            let twin = partition(flash, &format!("alt-{}", first.partition.label)).ok()?;
            Some(place("the second copy", twin, first.bytes.clone(), 0))
        };
        let twins: Vec<_> = placed.iter().filter_map(twin).collect();
        placed.extend(twins);
        if !misfits.is_empty() {
            let help = "sizes come from the partitions in the dts; FLASH_SIZE alone moves none of them";
            return Err(Error::Refused(format!("{}\nhelp: {help}", misfits.join("\nerror: "))));
        }
        let key_dtsi = options.key.as_ref().map(SigningKey::u_boot_dtsi);
        let rwfs = rwfs.offset as usize..rwfs.offset as usize + size;
        Ok(Self { system, environment, key_dtsi, flash_size: flash.size, rwfs, placed })
    }

    pub fn warnings(&self) -> &[String] {
        &self.system.warnings
    }

    /// Its place in [`Self::flash`].
    pub fn rwfs(&self) -> Range<usize> {
        self.rwfs.clone()
    }

    /// The whole chip. What no part covers is erased.
    pub fn flash(&self) -> Vec<u8> {
        let mut chip = vec![0xff; self.flash_size as usize];
        for Placed { partition, bytes, .. } in &self.placed {
            // The board's check keeps each partition on the chip.
            if let Some(place) =
                chip.get_mut(partition.offset as usize..).and_then(|it| it.get_mut(..bytes.len()))
            {
                place.copy_from_slice(bytes);
            }
        }
        chip
    }

    /// Each partition under OpenBMC's name for it, and the pieces that went into them.
    pub fn files(&self) -> Vec<(String, &[u8])> {
        let names = ["image-u-boot", "image-u-boot-env", "image-kernel", "image-rofs", "image-rwfs"];
        let mut files: Vec<_> =
            names.iter().zip(&self.placed).map(|(name, it)| (name.to_string(), &*it.bytes)).collect();
        files.extend(self.system.device_trees.iter().map(|tree| (tree.file_name(), tree.blob.as_slice())));
        files.push(("initramfs.cpio.xz".into(), &self.system.initramfs));
        files.push(("u-boot-env.txt".into(), self.environment.as_bytes()));
        files.extend(self.key_dtsi.iter().map(|text| ("u-boot-key.dtsi".into(), text.as_bytes())));
        files
    }
}
