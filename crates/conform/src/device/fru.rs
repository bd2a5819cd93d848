//! FRU-1 to FRU-7, on the bytes of an EEPROM or a file.

use sideband_wire::fru::{self, Area, Decoded, Field, Warning, WarningKind};

use super::pldm::fru_table;
use super::subject::Device;
use super::{FruSource, Options};
use crate::Verdict::{Fail, NotApplicable, Pass, Skipped, Warn};
use crate::tally::Tally;
use crate::{Check, Exchange, Findings, Profile, Rule, Run};

const BLOCK: usize = 8;
const LEAST_SIZE: usize = 512;
const RECOMMENDED_SIZE: usize = 4096;
const LEAST_PRODUCT_AREA: usize = 80;
/// The places in the common header of the areas' offsets.
const BOARD: usize = 3;
const PRODUCT: usize = 4;
const RECORDS: usize = 5;
/// The identifier and version of a DSP0220 table.
const DSP0220: [u8; 3] = [0xb4, 0x1a, 0x01];
const NEEDS_IMAGE: &str = "needs the FRU EEPROM or its image: give --fru";
/// What tools and factories leave in a field that nobody filled in.
const PLACEHOLDERS: &[&str] = &[
    "n/a",
    "na",
    "none",
    "null",
    "unknown",
    "tbd",
    "default string",
    "not specified",
    "to be filled by o.e.m.",
    "0123456789",
    "123456789",
    "1234567890",
];

struct Image<'a> {
    bytes: &'a [u8],
    /// Of the storage.
    size: usize,
}

/// Whether the rule is one of those that need no endpoint.
pub(super) fn takes_image(rule: &Rule) -> bool {
    rule.id.starts_with("FRU") && rule.id != "FRU-8"
}

/// Judges the FRU of `options` by itself.
pub async fn judge_fru(options: &Options, run: &mut Run<'_>) {
    judge_image(options, None, run).await;
}

pub(super) async fn judge_image(options: &Options, mut without_power: Option<Check>, run: &mut Run<'_>) {
    let Some(source) = &options.fru else { return };
    let rules: Vec<_> = options.rules().filter(|rule| takes_image(rule)).collect();
    run.plan(rules.len());
    let read = (source.read)().await;
    for rule in rules {
        run.start(rule, &source.name);
        let mut findings = Findings::default();
        match rule.id {
            "FRU-1" => findings.add(check_source(source, &read)),
            "FRU-2" => match without_power.take() {
                Some(check) => findings.add(check),
                None => findings.skip("needs a power cycle: give a link, --power-off and --power-on"),
            },
            "FRU-3" => on_image(source, &read, &mut findings, Image::format),
            "FRU-4" => on_image(source, &read, &mut findings, Image::areas),
            "FRU-5" => on_image(source, &read, &mut findings, Image::fields),
            "FRU-6" => leave_to_the_platform(&mut findings),
            _ => on_image(source, &read, &mut findings, Image::pointer),
        }
        run.record(rule, &source.name, findings);
    }
}

type Read = Result<Vec<u8>, String>;

fn on_image<'a>(
    source: &FruSource,
    read: &'a Read,
    findings: &mut Findings,
    judge: fn(&Image<'a>, &mut Findings),
) {
    match read {
        Ok(bytes) => judge(&Image { bytes, size: source.size.unwrap_or(bytes.len()) }, findings),
        Err(cause) => findings.skip(format!("{} cannot be read: {cause}", source.name)),
    }
}

async fn read<'a>(device: &'a Device<'_>) -> Option<(&'a FruSource, &'a Read)> {
    let source = device.fru?;
    Some((source, device.image.get_or_init(|| (source.read)()).await))
}

async fn on_device<'a>(
    device: &'a Device<'_>,
    findings: &mut Findings,
    judge: fn(&Image<'a>, &mut Findings),
) {
    match read(device).await {
        Some((source, read)) => on_image(source, read, findings, judge),
        None => findings.skip(NEEDS_IMAGE),
    }
}

/// The serial numbers in the device's image, if it has one.
pub(super) async fn serial_numbers(device: &Device<'_>) -> Option<Vec<String>> {
    let fru = fru::decode(read(device).await?.1.as_ref().ok()?).ok()?.fru;
    let fields = [fru.board.map(|area| area.serial_number), fru.product.map(|area| area.serial_number)];
    Some(fields.iter().flatten().map(Field::text).collect())
}

fn check_source(source: &FruSource, read: &Read) -> Check {
    let (name, expected) = (format!("Reading {}", source.name), "data");
    match read {
        Ok(bytes) if bytes.iter().all(|byte| [0, 0xff].contains(byte)) => {
            Check::new(name, false, expected, format!("{} blank bytes", bytes.len())).with([Image {
                bytes,
                size: 0,
            }
            .header()])
        }
        Ok(bytes) => Check::new(name, true, expected, format!("{} bytes", bytes.len())),
        Err(cause) => Check::new(name, false, expected, cause),
    }
}

pub(super) async fn source(device: &Device<'_>, findings: &mut Findings) {
    let image = read(device).await.map(|(source, read)| check_source(source, read));
    if let Some(check) = image.clone().filter(|check| check.verdict(Profile::Draft) == Pass) {
        return findings.add(check);
    }
    match (image, fru_table::read(device).await) {
        (Some(check), Ok(_)) => findings.add(check.unmet_is(Warn, Fail)),
        (Some(check), Err(no_table)) => findings.checks.extend([check, no_table]),
        (None, Ok(table)) => {
            findings.add(table.check);
            findings.unjudged_under(Profile::Draft, Skipped, NEEDS_IMAGE);
        }
        (None, Err(_)) => findings.skip(NEEDS_IMAGE),
    }
}

/// What is judged here was seen before the rules ran, in `restarts`.
pub(super) async fn auxiliary_power(device: &Device<'_>, findings: &mut Findings) {
    if device.fru.is_none() || device.options.main_power.is_none() {
        findings.skip("needs a power cycle: give --fru, --power-off and --power-on");
    }
    findings
        .add(Check::skipped("Recovery of a virtual FRU", "it is a matter of design, which no request shows"));
}

pub(super) fn check_without_power(before: &Read, during: &Read) -> Check {
    let name = "Reading the FRU without main power";
    match (before, during) {
        (Err(cause), _) => Check::skipped(name, format!("it cannot be read with power either: {cause}")),
        (_, Err(cause)) => Check::new(name, false, "the same bytes", cause),
        (Ok(before), Ok(during)) => {
            let same = before.iter().zip(during).take_while(|(a, b)| a == b).count();
            let got =
                if before == during { "the same".to_owned() } else { format!("others, from byte {same}") };
            let shown = [before, during].map(|bytes| Image { bytes, size: 0 }.at(same, 32));
            Check::new(name, before == during, "the same bytes", got).with(shown)
        }
    }
}

pub(super) async fn format(device: &Device<'_>, findings: &mut Findings) {
    on_device(device, findings, Image::format).await;
}

pub(super) async fn areas(device: &Device<'_>, findings: &mut Findings) {
    on_device(device, findings, Image::areas).await;
}

pub(super) async fn fields(device: &Device<'_>, findings: &mut Findings) {
    on_device(device, findings, Image::fields).await;
}

pub(super) async fn pointer(device: &Device<'_>, findings: &mut Findings) {
    on_device(device, findings, Image::pointer).await;
}

pub(super) async fn one_reader(_: &Device<'_>, findings: &mut Findings) {
    leave_to_the_platform(findings);
}

fn leave_to_the_platform(findings: &mut Findings) {
    findings.unjudged_under(
        Profile::Reviewed,
        NotApplicable,
        "it is a rule for the platform, not for a device",
    );
    findings.unjudged_under(Profile::Draft, Skipped, "who else reads the FRU cannot be seen from outside");
}

/// Why this is no valid value for a name or a number.
pub(super) fn invalid(text: &str) -> Option<String> {
    let lower = text.to_lowercase();
    let is_filler = ['0', 'f', 'x', '-', '.', '?'].iter().any(|filler| lower.chars().all(|c| c == *filler));
    if text.is_empty() {
        Some("is empty".to_owned())
    } else if text.chars().any(|c| c.is_control() || c == char::REPLACEMENT_CHARACTER) {
        Some(format!("is not text: {text:?}"))
    } else {
        (is_filler || PLACEHOLDERS.contains(&lower.as_str())).then(|| format!("is the placeholder {text:?}"))
    }
}

impl Image<'_> {
    fn at(&self, offset: usize, size: usize) -> Exchange {
        let received = Some(self.bytes.iter().skip(offset).take(size).copied().collect());
        Exchange { what: format!("The FRU from byte {offset}"), received, ..Exchange::default() }
    }

    fn header(&self) -> Exchange {
        self.at(0, BLOCK)
    }

    fn offset(&self, place: usize) -> Option<usize> {
        self.bytes.get(place).filter(|blocks| **blocks != 0).map(|blocks| usize::from(*blocks) * BLOCK)
    }

    fn area(&self, place: usize) -> Option<(usize, Exchange)> {
        let offset = self.offset(place)?;
        let size = usize::from(*self.bytes.get(offset + 1)?) * BLOCK;
        Some((size, self.at(offset, size)))
    }

    /// `None` if it has no IPMI header, and then `findings` is told so.
    fn decode(&self, findings: &mut Findings) -> Option<Decoded> {
        let cause = match fru::decode(self.bytes) {
            Ok(decoded)
                if decoded.warnings.iter().any(|warning| warning.kind == WarningKind::HeaderMoved) =>
            {
                "a vendor's marker".to_owned()
            }
            Ok(decoded) => return Some(decoded),
            Err(cause) => cause.to_string(),
        };
        let check = |got: &str| {
            Check::new("Common header", false, "an IPMI header at byte 0", got).with([self.header()])
        };
        if self.bytes.starts_with(&DSP0220) {
            findings.add(check("a DSP0220 table").unmet_is(Skipped, Fail));
            let reason =
                "it holds DSP0220 data alone, which the reviewers allow and this checker cannot look into";
            findings.unjudged_under(Profile::Reviewed, Skipped, reason);
        } else {
            findings.add(check(&cause));
        }
        None
    }

    fn check_warning(&self, warning: &Warning) -> Check {
        let name = format!("The {} area, at byte {}", warning.area.name(), warning.offset);
        let check = Check::new(name, false, "a sound structure", &warning.detail);
        check.with([self.at(warning.offset / BLOCK * BLOCK, 32)])
    }

    fn format(&self, findings: &mut Findings) {
        if let Some(decoded) = self.decode(findings) {
            let warnings: Vec<_> =
                decoded.warnings.iter().filter(|warning| warning.area != Area::Files).collect();
            for warning in &warnings {
                let check = self.check_warning(warning);
                // No reader is misled by it.
                findings.add(if warning.kind == WarningKind::PaddingNotZero {
                    check.advisory()
                } else {
                    check
                });
            }
            if warnings.is_empty() {
                findings.add(Check::new(
                    "Versions, lengths and checksums",
                    true,
                    "a sound structure",
                    "no fault",
                ));
            }
        }
        let got = format!("{} bytes", self.size);
        findings.add(match self.size {
            ..LEAST_SIZE => {
                let got = format!("{got} (if the file holds only the part in use, give --fru-size)");
                Check::new("Storage", false, "at least 512 bytes", got)
            }
            size => {
                Check::new("Storage", size >= RECOMMENDED_SIZE, "the recommended 4096 bytes", got).advisory()
            }
        });
    }

    fn areas(&self, findings: &mut Findings) {
        let Some(Decoded { fru, .. }) = self.decode(findings) else { return };
        let size = |place, is_there: bool| self.area(place).filter(|_| is_there).map(|(size, _)| size);
        let got =
            |size: Option<usize>| size.map_or_else(|| "none".to_owned(), |size| format!("{size} bytes"));
        let (board, product) = (size(BOARD, fru.board.is_some()), size(PRODUCT, fru.product.is_some()));
        findings.add(Check::new("Board area", board.is_some(), "one", got(board)).with([self.header()]));
        let check = Check::new(
            "Product area",
            product >= Some(LEAST_PRODUCT_AREA),
            "at least 80 bytes",
            got(product),
        );
        findings.add(check.with([self.header()]).with(self.area(PRODUCT).map(|(_, bytes)| bytes)));
        if let Some(records) = self.offset(RECORDS) {
            let last_other = (1..RECORDS).filter_map(|place| self.offset(place)).max().unwrap_or(0);
            let got = format!("it at byte {records}, and the last of the others at {last_other}");
            findings.add(
                Check::new("Multi-record area", records > last_other, "it last", got).with([self.header()]),
            );
        }
    }

    fn fields(&self, findings: &mut Findings) {
        let Some(Decoded { fru, .. }) = self.decode(findings) else { return };
        let board =
            fru.board.map(|area| [area.manufacturer, area.name, area.part_number, area.serial_number]);
        let product =
            fru.product.map(|area| [area.manufacturer, area.name, area.part_number, area.serial_number]);
        let expected = "a valid manufacturer, name, part number and serial number";
        for (name, place, fields) in [("Board area", BOARD, board), ("Product area", PRODUCT, product)] {
            let mut tally = Tally::default();
            for (field, value) in
                ["manufacturer", "name", "part number", "serial number"].iter().zip(fields.iter().flatten())
            {
                tally.note(invalid(&value.text()).map(|why| format!("the {field} {why}")), &[]);
            }
            let check = tally
                .check(name, expected)
                .unwrap_or_else(|| Check::new(name, false, expected, "no such area"));
            findings.add(check.with([self.area(place).map_or_else(|| self.header(), |(_, bytes)| bytes)]));
        }
    }

    fn pointer(&self, findings: &mut Findings) {
        let Some(decoded) = self.decode(findings) else { return };
        let warnings: Vec<_> =
            decoded.warnings.iter().filter(|warning| warning.area == Area::Files).collect();
        if !warnings.is_empty() {
            return findings.checks.extend(warnings.into_iter().map(|warning| self.check_warning(warning)));
        }
        let files = decoded.fru.files.len();
        let got = if files == 0 { "none".to_owned() } else { format!("one, to a table of {files}") };
        let check =
            Check::new("DSP0220 pointer", files > 0, "a multi-record that points to DSP0220 files", got);
        let records = self.offset(RECORDS).map(|offset| self.at(offset, 64));
        findings.add(check.unmet_is(Warn, Fail).with([self.header()]).with(records));
    }
}
