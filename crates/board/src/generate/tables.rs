//! The GPIO table for people, `fw_env.config`, and the SKU list.

use std::collections::{BTreeSet, HashMap};

use serde::Serialize;

use super::NOTICE;
use super::definitions::all_lines;
use crate::description::roles::GPIO_ROLES;
use crate::{Board, EnvironmentLayout};

pub(super) fn gpio_table(board: &Board) -> String {
    let mut users: HashMap<(&str, u32), BTreeSet<String>> = HashMap::new();
    for sku in board.platform().skus() {
        let roles =
            GPIO_ROLES.iter().filter_map(|role| Some((role.key.to_owned(), sku.gpios.get(&role.role)?)));
        let presence = sku
            .components
            .iter()
            .filter_map(|it| Some((format!("{} present", it.name), it.presence.as_ref()?)));
        for (user, gpio) in roles.chain(presence) {
            let level = if gpio.active_low { "low" } else { "high" };
            users.entry((&gpio.chip, gpio.line)).or_default().insert(format!("{user} (active {level})"));
        }
    }
    let mut lines = all_lines(
        std::iter::once(board.wiring()).chain(board.sku_wirings().iter().map(|(_, wiring)| wiring)),
    );
    lines.sort_by_key(|(chip, line, _)| (chip.path.len(), &chip.path, line.line));
    let mut text = format!("# GPIOs of {}\n\n{NOTICE}\n", markdown(&board.platform().board));
    for lines in lines.chunk_by(|(a, ..), (b, ..)| a.path == b.path) {
        let rows = lines.iter().map(|(chip, line, pin)| {
            let users = users
                .get(&(chip.path.as_str(), line.line))
                .into_iter()
                .flatten()
                .cloned()
                .collect::<Vec<_>>();
            [
                line.line.to_string(),
                pin.name.clone(),
                pin.direction.name().to_owned(),
                markdown(&line.name),
                users.join(", "),
            ]
        });
        text +=
            &lines.first().map(|(chip, ..)| format!("\n## {}\n\n", markdown(&chip.path))).unwrap_or_default();
        text += &aligned(["Line", "Pin", "Can be", "Name", "Used as"].map(str::to_owned), rows.collect());
    }
    text
}

/// A Markdown table that also reads well as plain text.
fn aligned(heading: [String; 5], rows: Vec<[String; 5]>) -> String {
    let mut widths = [0; 5];
    for row in rows.iter().chain([&heading]) {
        widths.iter_mut().zip(row).for_each(|(width, cell)| *width = cell.len().clamp(*width, 60));
    }
    let line = |row: &[String; 5]| {
        row.iter().zip(widths).map(|(cell, width)| format!("| {cell:width$} ")).collect::<String>() + "|\n"
    };
    [&heading, &widths.map(|width| "-".repeat(width))].into_iter().chain(&rows).map(line).collect()
}

fn markdown(text: &str) -> String {
    let escape = |c: char| match c {
        _ if c.is_control() => c.escape_default().to_string(),
        '|' | '<' | '>' | '[' | ']' | '`' | '*' | '&' | '\\' => format!("\\{c}"),
        _ => c.to_string(),
    };
    text.chars().map(escape).collect()
}

/// For `fw_printenv`. The device is OpenBMC's link to the partition, since MTD numbers are not fixed.
pub(super) fn fw_env_config(board: &Board) -> String {
    let Some(EnvironmentLayout { partition, size, erase_block, second_copy }) = board.environment() else {
        return format!("# {NOTICE}\n# The dts has no partition labelled u-boot-env.\n");
    };
    let copy =
        |offset: u64| format!("/dev/mtd/{}  {offset:#07x}  {size:#x}  {erase_block:#x}\n", partition.label);
    format!("# {NOTICE}\n# device, offset, size, erase block\n")
        + &copy(0)
        + &second_copy.map(copy).unwrap_or_default()
}

#[derive(Serialize)]
pub(super) struct ListedSku<'a> {
    chassisid: &'a str,
    /// Empty if it has no hook.
    run: &'a str,
}

pub(super) fn sku_list(board: &Board) -> Vec<ListedSku<'_>> {
    let skus = board.platform().skus();
    skus.filter_map(|sku| {
        Some(ListedSku { chassisid: sku.chassis_id.as_deref()?, run: sku.hook.as_deref().unwrap_or("") })
    })
    .collect()
}
