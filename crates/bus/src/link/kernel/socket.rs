//! An AF_MCTP socket, as `linux/mctp.h` defines it.
#![expect(unsafe_code, reason = "the kernel boundary: no crate offers extended MCTP addresses")]

use std::io;
use std::os::fd::{AsRawFd, OwnedFd};

use rustix::net::{AddressFamily, RecvFlags, SocketFlags, SocketType};
use sideband_wire::mctp::{Eid, MessageType, TAGS, Tag};
use tokio::io::Interest;
use tokio::io::unix::AsyncFd;

use crate::link::Peer;

pub(super) const AF_MCTP: u8 = 45;
const SOL_MCTP: libc::c_int = 285;
const MCTP_OPT_ADDR_EXT: libc::c_int = 1;
const MCTP_TAG_OWNER: u8 = 0x08;
const MCTP_ADDR_ANY: u8 = 0xff;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) struct Address {
    pub(super) network: u32,
    pub(super) peer: Peer,
    pub(super) tag: Tag,
    /// `None` leaves the interface and the physical address to the kernel's routes.
    pub(super) interface: Option<u32>,
}

/// `struct sockaddr_mctp_ext`, whose first [`Self::BASE_SIZE`] bytes are `struct sockaddr_mctp`.
#[repr(C)]
#[derive(Default)]
struct RawAddress {
    family: u16,
    pad0: u16,
    network: u32,
    eid: u8,
    message_type: u8,
    tag: u8,
    pad1: u8,
    interface: u32,
    hardware_length: u8,
    pad2: [u8; 3],
    hardware: [u8; 32],
}

const _: () = assert!(size_of::<RawAddress>() == RawAddress::SIZE as usize);

impl RawAddress {
    const BASE_SIZE: libc::socklen_t = 12;
    const SIZE: libc::socklen_t = 52;

    fn new(network: u32, eid: u8, message_type: u8) -> Self {
        Self { family: AF_MCTP.into(), network, eid, message_type, ..Self::default() }
    }
}

pub(super) struct Socket(AsyncFd<OwnedFd>);

fn check(result: isize) -> io::Result<usize> {
    usize::try_from(result).map_err(|_| io::Error::last_os_error())
}

impl Socket {
    pub(super) fn open() -> io::Result<Self> {
        let (family, flags) =
            (AddressFamily::from_raw(AF_MCTP.into()), SocketFlags::NONBLOCK | SocketFlags::CLOEXEC);
        let fd = rustix::net::socket_with(family, SocketType::DGRAM, flags, None).map_err(
            |cause| match cause {
                rustix::io::Errno::AFNOSUPPORT => {
                    io::Error::other("this kernel was built without CONFIG_MCTP")
                }
                cause => cause.into(),
            },
        )?;
        let on: libc::c_int = 1;
        let size = size_of_val(&on) as libc::socklen_t;
        // SAFETY: the pointer and size are those of `on`.
        check(unsafe {
            libc::setsockopt(fd.as_raw_fd(), SOL_MCTP, MCTP_OPT_ADDR_EXT, (&raw const on).cast(), size)
        } as _)?;
        // SAFETY: an `OwnedFd` stays open, and the same, until it is dropped.
        Ok(Self(unsafe { AsyncFd::register_with_interest(fd, Interest::READABLE) }?))
    }

    /// Takes the network's requests of this type, to any local EID.
    pub(super) fn bind(&self, network: u32, message_type: MessageType) -> io::Result<()> {
        let raw = RawAddress::new(network, MCTP_ADDR_ANY, message_type.0);
        // SAFETY: `raw` is at least as large as the size given.
        check(unsafe { libc::bind(self.0.as_raw_fd(), (&raw const raw).cast(), RawAddress::BASE_SIZE) } as _)
            .map(drop)
    }

    /// The kernel picks the tag of a request.
    pub(super) fn send(&self, to: &Address, message: &[u8]) -> io::Result<()> {
        // The kernel takes the type byte in the address.
        let (&message_type, body) = message.split_first().ok_or(io::ErrorKind::InvalidInput)?;
        let mut raw = RawAddress::new(to.network, to.peer.eid.0, message_type);
        raw.tag = if to.tag.owner { MCTP_TAG_OWNER } else { to.tag.value };
        raw.interface = to.interface.unwrap_or(0);
        raw.hardware_length = to.peer.address.is_some().into();
        raw.hardware[0] = to.peer.address.unwrap_or(0);
        let size = if to.interface.is_some() { RawAddress::SIZE } else { RawAddress::BASE_SIZE };
        // SAFETY: the pointers and sizes are those of `body` and `raw`.
        check(unsafe {
            libc::sendto(
                self.0.as_raw_fd(),
                body.as_ptr().cast(),
                body.len(),
                0,
                (&raw const raw).cast(),
                size,
            )
        })
        .map(drop)
    }

    pub(super) async fn receive(&self) -> io::Result<(Address, Vec<u8>)> {
        self.0.async_io(Interest::READABLE, receive_now).await
    }
}

fn receive_now(fd: &OwnedFd) -> io::Result<(Address, Vec<u8>)> {
    // The kernel puts together no more than 64 KiB.
    let (_, length) = rustix::net::recv(fd, &mut [0u8; 0], RecvFlags::PEEK | RecvFlags::TRUNC)?;
    let mut body = vec![0u8; length];
    let (mut raw, mut size) = (RawAddress::default(), RawAddress::SIZE);
    // SAFETY: the pointers and sizes are those of `body` and `raw`, and any bytes are a valid `RawAddress`.
    let length = check(unsafe {
        libc::recvfrom(
            fd.as_raw_fd(),
            body.as_mut_ptr().cast(),
            body.len(),
            0,
            (&raw mut raw).cast(),
            &raw mut size,
        )
    })?;
    body.truncate(length);
    body.insert(0, raw.message_type);
    let from = Address {
        network: raw.network,
        peer: Peer { eid: Eid(raw.eid), address: (raw.hardware_length == 1).then_some(raw.hardware[0]) },
        tag: Tag { owner: raw.tag & MCTP_TAG_OWNER != 0, value: raw.tag % TAGS },
        interface: Some(raw.interface),
    };
    Ok((from, body))
}
