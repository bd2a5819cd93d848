//! Flash layouts, against the chip's size and erase block, which no dts states.

use sideband_model::platform::{BmcFlash, BootEnvironment, FlashPartition};

use super::Resolver;
use crate::diagnostic::{Diagnostic, Report};
use crate::source::Span;
use crate::wiring::{Flash, Partition};

/// The parts of an image. Another partition may span several of them, but none of these may hold another.
const IMAGE_PARTS: [&str; 5] = ["u-boot", "u-boot-env", "kernel", "rofs", "rwfs"];
const MAX_PARTITIONS: usize = 256;

struct Chip {
    size: u64,
    size_span: Span,
    erase_block: u32,
}

impl Resolver<'_> {
    pub(super) fn flash(&mut self) -> Option<BmcFlash> {
        let boot = self.wiring.boot_flash();
        let size = self.knobs.number::<u32>("FLASH_SIZE");
        let erase_block = self.knobs.number::<u32>("ERASE_BLOCK_SIZE").and_then(|(size, span)| {
            if !size.is_power_of_two() {
                self.report.add(Diagnostic::error(
                    span,
                    format!("an erase block of {size} bytes is not a power of two"),
                ));
            }
            size.is_power_of_two().then_some(size)
        });
        let chip = size.zip(erase_block).map(|((kib, size_span), erase_block)| Chip {
            size: u64::from(kib) << 10,
            size_span,
            erase_block,
        });
        for flash in self.wiring.flashes.iter().filter(|flash| flash.enabled) {
            // The knobs describe the BMC's own chips. The size of a host's is not known.
            let is_own = boot.is_some_and(|boot| boot.path == flash.path)
                || flash.partitions.iter().any(|it| it.name().starts_with("alt-"));
            check_layout(flash, chip.as_ref().filter(|_| is_own), self.report);
        }
        let (boot, chip) = boot.zip(chip)?;
        self.check_environment(boot, &chip);
        check_use(boot, &chip, self.report);
        let dual_image = self.knobs.enabled("DUAL_IMAGE_SUPPORTED");
        dual_image.iter().for_each(|span| self.check_twins(boot, &chip, span));
        let partition = |it: &Partition| FlashPartition {
            label: it.name().to_owned(),
            offset: it.offset,
            size: it.size_on(chip.size),
        };
        let partitions = boot.partitions.iter().map(partition).collect();
        let environment =
            boot.environment().zip(self.knobs.value::<u32>("UBOOT_ENV_SIZE")).map(|(it, size)| {
                // Each copy is erased alone.
                let stride = u64::from(size).next_multiple_of(chip.erase_block.into());
                let has_room = 2 * stride <= it.size_on(chip.size);
                let has_second = has_room && self.knobs.enabled("UBOOT_ENV_REDUNDANT").is_some();
                BootEnvironment { size, second_copy: has_second.then_some(stride) }
            });
        Some(BmcFlash {
            size: chip.size,
            erase_block_size: chip.erase_block,
            dual_image: dual_image.is_some(),
            partitions,
            environment,
        })
    }

    fn check_environment(&mut self, boot: &Flash, chip: &Chip) {
        let Some((partition, (size, span))) =
            boot.environment().zip(self.knobs.number::<u32>("UBOOT_ENV_SIZE"))
        else {
            return;
        };
        let room = partition.size_on(chip.size);
        if u64::from(size) > room {
            let message = format!(
                "U-Boot's environment is {} bytes larger than `{}`",
                u64::from(size) - room,
                partition.name()
            );
            self.report.add(Diagnostic::error(partition.span.clone(), message).related(span, "its size"));
        }
    }

    fn check_twins(&mut self, boot: &Flash, chip: &Chip, span: &Span) {
        let enabled = || self.wiring.flashes.iter().filter(|flash| flash.enabled);
        for part in ["kernel", "rofs"].into_iter().filter_map(|name| boot.partition(name)) {
            let name = format!("alt-{}", part.name());
            let twin = enabled().find_map(|flash| flash.partition(&name));
            if twin.is_none_or(|twin| twin.size_on(chip.size) < part.size_on(chip.size)) {
                let error = Diagnostic::error(
                    span.clone(),
                    format!("a dual image needs a partition `{name}` as large as `{}`", part.name()),
                );
                self.report
                    .add(error.help("give a second chip the same layout, with `alt-` before each label"));
            }
        }
    }
}

/// In OpenBMC, FLASH_SIZE also picks the layout, so porters raise it to make room. Here that moves nothing.
fn check_use(boot: &Flash, chip: &Chip, report: &mut Report) {
    let end = |it: &&Partition| it.offset.saturating_add(it.size_on(chip.size));
    let Some(last) = boot.partitions.iter().max_by_key(end) else { return };
    if end(&last) <= chip.size / 2 && !chip.size_span.is_built_in() {
        let message = format!(
            "FLASH_SIZE is {} KiB, but the partitions end at {} KiB",
            chip.size >> 10,
            end(&last) >> 10
        );
        let warning =
            Diagnostic::warning(chip.size_span.clone(), message).related(last.span.clone(), "the last");
        report.add(
            warning.help("it is the size of the fitted chip; to make room, change the partitions in the dts"),
        );
    }
}

fn check_layout(flash: &Flash, chip: Option<&Chip>, report: &mut Report) {
    if flash.partitions.len() > MAX_PARTITIONS {
        return report.add(Diagnostic::error(
            flash.span.clone(),
            format!("a chip has at most {MAX_PARTITIONS} partitions"),
        ));
    }
    let end = |it: &Partition| it.offset.saturating_add(it.size_on(chip.map_or(u64::MAX, |chip| chip.size)));
    let is_image_part = |it: &Partition| IMAGE_PARTS.contains(&it.name().trim_start_matches("alt-"));
    for (index, partition) in flash.partitions.iter().enumerate() {
        let (name, offset) = (partition.name(), partition.offset);
        let error = |message| Diagnostic::error(partition.span.clone(), message);
        for other in flash.partitions.iter().take(index) {
            let shared = end(partition).min(end(other)).saturating_sub(offset.max(other.offset));
            let nested = [partition, other].iter().any(|it| shared == end(it) - it.offset);
            if shared > 0 && (!nested || (is_image_part(partition) && is_image_part(other))) {
                let error = error(format!(
                    "the partitions `{}` and `{name}` overlap by {shared} bytes",
                    other.name()
                ));
                let error =
                    error.related(other.span.clone(), format!("{:#x} to {:#x}", other.offset, end(other)));
                report.add(error.help(format!(
                    "`{name}` runs from {offset:#x} to {:#x}; move or shrink one",
                    end(partition)
                )));
            } else if name == other.name() && is_image_part(partition) {
                let error = error(format!("two partitions are labelled `{name}`"))
                    .related(other.span.clone(), "the other");
                report.add(error.help("they are found by label, so rename one"));
            }
        }
        let Some(Chip { size, size_span, erase_block }) = chip else { continue };
        if end(partition) > *size {
            let error =
                error(format!("the partition `{name}` overruns the chip by {} bytes", end(partition) - size));
            let error = error.related(size_span.clone(), format!("the chip has {} KiB", size >> 10));
            report.add(error.help("shrink it, or if the chip is larger, set FLASH_SIZE, in KiB"));
        }
        if let Some(edge) =
            [offset, end(partition)].into_iter().find(|edge| !edge.is_multiple_of((*erase_block).into()))
        {
            let error = error(format!(
                "the partition `{name}` has an edge at {edge:#x}, which is not an erase boundary"
            ));
            report.add(error.help(format!("use multiples of ERASE_BLOCK_SIZE, {erase_block:#x}; Linux makes any other partition read-only")));
        }
    }
}
