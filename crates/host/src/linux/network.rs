//! What the kernel and the resolver have of the BMC's network, and the settings as a program's environment.

use std::io;
use std::net::Ipv4Addr;
use std::path::Path;

use if_addrs::IfAddr;
use sideband_model::network::{Address, HostName, NetworkSettings, NetworkStatus, Port};

use super::{entries, number, read};

const IFF_UP: u32 = 1;

pub(super) fn status() -> io::Result<NetworkStatus> {
    let routes = read(Path::new("/proc/net/route")).unwrap_or_default();
    let assigned = if_addrs::get_if_addrs()?;
    let port = |folder: &Path| {
        let name = folder.file_name()?.to_str().filter(|name| name.starts_with("eth"))?;
        let addresses = assigned.iter().filter(|it| it.name == name).filter_map(|it| match &it.addr {
            IfAddr::V4(it) => {
                Some(Address { address: it.ip, prefix: it.prefixlen, gateway: gateway(&routes, name) })
            }
            IfAddr::V6(_) => None,
        });
        let flags =
            u32::from_str_radix(read(&folder.join("flags")).ok()?.trim_start_matches("0x"), 16).ok()?;
        Some(Port {
            name: name.into(),
            mac: read(&folder.join("address")).ok(),
            is_enabled: flags & IFF_UP != 0,
            has_link: number(&folder.join("carrier")).is_ok_and(|carrier: u8| carrier == 1),
            speed_mbps: number(&folder.join("speed")).ok(),
            addresses: addresses.collect(),
        })
    };
    let resolver = read(Path::new("/etc/resolv.conf")).unwrap_or_default();
    let servers = resolver.lines().filter_map(|line| line.strip_prefix("nameserver")?.trim().parse().ok());
    Ok(NetworkStatus {
        host_name: read(Path::new("/proc/sys/kernel/hostname"))?,
        name_servers: servers.collect(),
        ports: entries(Path::new("/sys/class/net")).iter().filter_map(|folder| port(folder)).collect(),
    })
}

/// The kernel prints each address as a number in the processor's own byte order.
fn gateway(routes: &str, port: &str) -> Option<Ipv4Addr> {
    routes.lines().find_map(|line| match Vec::from_iter(line.split_whitespace()).as_slice() {
        [name, "00000000", gateway, ..] if *name == port => {
            Some(u32::from_str_radix(gateway, 16).ok()?.to_ne_bytes().into())
        }
        _ => None,
    })
}

/// Lists are words with spaces between them. A static address is `PORT,ADDRESS/PREFIX,GATEWAY`.
pub(super) fn environment(settings: &NetworkSettings, ports: &[Port]) -> Vec<(&'static str, String)> {
    let addresses = ports.iter().flat_map(|port| {
        settings.static_addresses_of(&port.name).iter().map(|Address { address, prefix, gateway }| {
            format!(
                "{},{address}/{prefix},{}",
                port.name,
                gateway.map(|it| it.to_string()).unwrap_or_default()
            )
        })
    });
    let time_servers = settings.time_servers.iter().filter(|_| settings.uses_ntp).map(HostName::as_str);
    vec![
        ("HOST_NAME", settings.host_name.as_ref().map(HostName::as_str).unwrap_or_default().into()),
        ("NAME_SERVERS", Vec::from_iter(settings.name_servers.iter().map(ToString::to_string)).join(" ")),
        ("TIME_SERVERS", Vec::from_iter(time_servers).join(" ")),
        ("STATIC_ADDRESSES", Vec::from_iter(addresses).join(" ")),
    ]
}
