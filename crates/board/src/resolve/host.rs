//! Power, the enclosure, LEDs and components, and the GPIO roles that they and the knobs call for.

use sideband_model::platform::{
    Component, Enclosure, GpioRole, LedGroup, Power, RestorePolicy, Sku, is_name,
};

use super::Resolver;
use super::gpios::Need;
use crate::description::roles::LED_ROLES;
use crate::description::{Key, entries};
use crate::diagnostic::{Checked, Diagnostic, quoted};

impl Resolver<'_> {
    pub(super) fn host(&mut self, sku: &mut Sku, names_enclosure: bool) {
        let mut needs = Vec::new();
        sku.power = self.power(&mut needs);
        let enclosure = self.enclosure(names_enclosure, &mut needs);
        sku.enclosure = self.report.take(enclosure).flatten();
        if let Some(span) = self.knobs.enabled("BIOS_UPDATE_SUPPORTED") {
            needs.push(Need { role: GpioRole::BiosSpiSelect, feature: "BIOS update", span: span.clone() });
            if self.knobs.enabled("BIOS_UPDATE_FORCE_HOST_OFF").is_some()
                && self.description.get("power").is_none()
            {
                let warning = Diagnostic::warning(
                    span,
                    "BIOS update is to force the host off, but the BMC cannot switch it",
                );
                self.report.add(
                    warning
                        .help("add `[power]` to platform.toml, or set BIOS_UPDATE_FORCE_HOST_OFF to \"0\""),
                );
            }
        }
        sku.gpios = self.gpio_roles(&needs);
        self.check_dts_outputs();
        sku.leds = self.led_groups();
        sku.components = self.section("components", |this, key, entry| this.component(key, entry).map(Some));
    }

    fn power(&mut self, needs: &mut Vec<Need>) -> Option<Power> {
        let key = self.description.get("power")?;
        let need = |role| Need { role, feature: "power control", span: key.name_span() };
        needs.extend([GpioRole::PowerControl, GpioRole::PowerGood].map(need));
        let entry: entries::Power = key.read(self.report)?;
        Some(Power {
            pulse_ms: entry.pulse_ms,
            force_off_ms: entry.force_off_ms.unwrap_or(6000),
            good_timeout_ms: entry.good_timeout_ms.unwrap_or(10_000),
            restore: entry.restore.map_or(RestorePolicy::LastState, Into::into),
        })
    }

    fn enclosure(&mut self, names_enclosure: bool, needs: &mut Vec<Need>) -> Checked<Option<Enclosure>> {
        let key = self.description.get("enclosure");
        let Some((nodes, span)) = self.knobs.number::<u8>("MULTI_NODE_COUNT") else { return Ok(None) };
        let name = match key {
            None if nodes < 2 || names_enclosure => return Ok(None),
            None => "Enclosure".to_owned(),
            Some(key) => key.read(self.report).unwrap_or_else(|| "Enclosure".to_owned()),
        };
        if let Some(key) = key.filter(|_| nodes < 2 || !is_name(&name)) {
            let error = Diagnostic::error(key.span(), format!("`{name}` cannot be this board's enclosure"));
            return error
                .help("it needs MULTI_NODE_COUNT of 2 or more, and a name of letters, digits, `_` and `-`")
                .into();
        }
        let bits = [(GpioRole::NodeId0, 1), (GpioRole::NodeId1, 2), (GpioRole::NodeId2, 4)];
        let needed = bits.into_iter().filter(|(_, weight)| nodes > *weight);
        needs.extend(needed.map(|(role, _)| Need {
            role,
            feature: "a multi-node board",
            span: span.clone(),
        }));
        let Some((fan_owner, span)) = self.knobs.number("MULTI_NODE_FAN_OWNER") else { return Ok(None) };
        if fan_owner >= nodes {
            let error = Diagnostic::error(span, format!("no node has the position {fan_owner}"));
            self.report.add(error.help(format!(
                "with MULTI_NODE_COUNT at {nodes}, positions are 0 to {}",
                nodes.saturating_sub(1)
            )));
        }
        Ok(Some(Enclosure { name, nodes, fan_owner }))
    }

    fn led_groups(&mut self) -> Vec<LedGroup> {
        let known: Vec<String> = crate::wiring::leds(self.tree).into_iter().map(|(name, _)| name).collect();
        let mut groups = self.section("leds", |this, key, entry: entries::LedGroup| {
            for item in key.get("leds").into_iter().flat_map(Key::items) {
                if let Some(name) =
                    item.as_str().filter(|name| !this.report.is_full() && !known.iter().any(|it| it == name))
                {
                    let help = match known.get(..known.len().min(12)) {
                        Some([]) | None => "define it in the dts, under a `gpio-leds` node".to_owned(),
                        Some(some) => format!("the dts has {}", quoted(some, ", ")),
                    };
                    this.report.add(
                        Diagnostic::error(item.span(), format!("no LED is named `{name}`"))
                            .suggest(name, &known)
                            .help(help),
                    );
                }
            }
            let role = LED_ROLES.iter().find(|(_, name)| *name == key.name());
            Ok(role.map(|(role, _)| LedGroup {
                role: *role,
                leds: entry.leds,
                blink: entry.blink.unwrap_or(false),
            }))
        });
        groups.sort_by_key(|group| group.role);
        groups
    }

    fn component(&mut self, key: Key, entry: entries::Component) -> Checked<Component> {
        let controllers = self.knobs.text("RAID_I2C_BUS_MAP").split_whitespace().count();
        if let Some(index) = entry.raid_controller.filter(|index| *index >= controllers) {
            let error =
                Diagnostic::error(key.at("raid_controller"), format!("there is no RAID controller {index}"));
            self.report
                .add(error.help(format!("RAID_I2C_BUS_MAP lists {controllers}, and they count from 0")));
        }
        let presence = entry
            .presence
            .zip(key.get("presence"))
            .map(|(entry, line)| self.gpio(line, key.name(), entry, false));
        Ok(Component {
            name: key.name().to_owned(),
            kind: entry.kind.into(),
            presence: presence.and_then(|presence| self.report.take(presence)).flatten(),
            fru: entry.fru.map(|fru| self.fru(&fru, &key.at("fru"))).transpose()?,
            raid_controller: entry.raid_controller,
        })
    }
}
