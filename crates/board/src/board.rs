//! Reading a board's three files, and checking them against each other for every SKU.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use indexmap::IndexMap;
use sideband_model::platform::{FORMAT_VERSION, Hardware, Platform, is_name};

use crate::description::{self, Description, Variant};
use crate::diagnostic::{Diagnostic, Report, quoted};
use crate::dts::{self, Tree};
use crate::firmware::DtsFiles;
use crate::generate::{Definitions, Variable, identifier};
use crate::knobs::{DUTY_SUFFIX, FAN_DUTY, Knob, Knobs};
use crate::layers::{Layers, PLATFORM_FILE, is_kernel_tree};
use crate::resolve::{self, Context};
use crate::soc::Soc;
use crate::source::{Sources, Span, file_names};
use crate::wiring::Wiring;
use crate::{LoadError, bitbake};

/// A board without errors: its build facts, where each was set, and what the daemon needs.
pub struct Board {
    soc: Soc,
    pub(crate) knobs: Knobs,
    wiring: Wiring,
    sku_wirings: Vec<(String, Wiring)>,
    platform: Platform,
    pub(crate) definitions: Definitions,
    layers: Vec<PathBuf>,
    pub(crate) dts_files: DtsFiles,
    sources: Sources,
}

impl Board {
    /// `board` is a folder, or the name of an example. `None` if it has errors, which are then in `report`.
    pub fn load(board: &str, kernel: Option<&Path>, report: &mut Report) -> Result<Option<Board>, LoadError> {
        let kernel = kernel.map(kernel_tree).transpose()?;
        let mut sources = Sources::new(kernel.clone()).map_err(LoadError::Scratch)?;
        let layers = Layers::find(board, &sources)?;

        let include_folders = layers.include_folders(kernel.as_deref());

        let file = sources.text(&layers.board.join(PLATFORM_FILE), report);
        let description = file.as_ref().and_then(|file| Description::parse(file, report));
        let variants =
            description.as_ref().map(|base| description::variants(base, &layers.board, &mut sources, report));
        let variants = variants.unwrap_or_default();

        let base_dts = base_dts(&layers, &variants, &sources, report);
        let mut trees = IndexMap::new();
        for name in base_dts
            .iter()
            .chain(variants.iter().filter_map(|variant| existing_dts(variant, &layers.board, report)))
            .collect::<Vec<_>>()
        {
            if !trees.contains_key(name) {
                let tree = dts::read(&layers.board.join(name), &include_folders, &mut sources, report)?;
                trees.insert(name.clone(), tree.map(|tree| (Wiring::new(&tree), tree)));
            }
        }
        let base = base_dts.as_ref().and_then(|name| trees.get(name)?.as_ref());
        let soc = find_soc(base.map(|(_, tree)| tree), &layers, report);
        let layer_folders: Vec<_> = std::iter::once(layers.board.clone()).chain(layers.lower(soc)).collect();
        let store = bitbake::read_layers(&layers.name, &layer_folders, &mut sources, report);
        let Some(mut knobs) = store.map(|store| Knobs::new(&store, report)) else { return Ok(None) };

        let Some(description) = &description else { return Ok(None) };
        let mut platform = Platform {
            version: FORMAT_VERSION,
            board: layers.name.clone(),
            model: knobs.text("MODEL_NAME").to_owned(),
            firmware_version: knobs.text("MC_FW_VERSION").to_owned(),
            system: system_name(description, report),
            attestation: resolve::attestation(description, &layers.board, &mut sources, report),
            quirks: resolve::quirks(description, report),
            update: resolve::update(description, report),
            ..Platform::default()
        };
        let tree_of = |variant: &Variant| {
            trees.get(variant.dts.as_ref().map(|(name, _)| name).or(base_dts.as_ref())?)?.as_ref()
        };
        resolve_skus(&mut platform, &variants, &knobs, tree_of, report);
        resolve::check_size(&platform, description, report);
        derive_fan_knobs(&mut knobs, &variants, report);

        let wirings: Vec<_> = trees.values().flatten().map(|(wiring, _)| wiring).collect();
        let chassis_ids: Vec<_> = platform.skus().filter_map(|sku| sku.chassis_id.as_deref()).collect();
        let definitions = Definitions::new(&knobs, &wirings, &chassis_ids, report);

        let mut wirings = trees.into_iter().filter_map(|(name, tree)| Some((name, tree?.0)));
        let Some((soc, (base, wiring))) = soc.zip(wirings.next()).filter(|_| !report.has_errors()) else {
            return Ok(None);
        };
        let of_skus =
            variants.iter().filter_map(|it| Some((it.chassis_id.clone()?.0, it.dts.clone()?.0))).collect();
        Ok(Some(Board {
            dts_files: DtsFiles { folder: layers.board, base, of_skus, include_folders },
            soc,
            knobs,
            wiring,
            sku_wirings: wirings.collect(),
            platform,
            definitions,
            layers: layer_folders,
            sources,
        }))
    }

    pub fn platform(&self) -> &Platform {
        &self.platform
    }

    pub fn soc(&self) -> Soc {
        self.soc
    }

    pub fn knobs(&self) -> &BTreeMap<String, Knob> {
        &self.knobs.0
    }

    /// What the generated BitBake include sets.
    pub fn variables(&self) -> &[Variable] {
        &self.definitions.variables
    }

    /// From the board's own dts. A SKU's may add to it.
    pub fn wiring(&self) -> &Wiring {
        &self.wiring
    }

    /// Those of the dts files that SKUs have of their own, each with its file's name.
    pub fn sku_wirings(&self) -> &[(String, Wiring)] {
        &self.sku_wirings
    }

    /// The board's folder, then those of the layers below it. Those in the tool start with `<built-in>`.
    pub fn layer_names(&self) -> impl Iterator<Item = String> {
        self.layers.iter().map(|layer| self.sources.absolute_name(layer))
    }

    /// Every file outside the tool that was read.
    pub fn inputs(&self) -> impl Iterator<Item = &Path> {
        self.sources.inputs()
    }
}

fn kernel_tree(folder: &Path) -> Result<PathBuf, LoadError> {
    folder
        .canonicalize()
        .ok()
        .filter(|it| is_kernel_tree(it))
        .ok_or_else(|| LoadError::NotAKernel(folder.to_owned()))
}

/// `NAME.dts`. In a folder that was copied and renamed, the one dts that is not a SKU's will do.
fn base_dts(layers: &Layers, variants: &[Variant], sources: &Sources, report: &mut Report) -> Option<String> {
    let expected = format!("{}.dts", layers.name);
    let mut found = file_names(&layers.board);
    if found.contains(&expected) {
        return Some(expected);
    }
    found.retain(|name| {
        name.ends_with(".dts")
            && !variants.iter().any(|it| it.dts.as_ref().is_some_and(|(own, _)| own == name))
    });
    if found.len() == 1 {
        return found.pop();
    }
    let error = Diagnostic::error(sources.unread(&layers.board), format!("this board has no `{expected}`"));
    report.add(if found.is_empty() {
        error
    } else {
        error.help(format!("give that name to one of {}", quoted(&found, ", ")))
    });
    None
}

fn existing_dts<'a>(variant: &'a Variant, folder: &Path, report: &mut Report) -> Option<&'a String> {
    let (name, span) = variant.dts.as_ref()?;
    if folder.join(name).is_file() {
        return Some(name);
    }
    report.add(
        Diagnostic::error(span.clone(), format!("there is no `{name}` in the board's folder"))
            .suggest(name, file_names(folder)),
    );
    None
}

fn find_soc(tree: Option<&Tree>, layers: &Layers, report: &mut Report) -> Option<Soc> {
    let Some(tree) = tree else { return layers.filed_under };
    let error = |message| Diagnostic::error(tree.root().span_of("compatible"), message);
    let soc = Soc::of(tree);
    match (soc, layers.filed_under) {
        (Some(soc), Some(folder)) if soc != folder => {
            report.add(
                error(format!("this is an {soc} board, in the folder meta-{folder}"))
                    .help(format!("move it to meta-{soc}")),
            );
        }
        (None, _) => {
            let help = format!("include the .dtsi of one of {}", quoted(&Soc::ALL.map(Soc::name), ", "));
            report.add(error("this dts is for no SoC that has a layer".to_owned()).help(help));
        }
        _ => {}
    }
    soc
}

fn system_name(description: &Description, report: &mut Report) -> String {
    let given = description.get("system").and_then(|key| Some((key.read::<String>(report)?, key)));
    let Some((name, key)) = given else { return "System".to_owned() };
    if !is_name(&name) {
        report.add(
            Diagnostic::error(key.span(), format!("`{name}` cannot name the system"))
                .help("use 1 to 64 ASCII letters, digits, `_` and `-`"),
        );
    }
    name
}

fn resolve_skus<'a>(
    platform: &mut Platform,
    variants: &[Variant],
    knobs: &Knobs,
    tree_of: impl Fn(&Variant) -> Option<&'a (Wiring, Tree)>,
    report: &mut Report,
) {
    let chassis_ids: Vec<(String, Span)> =
        variants.iter().filter_map(|variant| variant.chassis_id.clone()).collect();
    let names_enclosure = variants.iter().any(|variant| variant.description.get("enclosure").is_some());
    let context = Context { knobs, system: &platform.system, names_enclosure, chassis_ids: &chassis_ids };
    let mut shared: Option<Hardware> = None;
    for (index, variant) in variants.iter().enumerate() {
        let Some((wiring, tree)) = tree_of(variant) else { continue };
        report.enter_sku(variant.chassis_id.as_ref().map_or("(default)", |(id, _)| id));
        let (sku, hardware) = resolve::resolve(&context, variant, tree, wiring, report);
        if *shared.get_or_insert_with(|| hardware.clone()) != hardware && !report.has_errors() {
            let span = variant.dts.as_ref().map_or_else(|| tree.root().span(), |(_, span)| span.clone());
            let error = Diagnostic::error(
                span,
                "this dts gives another flash layout, EEPROM or BIOS flash than the default SKU's",
            );
            report.add(error.help("one image serves every SKU, so keep those in the board's own dts"));
        }
        if index == 0 { platform.default_sku = sku } else { platform.other_skus.push(sku) }
    }
    report.leave_skus(variants.len());
    platform.hardware = shared.unwrap_or_default();
}

/// Fills in the count of fans and each one's duty, for programs that read only the header.
fn derive_fan_knobs(knobs: &mut Knobs, variants: &[Variant], report: &mut Report) {
    const COUNT: &str = "NUM_FAN_SUPPORTED";
    let fans: Vec<_> = variants.iter().map(|variant| variant.description.names("fans")).collect();
    knobs.derive(COUNT, COUNT, fans.iter().map(Vec::len).max().unwrap_or(0) as i128);
    let (Some(count), Some(duty)) = (knobs.value::<usize>(COUNT), knobs.value(FAN_DUTY)) else { return };
    let numbered = (1..=count).map(|number| format!("FAN{number}"));
    let named = fans.iter().flatten().map(|name| identifier(name));
    let duties: std::collections::BTreeSet<String> =
        numbered.chain(named).map(|fan| fan + DUTY_SUFFIX).collect();
    for (name, knob) in &knobs.0 {
        if name.ends_with(DUTY_SUFFIX) && name != FAN_DUTY && !duties.contains(name) {
            let warning = Diagnostic::warning(
                knob.span().narrowed(name),
                format!("`{name}` is for a fan that is not defined"),
            );
            report.add(warning.help(format!(
                "define it under `[fans]` in platform.toml, or raise {COUNT}, which is {count}"
            )));
        }
    }
    duties.iter().for_each(|name| knobs.derive(name, FAN_DUTY, duty));
}
