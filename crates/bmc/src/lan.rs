//! Offering IPMI and SNMP, as far as this build has them.

use std::net::SocketAddr;

use anyhow::{Result, ensure};

use crate::Daemon;

/// In place of what the board says. Without one, a protocol shares Redfish's address.
#[derive(Debug, Clone, Copy, Default)]
pub struct Addresses {
    pub ipmi: Option<SocketAddr>,
    pub snmp: Option<SocketAddr>,
}

impl Daemon {
    /// Neither opens a port until the board, an administrator or `addresses` turns it on.
    pub fn serve_lan(&mut self, Addresses { ipmi, snmp }: Addresses) -> Result<()> {
        ensure!(cfg!(feature = "ipmi") || ipmi.is_none(), "this build has no IPMI");
        ensure!(cfg!(feature = "snmp") || snmp.is_none(), "this build has no SNMP");
        #[cfg(any(feature = "ipmi", feature = "snmp"))]
        {
            use sideband_gateway::Listen;

            let (own, mut uuid) = (Listen::AsSet(self.listener.local_addr()?.ip()), [0; 16]);
            hex::decode_to_slice(self.server.uuid().replace('-', ""), &mut uuid)?;
            #[cfg(feature = "ipmi")]
            self.gateway.serve_ipmi(ipmi.map_or(own, Listen::At), uuid);
            #[cfg(feature = "snmp")]
            self.gateway.serve_snmp(snmp.map_or(own, Listen::At), uuid);
        }
        Ok(())
    }
}
