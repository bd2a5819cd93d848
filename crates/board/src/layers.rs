//! Finding a board's folder, and the SoC and common layers below it.

use std::path::{Path, PathBuf};

use crate::LoadError;
use crate::diagnostic::{near_matches, quoted};
use crate::soc::Soc;
use crate::source::{BUILT_IN, Sources};

pub(crate) const CLASS_FILE: &str = "classes/prjconfig.bbclass";
pub(crate) const PLATFORM_FILE: &str = "platform.toml";

/// A board that is built into the tool.
pub struct Example {
    pub name: &'static str,
    pub soc: Soc,
    /// The comment that opens its `platform.toml`.
    pub summary: &'static str,
}

pub fn examples() -> impl Iterator<Item = Example> {
    BUILT_IN.iter().filter_map(|(path, text)| {
        let (soc, name) = path.strip_prefix("meta-")?.strip_suffix("/platform.toml")?.split_once("/meta-")?;
        let summary = text.lines().find_map(|line| line.strip_prefix("# "))?;
        Some(Example { name, soc: Soc::from_name(soc)?, summary })
    })
}

pub(crate) struct Layers {
    pub(crate) name: String,
    pub(crate) board: PathBuf,
    /// The SoC whose folder the board sits in, if it does.
    pub(crate) filed_under: Option<Soc>,
    /// Where a tree's own layers would be.
    tree: PathBuf,
    built_in: PathBuf,
}

impl Layers {
    /// A folder that holds a board hides an example of the same name.
    pub(crate) fn find(board: &str, sources: &Sources) -> Result<Self, LoadError> {
        let given = Path::new(board);
        let holds_board = given.join(PLATFORM_FILE).exists() || given.join(CLASS_FILE).exists();
        let folder = match examples().find(|example| example.name == board) {
            _ if holds_board => {
                given.canonicalize().map_err(|error| LoadError::Unreadable(given.into(), error))?
            }
            Some(Example { soc, name, .. }) => {
                let folder = format!("meta-{soc}/meta-{name}");
                sources.unpack(|file| Path::new(file).starts_with(&folder)).map_err(LoadError::Scratch)?;
                sources.built_in().join(folder)
            }
            None => return Err(LoadError::NoSuchBoard(board.to_owned(), not_found_hint(board))),
        };
        let layer_name = |folder: &Path| {
            let name = folder.file_name().unwrap_or_default().to_string_lossy();
            name.strip_prefix("meta-").unwrap_or(&name).to_owned()
        };
        let parent = folder.parent().unwrap_or(&folder);
        let filed_under = Soc::from_name(&layer_name(parent));
        let tree = filed_under.and(parent.parent()).unwrap_or(parent).to_owned();
        Ok(Self {
            name: layer_name(&folder),
            filed_under,
            tree,
            built_in: sources.built_in().into(),
            board: folder,
        })
    }

    /// The layers below the board, in the order that they are read.
    ///
    /// The built-in common layer declares the knobs, so a tree's own is read as well, not instead.
    pub(crate) fn lower(&self, soc: Option<Soc>) -> Vec<PathBuf> {
        let own = |layer: &str| Some(self.tree.join(layer)).filter(|it| it.join(CLASS_FILE).is_file());
        let soc = soc.map(|soc| format!("meta-{soc}/meta-common"));
        let soc = soc.map(|layer| own(&layer).unwrap_or_else(|| self.built_in.join(layer)));
        let mut layers: Vec<_> = [soc, Some(self.built_in.join("meta-common")), own("meta-common")]
            .into_iter()
            .flatten()
            .collect();
        layers.dedup();
        layers
    }

    /// The SoC is not known before the dts is read, so every SoC's outline can be included.
    pub(crate) fn include_folders(&self, kernel: Option<&Path>) -> Vec<PathBuf> {
        let mut folders = vec![self.board.clone()];
        folders.extend(kernel.into_iter().flat_map(kernel_include_folders));
        folders.extend(outline_folders(&self.tree).chain(outline_folders(&self.built_in)));
        folders
    }
}

fn not_found_hint(board: &str) -> String {
    let names: Vec<_> = examples().map(|example| example.name).collect();
    match near_matches(board, &names, 2).first() {
        _ if Path::new(board).exists() => {
            format!("a board is a folder that holds {PLATFORM_FILE} and {CLASS_FILE}")
        }
        Some(near) => format!("did you mean `{near}`?"),
        None => format!("give a board's folder, or one of {}", quoted(&names, ", ")),
    }
}

pub(crate) fn outline_folders(tree: &Path) -> impl Iterator<Item = PathBuf> {
    let socs = Soc::ALL.into_iter().map(|soc| tree.join(format!("meta-{soc}/meta-common/dts")));
    socs.chain([tree.join("meta-common/dts")]).filter(|folder| folder.is_dir())
}

pub(crate) fn is_kernel_tree(folder: &Path) -> bool {
    folder.join("include/dt-bindings").is_dir()
}

/// Linux 6.5 moved the 32-bit trees into vendors' folders, so both places are searched.
pub(crate) fn kernel_include_folders(kernel: &Path) -> impl Iterator<Item = PathBuf> {
    const FOLDERS: [&str; 7] = [
        "arch/arm/boot/dts",
        "arch/arm/boot/dts/aspeed",
        "arch/arm/boot/dts/nuvoton",
        "arch/arm64/boot/dts/aspeed",
        "arch/arm64/boot/dts/nuvoton",
        "scripts/dtc/include-prefixes",
        "include",
    ];
    FOLDERS.into_iter().map(|folder| kernel.join(folder)).filter(|folder| folder.is_dir())
}
