//! The SoCs that have a layer.

use std::fmt;

use crate::dts::Tree;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Soc {
    Ast2500,
    Ast2600,
    Ast2700,
    Npcm845,
}

impl Soc {
    pub const ALL: [Soc; 4] = [Soc::Ast2500, Soc::Ast2600, Soc::Ast2700, Soc::Npcm845];

    pub fn name(self) -> &'static str {
        match self {
            Soc::Ast2500 => "ast2500",
            Soc::Ast2600 => "ast2600",
            Soc::Ast2700 => "ast2700",
            Soc::Npcm845 => "npcm845",
        }
    }

    pub fn from_name(name: &str) -> Option<Soc> {
        Soc::ALL.into_iter().find(|soc| soc.name().eq_ignore_ascii_case(name))
    }

    /// A board may leave its SoC out of the root's `compatible`, but the pin controller always names it.
    pub(crate) fn of(tree: &Tree) -> Option<Soc> {
        let pin_controllers =
            tree.nodes().flat_map(|node| node.compatible()).filter(|it| it.ends_with("-pinctrl"));
        let mut compatibles = tree.root().compatible().chain(pin_controllers);
        compatibles.find_map(|it| Soc::from_name(it.split_once(',')?.1.split('-').next()?))
    }
}

impl fmt::Display for Soc {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}
