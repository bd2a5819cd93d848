//! The two rtnetlink requests that make an MCTP interface usable. Netlink's numbers are in host order.

use std::io;

use rustix::net::netlink::SocketAddrNetlink;
use rustix::net::{AddressFamily, RecvFlags, SendFlags, SocketFlags, SocketType};
use sideband_wire::mctp::{BASELINE_UNIT, Eid};

use super::socket::AF_MCTP;

const IFLA_MCTP_NET: u16 = 1;
const HEADER_SIZE: usize = 16;
/// An I2C interface starts with the largest packets that it can carry, which a device need not take.
const BASELINE_MTU: u32 = BASELINE_UNIT as u32 + 4;

/// Brings the interface up in `network`, with the BMC's EID. Needs `CAP_NET_ADMIN`.
pub(super) fn set_up(index: u32, network: u32, local_eid: Eid) -> io::Result<()> {
    let explain =
        |cause: io::Error| io::Error::new(cause.kind(), format!("cannot set the interface up: {cause}"));
    request(&link_request(index, network)).map_err(explain)?;
    match request(&address_request(index, local_eid)) {
        Err(cause) if cause.kind() == io::ErrorKind::AlreadyExists => Ok(()),
        added => added.map_err(explain),
    }
}

fn link_request(index: u32, network: u32) -> Vec<u8> {
    let up = (libc::IFF_UP as u32).to_ne_bytes();
    // struct ifinfomsg: family, padding and type, index, flags, the flags to change.
    let info = [[0; 4], index.to_ne_bytes(), up, up].concat();
    // The MCTP driver parses strictly, and refuses a nest that is not marked as one.
    let mctp = attribute(
        u16::from(AF_MCTP) | libc::NLA_F_NESTED as u16,
        &attribute(IFLA_MCTP_NET, &network.to_ne_bytes()),
    );
    let mtu = attribute(libc::IFLA_MTU, &BASELINE_MTU.to_ne_bytes());
    message(libc::RTM_SETLINK, 0, &[info, mtu, attribute(libc::IFLA_AF_SPEC, &mctp)].concat())
}

fn address_request(index: u32, eid: Eid) -> Vec<u8> {
    // struct ifaddrmsg: family, prefix length, flags and scope, index.
    let info = [[AF_MCTP, 0, 0, 0], index.to_ne_bytes()].concat();
    message(libc::RTM_NEWADDR, libc::NLM_F_CREATE, &[info, attribute(libc::IFA_LOCAL, &[eid.0])].concat())
}

fn attribute(kind: u16, value: &[u8]) -> Vec<u8> {
    let length = 4 + value.len();
    let mut out = [&(length as u16).to_ne_bytes(), &kind.to_ne_bytes(), value].concat();
    out.resize(length.next_multiple_of(4), 0);
    out
}

fn message(kind: u16, flags: libc::c_int, body: &[u8]) -> Vec<u8> {
    let length = (HEADER_SIZE + body.len()) as u32;
    let flags = (libc::NLM_F_REQUEST | libc::NLM_F_ACK | flags) as u16;
    [&length.to_ne_bytes()[..], &kind.to_ne_bytes(), &flags.to_ne_bytes(), &[0; 8], body].concat()
}

/// The kernel handles a request inside `send`, so its acknowledgement is there at once.
fn request(message: &[u8]) -> io::Result<()> {
    let socket =
        rustix::net::socket_with(AddressFamily::NETLINK, SocketType::RAW, SocketFlags::CLOEXEC, None)?;
    rustix::net::sendto(&socket, message, SendFlags::empty(), &SocketAddrNetlink::new(0, 0))?;
    let mut acknowledgement = [0; HEADER_SIZE + 4];
    rustix::net::recv(&socket, &mut acknowledgement, RecvFlags::DONTWAIT)?;
    let [.., a, b, c, d] = acknowledgement;
    match i32::from_ne_bytes([a, b, c, d]) {
        0 => Ok(()),
        negated => Err(io::Error::from_raw_os_error(negated.wrapping_neg())),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The running kernel reads the message far enough to look for the interface, or refuses the caller.
    #[test]
    fn the_kernel_understands_a_link_request() {
        let refusal = request(&link_request(0x7fff_fff0, 1)).unwrap_err().raw_os_error().unwrap();
        assert!([libc::ENODEV, libc::EPERM].contains(&refusal), "errno {refusal}");
    }
}
