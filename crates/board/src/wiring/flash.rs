//! SPI controllers, their NOR chips, and the partitions on them.

use super::{compatible, registers};
use crate::dts::{Node, Tree};
use crate::source::Span;

pub struct SpiController {
    pub path: String,
    /// Such as `fmc` or `spi1`. A blob has no labels, so there it is made from the node's name.
    pub name: String,
    pub address: Option<u64>,
    pub compatible: Vec<String>,
}

pub struct Flash {
    pub path: String,
    /// The `name` of its controller.
    pub controller: String,
    pub chip_select: u32,
    pub label: Option<String>,
    pub enabled: bool,
    pub max_frequency: Option<u32>,
    pub partitions: Vec<Partition>,
    pub(crate) span: Span,
}

#[derive(Clone)]
pub struct Partition {
    pub node: String,
    pub label: Option<String>,
    pub offset: u64,
    /// Zero means the rest of the chip.
    pub size: u64,
    pub read_only: bool,
    pub(crate) span: Span,
}

impl Flash {
    pub fn partition(&self, name: &str) -> Option<&Partition> {
        self.partitions.iter().find(|partition| partition.name() == name)
    }

    /// Where U-Boot keeps its variables.
    pub fn environment(&self) -> Option<&Partition> {
        self.partition("u-boot-env").or_else(|| self.partition("env"))
    }
}

impl Partition {
    /// As Linux names its MTD device.
    pub fn name(&self) -> &str {
        self.label.as_deref().unwrap_or_else(|| self.node.split('@').next().unwrap_or_default())
    }

    pub fn size_on(&self, chip_size: u64) -> u64 {
        if self.size == 0 { chip_size.saturating_sub(self.offset) } else { self.size }
    }
}

pub(super) fn controllers(tree: &Tree) -> Vec<SpiController> {
    let is_controller = |node: &Node| {
        node.stem() == "spi"
            || node.is_compatible("spi-gpio")
            || node.children().any(|child| is_flash(&child))
    };
    let controller = |node: Node| SpiController {
        path: node.path(),
        name: controller_name(node),
        address: registers(node).map(|(address, _)| address),
        compatible: compatible(node),
    };
    tree.nodes().filter(|node| is_controller(node) && node.is_enabled()).map(controller).collect()
}

fn controller_name(node: Node) -> String {
    node.label().map_or_else(|| node.name().replace('@', "_"), str::to_owned)
}

fn is_flash(node: &Node) -> bool {
    node.is_compatible("jedec,spi-nor")
}

pub(super) fn flashes(tree: &Tree) -> Vec<Flash> {
    let flash = |node: Node| Flash {
        path: node.path(),
        controller: node.parent().map(controller_name).unwrap_or_default(),
        chip_select: node.cell("reg").unwrap_or_default(),
        label: node.string("label").map(str::to_owned),
        enabled: node.is_enabled(),
        max_frequency: node.cell("spi-max-frequency"),
        partitions: partitions(node),
        span: node.span_of("status"),
    };
    tree.nodes().filter(is_flash).map(flash).filter(|it| it.enabled || !it.partitions.is_empty()).collect()
}

/// Older trees put partitions straight under the chip. Unit addresses are often wrong, so only `reg` counts.
fn partitions(flash: Node) -> Vec<Partition> {
    let table = flash.children().find(|child| child.stem() == "partitions").unwrap_or(flash);
    let partition = |node: Node| {
        let (offset, size) = registers(node)?;
        Some(Partition {
            node: node.name().to_owned(),
            label: node.string("label").map(str::to_owned),
            offset,
            size,
            read_only: node.has("read-only"),
            span: node.span_of("reg"),
        })
    };
    table.children().filter_map(partition).collect()
}
