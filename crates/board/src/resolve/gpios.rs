//! GPIO roles to lines, and whether each pin can do what is asked of it.

use std::collections::{BTreeMap, HashMap};

use sideband_model::platform::{Gpio, GpioRole};

use super::Resolver;
use super::i2c::require_enabled;
use crate::description::entries::Level;
use crate::description::roles::{GPIO_ROLES, Role};
use crate::description::{Key, entries};
use crate::diagnostic::{Checked, Diagnostic};
use crate::dts::{Node, Tree};
use crate::source::Span;
use crate::wiring::{Direction, Pins};

/// A role that an enabled feature cannot do without.
pub(super) struct Need {
    pub(super) role: GpioRole,
    pub(super) feature: &'static str,
    /// Where the feature is turned on.
    pub(super) span: Span,
}

/// Who wants a line, and for what.
struct Use<'a> {
    user: &'a str,
    is_output: bool,
    span: Span,
}

impl Resolver<'_> {
    pub(super) fn gpio_roles(&mut self, needs: &[Need]) -> BTreeMap<GpioRole, Gpio> {
        let mut found: Vec<(&Role, Gpio, Span)> = self.section("gpios", |this, key, entry| {
            let Some(role) = GPIO_ROLES.iter().find(|role| role.key == key.name()) else { return Ok(None) };
            Ok(this.gpio(key, key.name(), entry, role.is_output)?.map(|gpio| (role, gpio, key.at("line"))))
        });
        let given = self.description.names("gpios");
        for role in GPIO_ROLES.iter().filter(|role| !given.contains(&role.key)) {
            if let Some(need) = needs.iter().find(|need| need.role == role.role) {
                let gpio = self.standard_gpio(role, need);
                found.extend(self.report.take(gpio).map(|gpio| (role, gpio, need.span.clone())));
            }
        }
        let mut users = HashMap::new();
        for (role, gpio, span) in &found {
            if let Some((other, first)) = users.insert((&gpio.chip, gpio.line), (role.key, span)) {
                let error = Diagnostic::error(
                    span.clone(),
                    format!("`{other}` and `{}` both use the line `{}`", role.key, gpio.name),
                );
                self.report
                    .add(error.related(first.clone(), "the other").help("Linux gives a line to one user"));
            }
        }
        for (node, chip, line) in dts_outputs(self.tree) {
            if let Some((role, span)) = users.get(&(&chip.path(), line)) {
                let message = format!("`{role}` uses a line that the dts gives to `{}`", node.name());
                let error =
                    Diagnostic::error((*span).clone(), message).related(node.span_of("gpios"), "taken here");
                self.report.add(error.help("Linux gives a line to one user, and an LED or hog has it first"));
            }
        }
        let mut gpios: BTreeMap<_, _> = found.into_iter().map(|(role, gpio, _)| (role.role, gpio)).collect();
        if let Some(select) = gpios.get_mut(&GpioRole::BiosSpiSelect) {
            select.active_low = self.knobs.value("BIOS_SPI_GPIO_BMC_LEVEL") == Some(0);
        }
        gpios
    }

    fn standard_gpio(&self, role: &Role, need: &Need) -> Checked<Gpio> {
        let name = role.standard_line();
        let wanted = Use { user: role.key, is_output: role.is_output, span: need.span.clone() };
        self.line(&name, None, &wanted)?.ok_or_else(|| {
            let message =
                format!("{} needs a `{}` line, and the dts has none named `{name}`", need.feature, role.key);
            let help = format!(
                "name the line so, or add under `[gpios]` in platform.toml: {} = {{ line = \"NAME\" }}",
                role.key
            );
            let mut warning = self.suggest_lines(Diagnostic::warning(need.span.clone(), message), &name);
            let mut lines = self.wiring.gpio_controllers.iter().flat_map(|chip| &chip.names);
            if let Some(line) = lines.find(|line| role.rival_line() == Some(&line.name)) {
                warning =
                    warning.help(format!("did you mean `{}`, as x86-power-control names it?", line.name));
            }
            Box::new(warning.help(help))
        })
    }

    /// `None`, with a warning, if the dts has no such line.
    pub(super) fn gpio(
        &mut self,
        key: Key,
        user: &str,
        entry: entries::Gpio,
        is_output: bool,
    ) -> Checked<Option<Gpio>> {
        let name = &entry.line;
        let chip = entry.chip.map(|chip| self.node(&chip, &key.at("chip"))).transpose()?;
        let Some(gpio) = self.line(name, chip, &Use { user, is_output, span: key.at("line") })? else {
            let warning = Diagnostic::warning(
                key.at("line"),
                format!("`{user}` needs the line `{name}`, which the dts lacks"),
            );
            self.report.add(
                self.suggest_lines(warning, name).help("lines are named in a controller's `gpio-line-names`"),
            );
            return Ok(None);
        };
        let looks_low = ["_n", "-n", "_l", "#"].iter().any(|end| name.to_ascii_lowercase().ends_with(end));
        match (entry.active, user == "bios_spi_select") {
            (Some(_), true) => {
                let error = Diagnostic::error(
                    key.at("active"),
                    "BIOS_SPI_GPIO_BMC_LEVEL already gives this line's level",
                );
                return error.help("leave `active` out").into();
            }
            (None, false) if looks_low => {
                let warning = Diagnostic::warning(
                    key.at("line"),
                    format!("`{name}` looks active low, but is taken as active high"),
                );
                self.report.add(warning.help("say which: active = \"low\" or active = \"high\""));
            }
            _ => {}
        }
        Ok(Some(Gpio { active_low: entry.active == Some(Level::Low), ..gpio }))
    }

    fn suggest_lines(&self, diagnostic: Diagnostic, name: &str) -> Diagnostic {
        let names = self.wiring.gpio_controllers.iter().flat_map(|chip| &chip.names).map(|line| &line.name);
        if self.report.is_full() {
            diagnostic
        } else {
            diagnostic.suggest(name, names.filter(|other| *other != name))
        }
    }

    /// Shipped trees repeat names, which matters only once one is needed.
    fn line(&self, name: &str, chip: Option<Node>, wanted: &Use) -> Checked<Option<Gpio>> {
        let chips =
            self.wiring.gpio_controllers.iter().filter(|it| chip.is_none_or(|chip| chip.id == it.node));
        let named = chips.flat_map(|chip| {
            chip.names.iter().filter(|line| line.name == name).map(move |line| (chip, line))
        });
        let (live, dead): (Vec<_>, Vec<_>) =
            named.partition(|(chip, line)| chip.enabled && line.pin.is_some());
        if live.len() > 1 {
            let error = Diagnostic::error(
                wanted.span.clone(),
                format!("`{}` needs `{name}`, and {} lines have that name", wanted.user, live.len()),
            );
            let pins = live.iter().take(8).filter_map(|(_, line)| Some((&line.span, line.pin.as_ref()?)));
            let error = pins.fold(error, |error, (span, pin)| error.related(span.clone(), &pin.name));
            return error.help("rename all but one, or choose the controller with `chip = \"LABEL\"`").into();
        }
        let Some((chip, line)) = live.first().or(dead.first()) else { return Ok(None) };
        let node = self.tree.node(chip.node);
        require_enabled(node, &format!("the controller of `{name}`"), &wanted.span)?;
        check_pin(node, line.line, wanted).map_err(|error| error.related(line.span.clone(), "named here"))?;
        Ok(Some(Gpio { name: name.to_owned(), chip: chip.path.clone(), line: line.line, active_low: false }))
    }

    pub(super) fn check_dts_outputs(&mut self) {
        for (node, chip, line) in dts_outputs(self.tree) {
            self.report.take(check_pin(
                chip,
                line,
                &Use { user: node.name(), is_output: true, span: node.span_of("gpios") },
            ));
        }
    }
}

/// The outputs that the dts itself asks for, LEDs and hogs, each with its controller and line.
fn dts_outputs(tree: &Tree) -> Vec<(Node<'_>, Node<'_>, u32)> {
    let leds = crate::wiring::leds(tree).into_iter().filter_map(|(_, led)| {
        let mut cells = led.cells("gpios");
        Some((led, tree.by_phandle(cells.next()?)?, cells.next()?))
    });
    let is_output_hog = |node: &Node| {
        node.has("gpio-hog") && (node.has("output-high") || node.has("output-low")) && node.is_enabled()
    };
    let hogs =
        tree.nodes().filter(is_output_hog).filter_map(|hog| Some((hog, hog.parent()?, hog.cell("gpios")?)));
    leds.chain(hogs).collect()
}

fn check_pin(chip: Node, line: u32, wanted: &Use) -> Checked<()> {
    let user = wanted.user;
    let message = match Pins::of(chip).pin(line) {
        None => format!(
            "`{user}` is on line {line} of `{}`, which has no such pin",
            chip.label().unwrap_or(chip.name())
        ),
        Some(pin) if wanted.is_output && pin.direction == Direction::InputOnly => {
            format!("`{user}` is an output, but {} is an input-only pin", pin.name)
        }
        Some(pin) if !wanted.is_output && pin.direction == Direction::OutputOnly => {
            format!("`{user}` is an input, but {} is an output-only pin", pin.name)
        }
        Some(_) => return Ok(()),
    };
    Diagnostic::error(wanted.span.clone(), message)
        .help("compare with the schematic; a missing \"\" shifts every later name")
        .into()
}
