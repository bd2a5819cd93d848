//! `run --ipmi` and `run --snmp`.

use std::net::{SocketAddr, UdpSocket};

use anyhow::{Context, Result};
use sideband_bmc::lan::Addresses;
use sideband_service::{
    ADMIN, MAX_IPMI_PASSWORD_BYTES, PortChoice, Protocol, ProtocolSettings, SecretsChange, Service,
    ServiceError, SnmpKeys,
};

#[derive(clap::Args, Default)]
#[group(skip)]
pub(super) struct Args {
    /// Serve IPMI over LAN here, such as 127.0.0.1:6230, to `admin` with its password
    #[arg(long, value_name = "ADDR")]
    ipmi: Option<SocketAddr>,
    /// Serve SNMPv3 here, such as 127.0.0.1:1161, to `admin` with its password, SHA-256 and AES-128
    #[arg(long, value_name = "ADDR")]
    snmp: Option<SocketAddr>,
}

impl Args {
    pub(super) fn addresses(&self) -> Addresses {
        Addresses { ipmi: self.ipmi, snmp: self.snmp }
    }

    /// Also forgets what Redfish chose for a protocol in an earlier run, since the flag is the newer word.
    pub(super) async fn admit_admin(&self, service: &Service, password: &str) -> Result<()> {
        for (flag, address) in [("--ipmi", self.ipmi), ("--snmp", self.snmp)] {
            // The daemon would only log this, and keep trying.
            address
                .map(UdpSocket::bind)
                .transpose()
                .with_context(|| format!("cannot listen at the address of {flag}"))?;
        }
        let short = password.get(..password.floor_char_boundary(MAX_IPMI_PASSWORD_BYTES)).unwrap_or_default();
        let secrets = SecretsChange {
            ipmi: self.ipmi.map(|_| Some(short.into())),
            snmp: self
                .snmp
                .map(|_| Some(SnmpKeys { authentication: password.into(), privacy: password.into() })),
        };
        service.accounts().set_admin_secrets(secrets).await.context("cannot use the password")?;
        let old = service.protocols().settings();
        let kept =
            |flag: Option<SocketAddr>, choice| if flag.is_some() { PortChoice::default() } else { choice };
        let choices = (kept(self.ipmi, old.ipmi), kept(self.snmp, old.snmp));
        if choices != (old.ipmi, old.snmp) {
            let forget = |settings: &mut ProtocolSettings| {
                (settings.ipmi, settings.snmp) = choices;
                Ok::<_, ServiceError>(())
            };
            service.protocols().change(forget).await?;
        }
        Ok(())
    }

    /// Lines for a shell. `file` holds the password, and is quoted.
    pub(super) fn hints(&self, service: &Service, file: &str) -> String {
        let reach = |address: Option<SocketAddr>, protocol| {
            let ip = Some(address?.ip()).filter(|ip| !ip.is_unspecified()).unwrap_or([127, 0, 0, 1].into());
            Some(SocketAddr::new(ip, service.protocols().get(protocol)?.port))
        };
        let ipmi = reach(self.ipmi, Protocol::Ipmi).map(|at| {
            let password = format!("\"$(head -c {MAX_IPMI_PASSWORD_BYTES} {file})\"");
            format!(
                "  ipmitool -I lanplus -C 17 -H {} -p {} -U {ADMIN} -P {password} sdr\n",
                at.ip(),
                at.port()
            )
        });
        let snmp = reach(self.snmp, Protocol::Snmp).map(|at| {
            let keys = format!("-a SHA-256 -A \"$(cat {file})\" -x AES -X \"$(cat {file})\"");
            let target = if at.is_ipv6() { format!("'udp6:{at}'") } else { at.to_string() };
            format!("  snmpbulkwalk -v3 -l authPriv -u {ADMIN} {keys} {target} 1.3.6.1.2.1.99\n")
        });
        ipmi.into_iter().chain(snmp).collect()
    }
}
