//! Redfish's three standard roles, which every protocol enforces.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Administrator,
    Operator,
    ReadOnly,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Privilege {
    Login,
    ConfigureManager,
    ConfigureUsers,
    ConfigureSelf,
    ConfigureComponents,
}

/// Someone whose credentials were accepted.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Caller {
    pub user: Arc<str>,
    pub role: Role,
    /// Until it is changed, a protocol must allow nothing else.
    pub must_change_password: bool,
    /// The ID of the session that it is using.
    pub session: Option<Arc<str>>,
}

impl Caller {
    pub fn new(user: &str, role: Role) -> Self {
        Self { user: user.into(), role, must_change_password: false, session: None }
    }

    pub fn may(&self, privilege: Privilege) -> bool {
        self.role.privileges().contains(&privilege)
    }
}

impl Role {
    pub const ALL: [Self; 3] = [Self::Administrator, Self::Operator, Self::ReadOnly];

    pub fn name(self) -> &'static str {
        match self {
            Self::Administrator => "Administrator",
            Self::Operator => "Operator",
            Self::ReadOnly => "ReadOnly",
        }
    }

    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|role| role.name() == name)
    }

    pub fn privileges(self) -> &'static [Privilege] {
        use Privilege::{ConfigureComponents, ConfigureManager, ConfigureSelf, ConfigureUsers, Login};
        match self {
            Self::Administrator => {
                &[Login, ConfigureManager, ConfigureUsers, ConfigureSelf, ConfigureComponents]
            }
            Self::Operator => &[Login, ConfigureSelf, ConfigureComponents],
            Self::ReadOnly => &[Login, ConfigureSelf],
        }
    }
}
