//! GPIO controllers and the names of their lines.

use super::{Pin, Pins, compatible};
use crate::dts::{Node, NodeId, Tree};
use crate::source::Span;

pub struct GpioController {
    pub path: String,
    pub compatible: Vec<String>,
    pub enabled: bool,
    pub is_gpio_controller: bool,
    pub ngpios: Option<u32>,
    /// Empty names too.
    pub name_count: usize,
    pub names: Vec<GpioLine>,
    pub(crate) node: NodeId,
}

pub struct GpioLine {
    /// From 0, on its controller.
    pub line: u32,
    pub name: String,
    /// `None` if the controller has no such line.
    pub pin: Option<Pin>,
    pub span: Span,
}

pub(super) fn controllers(tree: &Tree) -> Vec<GpioController> {
    tree.nodes().filter_map(controller).collect()
}

fn controller(node: Node) -> Option<GpioController> {
    const NAMES: &str = "gpio-line-names";
    let property = node.property(NAMES)?;
    let pins = Pins::of(node);
    let named = node.strings(NAMES).zip(0..).filter(|(name, _)| !name.is_empty());
    let line = |(name, line): (&str, u32)| GpioLine {
        line,
        name: name.to_owned(),
        pin: pins.pin(line),
        span: property.string_spans.get(line as usize).unwrap_or(&property.span).clone(),
    };
    Some(GpioController {
        path: node.path(),
        compatible: compatible(node),
        enabled: node.is_enabled(),
        is_gpio_controller: node.has("gpio-controller"),
        ngpios: node.cell("ngpios"),
        name_count: node.strings(NAMES).count(),
        names: named.map(line).collect(),
        node: node.id,
    })
}
