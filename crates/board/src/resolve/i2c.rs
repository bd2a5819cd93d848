//! Finding what `platform.toml` and the knobs name in the device tree, and clashes of I2C addresses.

use std::collections::HashMap;

use sideband_model::platform::{AddressWidth, FruSource, I2cDevice, MuxChannel, Part};

use super::Resolver;
use crate::diagnostic::{Checked, Diagnostic};
use crate::dts::Node;
use crate::knobs::parse_number;
use crate::source::Span;
use crate::wiring::{MAX_MUX_DEPTH, Place, eeprom_geometry};

pub(super) struct Claim {
    pub(super) name: String,
    pub(super) place: Place,
    pub(super) address: u8,
    pub(super) span: Span,
    /// The MCTP bus of an endpoint. The model checks those of one bus against each other.
    pub(super) mctp_bus: Option<String>,
}

fn byte(text: &str) -> Option<u8> {
    parse_number(text)?.try_into().ok()
}

/// Refuses a node that is switched off, or is below one that is.
pub(super) fn require_enabled(node: Node, what: &str, span: &Span) -> Checked<()> {
    let Some(off) = node.disabled_by() else { return Ok(()) };
    let name = off.label().map_or_else(|| format!("&{{{}}}", off.path()), |label| format!("&{label}"));
    Diagnostic::error(span.clone(), format!("{what} is disabled in the dts"))
        .related(off.span_of("status"), "disabled here")
        .help(format!("add to the board's dts: {name} {{ status = \"okay\"; }};"))
        .into()
}

impl<'a> Resolver<'a> {
    /// By label, or by its path in the tree.
    pub(super) fn labelled(&self, label: &str, span: &Span) -> Checked<Node<'a>> {
        let label = label.trim_start_matches('&');
        self.tree.find(label).filter(|_| !label.is_empty()).ok_or_else(|| {
            let error = Diagnostic::error(span.clone(), format!("the dts has no node labelled `{label}`"));
            let error =
                if self.report.is_full() { error } else { error.suggest(label, self.tree.label_names()) };
            Box::new(error.help("name a label of the dts, or an I2C path such as `i2c2/0x70.3/0x50`"))
        })
    }

    /// `i2c3`, the label of a controller or mux channel, or either followed by `/MUX.CHANNEL` steps.
    pub(super) fn place(&self, path: &str, span: &Span) -> Checked<Place> {
        let refuse = |message: String, help: &str| Diagnostic::error(span.clone(), message).help(help);
        let mut steps = path.split('/');
        let first = steps.next().unwrap_or_default();
        let bus = self.tree.by_alias(first).map_or_else(|| self.labelled(first, span), Ok)?;
        let place = self.i2c.bus(bus).cloned();
        let mut place = place.ok_or_else(|| {
            refuse(format!("`{first}` is not an I2C bus"), "name a controller or a mux channel")
        })?;
        require_enabled(bus, &format!("the bus `{first}`"), span)?;
        for step in steps {
            let mux = step.split_once('.').and_then(|(address, channel)| {
                Some(MuxChannel { address: byte(address)?, channel: byte(channel)? })
            });
            let mux = mux.ok_or_else(|| {
                refuse(format!("`{step}` is not a mux channel"), "write its address and channel, as `0x70.3`")
            })?;
            let channels = self.i2c.part_at(&place, mux.address).and_then(|part| self.i2c.channels(part));
            match channels {
                Some(channels) if mux.channel < channels => place = place.behind(mux),
                Some(channels) => {
                    let message =
                        format!("the mux at {place}/{:#04x} has no channel {}", mux.address, mux.channel);
                    return refuse(message, &format!("it has channels 0 to {}", channels - 1)).into();
                }
                None => {
                    return refuse(
                        format!("the dts has no mux at {place}/{:#04x}", mux.address),
                        "add its node",
                    )
                    .into();
                }
            }
        }
        self.usable(&place, span)?;
        Ok(place)
    }

    /// The number of its controller in Linux, if everything on the way to it is enabled.
    pub(super) fn usable(&self, place: &Place, span: &Span) -> Checked<u32> {
        for node in self.i2c.nodes_towards(place).into_iter().rev() {
            require_enabled(node, &format!("the bus `{place}`"), span)?;
        }
        place.number.ok_or_else(|| {
            let error = Diagnostic::error(span.clone(), "this I2C bus has no fixed number in Linux");
            let error = error.related(self.tree.node(place.root).span(), "it has no alias");
            Box::new(error.help("give it one in the dts: aliases { i2cN = &label; };"))
        })
    }

    /// A part by label or I2C path. It must be enabled.
    pub(super) fn node(&self, name: &str, span: &Span) -> Checked<Node<'a>> {
        let node = match name.rsplit_once('/').and_then(|(bus, address)| Some((bus, byte(address)?))) {
            None => self.labelled(name, span)?,
            Some((bus, address)) => {
                let place = self.place(bus, span)?;
                let Some(part) = self.i2c.part_at(&place, address) else {
                    let error = Diagnostic::error(
                        span.clone(),
                        format!("the dts has no part at {place}/{address:#04x}"),
                    );
                    let others = self.i2c.parts.iter().filter_map(|part| part.place.device(part.address));
                    return error
                        .suggest(name, others.map(|it| it.to_string()))
                        .help("add its node, so that Linux drives it")
                        .into();
                };
                part.node
            }
        };
        self.device(node, span)?;
        require_enabled(node, &format!("`{name}`"), span)?;
        Ok(node)
    }

    fn device(&self, node: Node, span: &Span) -> Checked<Option<I2cDevice>> {
        let Some(part) = self.i2c.part(node) else { return Ok(None) };
        self.usable(&part.place, span)?;
        Ok(part.place.device(part.address))
    }

    pub(super) fn part(&self, node: Node, span: &Span) -> Checked<Part> {
        Ok(self
            .device(node, span)?
            .map_or_else(|| Part::Node { path: node.path() }, |device| Part::I2c { device }))
    }

    /// Refuses a node that plainly cannot give a reading or drive a fan.
    pub(super) fn require_monitor(&self, node: Node, span: &Span) -> Checked<()> {
        let part = self.i2c.part(node);
        let is_on_bus = node.parent().is_some_and(|parent| self.i2c.bus(parent).is_some());
        let problem = if self.i2c.bus(node).is_some() {
            "is an I2C bus"
        } else if eeprom_geometry(node).is_some() {
            "is an EEPROM"
        } else if part.is_some_and(|part| self.i2c.channels(part).is_some()) {
            "is a mux"
        } else if is_on_bus && part.is_none() {
            "has no seven-bit address in `reg`"
        } else if is_on_bus && !node.has("compatible") {
            "has no `compatible`"
        } else {
            return Ok(());
        };
        let name = node.label().unwrap_or(node.name());
        Diagnostic::error(span.clone(), format!("`{name}` {problem}, so it can serve no sensor or fan"))
            .related(node.span(), "this is the node")
            .into()
    }

    /// Parts that Linux would never find. Those in the kernel's own trees are not the porter's to change.
    pub(super) fn check_dts_parts(&mut self) {
        for part in self.i2c.parts.iter().filter(|part| !part.node.span_of("reg").file.in_kernel) {
            let (name, span) = (part.node.label().unwrap_or(part.node.name()), part.node.span_of("reg"));
            match part.node.disabled_by() {
                None if part.address > 0x7f => {
                    let message =
                        format!("`{name}` is at {:#04x}, which is not a seven-bit address", part.address);
                    let help = format!("without the read/write bit it is {:#04x}", part.address >> 1);
                    self.report.add(Diagnostic::error(span, message).help(help));
                }
                Some(bus) if bus.id == part.place.root => {
                    // A board that itself switches a bus off means to.
                    let status = bus.span_of("status");
                    if status.is_built_in() || status.file.in_kernel {
                        let message = format!("`{name}` is on {}, which the dts never enables", part.place);
                        let help = "give the bus status = \"okay\", or \"disabled\" if that is meant";
                        self.report.add(Diagnostic::warning(span, message).help(help));
                    }
                }
                _ => {}
            }
        }
    }

    pub(super) fn eeprom(&self, node: Node, span: &Span) -> Checked<(I2cDevice, u32, AddressWidth)> {
        match self.device(node, span)?.zip(eeprom_geometry(node)) {
            Some((device, (size, width))) => Ok((device, size, width)),
            None => Diagnostic::error(span.clone(), format!("`{}` is not an I2C EEPROM", node.name()))
                .related(node.span_of("compatible"), "this is the part")
                .help("an EEPROM's size and address width come from a compatible such as \"atmel,24c64\"")
                .into(),
        }
    }

    pub(super) fn fru(&self, name: &str, span: &Span) -> Checked<FruSource> {
        if name.starts_with('/') {
            return Ok(FruSource::File { path: name.into() });
        }
        let (device, size, address_width) = self.eeprom(self.node(name, span)?, span)?;
        Ok(FruSource::Eeprom { device, address_width, size })
    }

    /// A part clashes with those on its own wire and on each between it and the controller.
    /// Those behind different mux channels never hear each other.
    pub(super) fn check_addresses(&mut self) {
        let parts =
            self.i2c.parts.iter().filter(|part| part.node.is_enabled() && part.node.has("compatible"));
        let parts = parts.flat_map(|part| {
            // A small EEPROM takes one address for each 256 bytes.
            let count = match eeprom_geometry(part.node) {
                Some((size, AddressWidth::OneByte)) => size.div_ceil(256).clamp(1, 8),
                _ => 1,
            };
            (part.address..=u8::MAX).take(count as usize).map(|address| Claim {
                name: part.node.label().unwrap_or(part.node.name()).to_owned(),
                place: part.place.clone(),
                address,
                span: part.node.span_of("reg"),
                mctp_bus: part.node.is_compatible("mctp-i2c-controller").then(|| part.place.to_string()),
            })
        });
        let claims: Vec<Claim> = parts.chain(self.claims.drain(..)).collect();
        if let Some(claim) = claims.iter().find(|claim| self.i2c.is_too_deep(&claim.place)) {
            let message = format!("`{}` is behind more than the limit of {MAX_MUX_DEPTH} muxes", claim.name);
            let error = Diagnostic::error(claim.span.clone(), message);
            return self.report.add(error.help("look for an `i2c-parent` that leads back to its own mux"));
        }
        let owners: HashMap<_, _> = claims
            .iter()
            .enumerate()
            .rev()
            .map(|(index, it)| ((it.place.clone(), it.address), (index, it)))
            .collect();
        for (index, claim) in claims.iter().enumerate() {
            let rivals = self.i2c.route(&claim.place).filter_map(|place| owners.get(&(place, claim.address)));
            let mut rivals = rivals.filter(|(other, rival)| {
                *other != index && (claim.mctp_bus.is_none() || claim.mctp_bus != rival.mctp_bus)
            });
            let Some(&(other, rival)) = rivals.next() else { continue };
            let (first, second) = if other < index { (rival, claim) } else { (claim, rival) };
            let message = format!(
                "`{}` and `{}` both answer at {:#04x} on {}",
                first.name, second.name, claim.address, claim.place
            );
            let help = match claim.place == rival.place {
                true => "change one address, or put them behind different channels of a mux".to_owned(),
                false => format!(
                    "`{}` is on {}, before the mux, and so hears every channel",
                    rival.name, rival.place
                ),
            };
            // Two trees of Linux 6.1 have such a clash. Linux binds one of the parts, and the board boots.
            let is_shipped = first.span.file.in_kernel && second.span.file.in_kernel;
            let diagnostic = if is_shipped { Diagnostic::warning } else { Diagnostic::error };
            self.report.add(
                diagnostic(second.span.clone(), message).related(first.span.clone(), "the other").help(help),
            );
        }
    }
}
