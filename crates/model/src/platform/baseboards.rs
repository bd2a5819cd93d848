//! Baseboards that have a controller of their own, an AMC, whose Redfish this BMC shows.

use serde::{Deserialize, Serialize};

/// With those that are added through Redfish.
pub const MAX_BASEBOARDS: usize = 4;
/// In a control loop, this stands for them all.
pub const EVERY_BASEBOARD: &str = "*";

/// Its password and certificate differ from unit to unit, so they are no part of a board.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Baseboard {
    pub name: String,
    pub url: String,
    pub user: Option<String>,
}

impl Baseboard {
    /// It has no `_`, which joins it to the AMC's own names.
    pub fn is_name(text: &str) -> bool {
        (1..=16).contains(&text.len()) && text.chars().all(|c| c.is_ascii_alphanumeric() || c == '-')
    }

    /// `https://HOST` or `https://HOST:PORT`.
    pub fn is_url(text: &str) -> bool {
        let Some(rest) = text.strip_prefix("https://") else { return false };
        let rest = rest.strip_suffix('/').unwrap_or(rest);
        let (host, port) = rest.rsplit_once(':').filter(|_| !rest.ends_with(']')).unwrap_or((rest, "443"));
        let is_host = match host.strip_prefix('[').and_then(|host| host.strip_suffix(']')) {
            Some(address) => address.parse::<std::net::Ipv6Addr>().is_ok(),
            None => (1..=253).contains(&host.len()) && host.split('.').all(super::is_name),
        };
        is_host && port.parse::<std::num::NonZeroU16>().is_ok()
    }
}

#[cfg(test)]
mod tests {
    use super::Baseboard;

    #[test]
    fn a_url_is_https_and_names_a_host_alone() {
        for url in ["https://amc", "https://192.0.2.1:8443/", "https://[::1]", "https://[::1]:1"] {
            assert!(Baseboard::is_url(url), "{url}");
        }
        for url in
            ["amc", "http://amc", "https://", "https://a:b@amc", "https://amc/redfish", "https://amc:0"]
        {
            assert!(!Baseboard::is_url(url), "{url}");
        }
    }
}
