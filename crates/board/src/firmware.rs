//! What building a board's firmware needs to know, beyond its `Platform`.

use std::path::{Path, PathBuf};

use sideband_model::platform::{FlashPartition, Sku};

use crate::{Board, LoadError, dts};

/// Where the board's device trees are, and what they may include.
pub(crate) struct DtsFiles {
    pub(crate) folder: PathBuf,
    pub(crate) base: String,
    /// The chassis ID of each SKU that has a dts of its own, and that file's name.
    pub(crate) of_skus: Vec<(String, String)>,
    pub(crate) include_folders: Vec<PathBuf>,
}

/// Where U-Boot keeps its variables.
pub struct EnvironmentLayout {
    pub partition: FlashPartition,
    /// Of one copy.
    pub size: u64,
    pub erase_block: u64,
    /// From the start of the partition.
    pub second_copy: Option<u64>,
}

impl Board {
    /// The folder of its three files. For an example, that lasts as long as this value.
    pub fn folder(&self) -> &Path {
        &self.dts_files.folder
    }

    pub fn include_folders(&self) -> &[PathBuf] {
        &self.dts_files.include_folders
    }

    /// The name of the dts that this SKU boots with.
    pub fn dts_of(&self, sku: &Sku) -> &str {
        let own = self.dts_files.of_skus.iter().find(|(id, _)| Some(id) == sku.chassis_id.as_ref());
        own.map_or(&self.dts_files.base, |(_, name)| name)
    }

    /// One of its dts files, as `dtc` takes it.
    pub fn preprocessed(&self, name: &str) -> Result<Vec<u8>, LoadError> {
        dts::expand(&self.folder().join(name), self.include_folders())
    }

    pub fn environment(&self) -> Option<EnvironmentLayout> {
        let flash = self.platform().hardware.flash.as_ref()?;
        let label = self.wiring().boot_flash()?.environment()?.name();
        let partition = flash.partitions.iter().find(|it| it.label == label)?.clone();
        let (layout, erase_block) = (flash.environment?, flash.erase_block_size.into());
        Some(EnvironmentLayout {
            partition,
            size: layout.size.into(),
            erase_block,
            second_copy: layout.second_copy,
        })
    }
}
