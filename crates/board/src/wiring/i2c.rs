//! I2C as the device tree has it: controllers, muxes and the parts on each stretch of wire.

use std::collections::HashMap;
use std::fmt;

use sideband_model::platform::{AddressWidth, I2cDevice, MuxChannel};

use crate::dts::{Node, NodeId, Tree};

/// In `reg`, marks an address at which the BMC itself answers.
const OWN_ADDRESS: u32 = 1 << 30;
pub(crate) const MAX_MUX_DEPTH: usize = 8;

/// A stretch of wire: a controller, and the mux channels that lead on from it.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(crate) struct Place {
    /// A controller, or a channel of a mux that is not itself on I2C, which Linux offers as a bus of its own.
    pub(crate) root: NodeId,
    pub(crate) number: Option<u32>,
    pub(crate) muxes: Vec<MuxChannel>,
}

impl Place {
    pub(crate) fn device(&self, address: u8) -> Option<I2cDevice> {
        Some(I2cDevice { bus: self.number?, muxes: self.muxes.clone(), address })
    }

    pub(crate) fn behind(&self, mux: MuxChannel) -> Place {
        Place { muxes: self.muxes.iter().copied().chain([mux]).collect(), ..*self }
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "i2c{}", self.number.map_or("?".to_owned(), |number| number.to_string()))?;
        self.muxes.iter().try_for_each(|mux| write!(f, "/{:#04x}.{}", mux.address, mux.channel))
    }
}

pub(crate) struct Part<'a> {
    pub(crate) node: Node<'a>,
    pub(crate) place: Place,
    pub(crate) address: u8,
}

pub(crate) struct I2c<'a> {
    tree: &'a Tree,
    /// Disabled ones too.
    pub(crate) parts: Vec<Part<'a>>,
    /// The node of each controller and mux channel.
    buses: HashMap<NodeId, Place>,
    /// For each channel of a mux that is not on I2C, the wire that it switches.
    upstream: HashMap<NodeId, Place>,
    by_node: HashMap<NodeId, usize>,
    by_address: HashMap<(Place, u8), usize>,
}

pub(super) fn is_controller(node: Node) -> bool {
    node.compatible()
        .any(|it| it == "i2c-gpio" || ["-i2c", "-i2c-bus", "-i2cv2"].iter().any(|end| it.ends_with(end)))
        && node
            .compatible()
            .any(|it| ["aspeed,", "nuvoton,", "i2c-"].iter().any(|start| it.starts_with(start)))
}

impl<'a> I2c<'a> {
    pub(crate) fn new(tree: &'a Tree) -> Self {
        let (buses, upstream, by_node, by_address) = Default::default();
        let mut i2c = Self { tree, parts: Vec::new(), buses, upstream, by_node, by_address };
        let own_bus = |node: Node| Place { root: node.id, number: node.alias("i2c"), muxes: Vec::new() };
        tree.nodes().filter(|node| is_controller(*node)).for_each(|node| i2c.walk(node, own_bus(node)));
        let switched: Vec<_> = tree.nodes().filter_map(|mux| Some((mux, mux.cell("i2c-parent")?))).collect();
        switched
            .iter()
            .flat_map(|(mux, _)| mux.children())
            .for_each(|channel| i2c.walk(channel, own_bus(channel)));
        for (mux, parent) in switched {
            if let Some(parent) =
                tree.by_phandle(parent).and_then(|parent| i2c.buses.get(&parent.id)).cloned()
            {
                i2c.upstream.extend(mux.children().map(|channel| (channel.id, parent.clone())));
            }
        }
        i2c
    }

    fn walk(&mut self, bus: Node<'a>, place: Place) {
        if self.buses.contains_key(&bus.id) {
            return;
        }
        self.buses.insert(bus.id, place.clone());
        for node in bus.child("i2c-bus").unwrap_or(bus).children() {
            let Some(address) = node.cell("reg").and_then(|reg| u8::try_from(reg & !OWN_ADDRESS).ok()) else {
                continue;
            };
            self.by_node.insert(node.id, self.parts.len());
            let indexed = self.by_address.entry((place.clone(), address)).or_insert(self.parts.len());
            if node.is_enabled() && self.parts.get(*indexed).is_some_and(|earlier| !earlier.node.is_enabled())
            {
                *indexed = self.parts.len();
            }
            self.parts.push(Part { node, place: place.clone(), address });
            if mux_channels(node).is_some() {
                for channel in node.child("i2c-mux").unwrap_or(node).children() {
                    // An arbiter's one bus has no number.
                    if let Ok(number) = channel.cell("reg").unwrap_or(0).try_into() {
                        self.walk(channel, place.behind(MuxChannel { address, channel: number }));
                    }
                }
            }
        }
    }

    pub(crate) fn bus(&self, node: Node) -> Option<&Place> {
        self.buses.get(&node.id)
    }

    /// A mux channel that nothing is wired to need not have a node.
    pub(crate) fn node_of(&self, place: &Place) -> Option<Node<'a>> {
        self.tree.nodes().find(|node| self.bus(*node) == Some(place))
    }

    pub(crate) fn part(&self, node: Node) -> Option<&Part<'a>> {
        self.parts.get(*self.by_node.get(&node.id)?)
    }

    pub(crate) fn part_at(&self, place: &Place, address: u8) -> Option<&Part<'a>> {
        self.parts.get(*self.by_address.get(&(place.clone(), address))?)
    }

    /// How many channels the part has, if it is a mux.
    pub(crate) fn channels(&self, part: &Part) -> Option<u8> {
        mux_channels(part.node)
    }

    /// This wire, then each nearer the controller. A transfer on the first is heard on them all.
    pub(crate) fn route(&self, place: &Place) -> impl Iterator<Item = Place> {
        let nearer = |place: &Place| match place.muxes.split_last() {
            Some((_, muxes)) => Some(Place { muxes: muxes.to_vec(), ..*place }),
            None => self.upstream.get(&place.root).cloned(),
        };
        std::iter::successors(Some(place.clone()), nearer).take(MAX_MUX_DEPTH + 2)
    }

    /// Whether `route` was cut short, as it is for a mux that is behind itself.
    pub(crate) fn is_too_deep(&self, place: &Place) -> bool {
        self.route(place).count() > MAX_MUX_DEPTH + 1
    }

    /// The controllers and muxes on the way to this wire. The last is the controller that clocks it.
    pub(crate) fn nodes_towards(&self, place: &Place) -> Vec<Node<'a>> {
        let node = |place: Place| match place.muxes.split_last() {
            Some((mux, muxes)) => {
                Some(self.part_at(&Place { muxes: muxes.to_vec(), ..place }, mux.address)?.node)
            }
            None => Some(self.tree.node(place.root)),
        };
        self.route(place).filter_map(node).collect()
    }
}

fn mux_channels(node: Node) -> Option<u8> {
    node.part_names().find_map(|part| match part {
        "pca9541" | "pca9641" => Some(1),
        "pca9540" | "pca9542" | "pca9543" | "ltc4305" => Some(2),
        "pca9544" | "pca9545" | "pca9546" | "pca9846" | "pca9849" | "ltc4306" | "max7367" | "max7368"
        | "max7369" => Some(4),
        "pca9547" | "pca9548" | "pca9847" | "pca9848" | "max7356" | "max7357" | "max7358" => Some(8),
        _ => None,
    })
}

/// An EEPROM's size in bytes and its address width, as Linux's at24 driver works them out.
pub(crate) fn eeprom_geometry(node: Node) -> Option<(u32, AddressWidth)> {
    let kilobits: u32 = node.part_names().find_map(|part| match part {
        "spd" => Some(2),
        "24c1025" => Some(1024),
        _ => part
            .strip_prefix("24c")?
            .parse()
            .ok()
            .filter(|size: &u32| size.is_power_of_two() && *size <= 2048),
    })?;
    let two_bytes = node.cell("address-width").map_or(kilobits >= 32, |bits| bits == 16);
    Some((
        node.cell("size").unwrap_or(kilobits * 128),
        if two_bytes { AddressWidth::TwoBytes } else { AddressWidth::OneByte },
    ))
}
