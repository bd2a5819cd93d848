//! The commands that are served (appendix G, and DCMI 1.5's section 6), and who may send each.

use sideband_model::board::PowerAction;
use sideband_model::inventory::{BootOverride, BootSpan, BootTarget};
use sideband_model::platform::RestorePolicy;

use super::message::{self, Code, Header};

const CHASSIS: u8 = 0x00;
const SENSOR: u8 = 0x04;
const APP: u8 = 0x06;
const STORAGE: u8 = 0x0a;
const TRANSPORT: u8 = 0x0c;
const GROUP: u8 = 0x2c;
const OEM: u8 = 0x30;
const TRACKED_ON_IPMB: u8 = 0x40;
/// The first byte of DCMI's requests and responses.
pub const DCMI: u8 = 0xdc;
pub const BOOT_FLAGS: u8 = 5;
/// Table 28-14's device selectors.
pub const BOOT_TARGETS: [(u8, BootTarget); 6] = [
    (0x0, BootTarget::None),
    (0x1, BootTarget::Network),
    (0x2, BootTarget::Disk),
    (0x5, BootTarget::Optical),
    (0x6, BootTarget::Setup),
    (0xf, BootTarget::Usb),
];
/// By their codes.
pub const RESTORE_POLICIES: [RestorePolicy; 3] =
    [RestorePolicy::AlwaysOff, RestorePolicy::LastState, RestorePolicy::AlwaysOn];
const POWER_ACTIONS: [PowerAction; 6] = {
    use PowerAction::*;
    [ForceOff, On, Cycle, ForceRestart, Nmi, GracefulShutdown]
};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Level {
    Callback = 1,
    User = 2,
    Operator = 3,
    Administrator = 4,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Request {
    /// The only ones that need no session.
    Capabilities(Capabilities),
    /// 0 only asks for it.
    SetLevel(u8),
    CloseSession(u32),
    Read(Read),
    /// Send Message, to the BMC itself. FreeIPMI reaches the sensors outside LUN 0 only so.
    Bridged(Header, Read),
    Change(Change),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Capabilities {
    Authentication { wants_v2: bool },
    CipherSuites { by_suite: bool, page: u8 },
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Read {
    DeviceId,
    SelfTest,
    Guid,
    Channel,
    ChannelAccess,
    LanParameter(u8),
    UserAccess(u8),
    UserName(u8),
    ChassisStatus,
    RestorePolicies,
    BootOption(u8),
    /// A boot option that only paces the others, and is not kept.
    BootHandshake,
    SdrInfo,
    ReserveSdr,
    Sdr(Part),
    /// By LUN and number.
    Reading(u8, u8),
    Thresholds(u8, u8),
    FruSize(u8),
    Fru {
        device: u8,
        offset: u16,
        count: u8,
    },
    SelInfo,
    ReserveSel,
    Sel(Part),
    SelTime,
    SelErasure,
    DcmiCapabilities(u8),
    Power,
    PowerLimit,
    ChassisId,
    FanMode,
    Dropped,
}

/// Of a record.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Part {
    pub reservation: u16,
    pub record: u16,
    pub offset: u8,
    pub count: u8,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Change {
    ResetBmc,
    Power(PowerAction),
    /// For so many seconds, or else until further notice.
    Identify(Option<u8>),
    Restore(RestorePolicy),
    Boot(BootOverride),
    ClearSel {
        reservation: u16,
    },
    PowerLimit {
        watts: u16,
    },
    LimitPower(bool),
    ChassisId(String),
    FanFloor {
        percent: u8,
    },
}

impl Level {
    pub fn from_code(code: u8) -> Option<Self> {
        [Self::Callback, Self::User, Self::Operator, Self::Administrator]
            .into_iter()
            .find(|it| *it as u8 == code)
    }
}

impl Request {
    /// As Redfish has it, where that is stricter than IPMI.
    pub fn level(&self) -> Level {
        match self {
            Self::Capabilities(_) | Self::SetLevel(_) | Self::CloseSession(_) => Level::Callback,
            Self::Read(Read::UserAccess(_) | Read::UserName(_)) => Level::Administrator,
            Self::Read(_) | Self::Bridged(..) => Level::User,
            Self::Change(
                Change::Power(_)
                | Change::Identify(_)
                | Change::Restore(_)
                | Change::Boot(_)
                | Change::ClearSel { .. },
            ) => Level::Operator,
            Self::Change(_) => Level::Administrator,
        }
    }
}

pub fn decode(header: Header, data: &[u8]) -> Result<Request, Code> {
    match header.net_fn {
        APP => application(header.command, data),
        CHASSIS => chassis(header.command, data),
        STORAGE => storage(header.command, data),
        GROUP => dcmi(header.command, data.strip_prefix(&[DCMI]).ok_or(Code::UNKNOWN_COMMAND)?),
        OEM => oem(header.command, data),
        SENSOR => match (header.command, data) {
            (0x27, &[number]) => read(Read::Thresholds(header.lun, number)),
            (0x2d, &[number]) => read(Read::Reading(header.lun, number)),
            (0x27 | 0x2d, _) => Err(Code::WRONG_LENGTH),
            _ => Err(Code::UNKNOWN_COMMAND),
        },
        TRANSPORT => match (header.command, data) {
            (0x02, &[channel, parameter, _, _]) => on(channel, Request::Read(Read::LanParameter(parameter))),
            (0x02, _) => Err(Code::WRONG_LENGTH),
            _ => Err(Code::UNKNOWN_COMMAND),
        },
        _ => Err(Code::UNKNOWN_COMMAND),
    }
}

fn read(read: Read) -> Result<Request, Code> {
    Ok(Request::Read(read))
}

fn change(change: Change) -> Result<Request, Code> {
    Ok(Request::Change(change))
}

/// There is one channel, number 1. 14 names the one that the request came on.
fn on(channel: u8, request: Request) -> Result<Request, Code> {
    matches!(channel & 0x0f, 1 | 14).then_some(request).ok_or(Code::INVALID_FIELD)
}

fn application(command: u8, data: &[u8]) -> Result<Request, Code> {
    match (command, data) {
        (0x01, []) => read(Read::DeviceId),
        (0x02 | 0x03, []) => change(Change::ResetBmc),
        (0x04, []) => read(Read::SelfTest),
        (0x08 | 0x37, []) => read(Read::Guid),
        (0x34, [TRACKED_ON_IPMB, inner @ ..]) => {
            let inner = message::decode(inner).filter(|(header, _)| header.net_fn == SENSOR);
            match inner.map(|(header, data)| (header, decode(header, data))) {
                Some((header, Ok(Request::Read(read)))) => Ok(Request::Bridged(header, read)),
                _ => Err(Code::INVALID_FIELD),
            }
        }
        (0x38, &[channel, _]) => {
            on(channel, Request::Capabilities(Capabilities::Authentication { wants_v2: channel & 0x80 != 0 }))
        }
        (0x3b, &[level]) => Ok(Request::SetLevel(level & 0x0f)),
        (0x3c, &[a, b, c, d] | &[a, b, c, d, _]) => {
            Ok(Request::CloseSession(u32::from_le_bytes([a, b, c, d])))
        }
        (0x41, &[channel, _]) => on(channel, Request::Read(Read::ChannelAccess)),
        (0x42, &[channel]) => on(channel, Request::Read(Read::Channel)),
        (0x44, &[channel, user]) => on(channel, Request::Read(Read::UserAccess(user & 0x3f))),
        (0x46, &[user]) => read(Read::UserName(user & 0x3f)),
        (0x54, &[channel, _, list]) => {
            let suites = Capabilities::CipherSuites { by_suite: list & 0x80 != 0, page: list & 0x3f };
            on(channel, Request::Capabilities(suites))
        }
        (0x01..=0x04 | 0x08 | 0x37 | 0x38 | 0x3b | 0x3c | 0x41 | 0x42 | 0x44 | 0x46 | 0x54, _) => {
            Err(Code::WRONG_LENGTH)
        }
        _ => Err(Code::UNKNOWN_COMMAND),
    }
}

fn chassis(command: u8, data: &[u8]) -> Result<Request, Code> {
    match (command, data) {
        (0x01, []) => read(Read::ChassisStatus),
        (0x02, &[action]) => {
            change(Change::Power(*POWER_ACTIONS.get(usize::from(action)).ok_or(Code::INVALID_FIELD)?))
        }
        (0x04, []) => change(Change::Identify(Some(15))),
        (0x04, &[_, force]) if force & 1 != 0 => change(Change::Identify(None)),
        (0x04, &[seconds] | &[seconds, _]) => change(Change::Identify(Some(seconds))),
        (0x06, [3]) => read(Read::RestorePolicies),
        (0x06, &[policy]) => {
            change(Change::Restore(*RESTORE_POLICIES.get(usize::from(policy)).ok_or(Code::INVALID_FIELD)?))
        }
        (0x08, [parameter, value @ ..]) => set_boot_option(parameter & 0x7f, value),
        (0x09, &[parameter, _, _]) => read(Read::BootOption(parameter & 0x7f)),
        (0x01 | 0x02 | 0x04 | 0x06 | 0x08 | 0x09, _) => Err(Code::WRONG_LENGTH),
        _ => Err(Code::UNKNOWN_COMMAND),
    }
}

fn set_boot_option(parameter: u8, value: &[u8]) -> Result<Request, Code> {
    match (parameter, value) {
        (0 | 3, [_]) | (4, [_, _]) => read(Read::BootHandshake),
        (BOOT_FLAGS, &[flags, device, _, _, _]) => {
            let selected = BOOT_TARGETS.into_iter().find(|(code, _)| *code == (device >> 2) & 0x0f);
            let (_, target) = selected.ok_or(Code::INVALID_FIELD)?;
            change(Change::Boot(match flags >> 6 {
                2 if target != BootTarget::None => BootOverride { target, span: BootSpan::Once },
                3 if target != BootTarget::None => BootOverride { target, span: BootSpan::Always },
                _ => BootOverride::default(),
            }))
        }
        (0 | 3..=BOOT_FLAGS, _) => Err(Code::WRONG_LENGTH),
        _ => Err(Code::UNKNOWN_PARAMETER),
    }
}

fn storage(command: u8, data: &[u8]) -> Result<Request, Code> {
    let word = |low, high| u16::from_le_bytes([low, high]);
    match (command, data) {
        (0x10, &[device]) => read(Read::FruSize(device)),
        (0x11, &[device, low, high, count]) => read(Read::Fru { device, offset: word(low, high), count }),
        (0x20, []) => read(Read::SdrInfo),
        (0x22, []) => read(Read::ReserveSdr),
        (0x23 | 0x43, &[a, b, c, d, offset, count]) => {
            let part = Part { reservation: word(a, b), record: word(c, d), offset, count };
            read(if command == 0x23 { Read::Sdr(part) } else { Read::Sel(part) })
        }
        (0x40, []) => read(Read::SelInfo),
        (0x42, []) => read(Read::ReserveSel),
        (0x47, &[a, b, b'C', b'L', b'R', 0xaa]) => change(Change::ClearSel { reservation: word(a, b) }),
        (0x47, [_, _, b'C', b'L', b'R', 0]) => read(Read::SelErasure),
        (0x47, [_, _, _, _, _, _]) => Err(Code::INVALID_FIELD),
        (0x48, []) => read(Read::SelTime),
        (0x10 | 0x11 | 0x20 | 0x22 | 0x23 | 0x40 | 0x42 | 0x43 | 0x47 | 0x48, _) => Err(Code::WRONG_LENGTH),
        _ => Err(Code::UNKNOWN_COMMAND),
    }
}

fn dcmi(command: u8, data: &[u8]) -> Result<Request, Code> {
    match (command, data) {
        (0x01, &[parameter]) => read(Read::DcmiCapabilities(parameter)),
        (0x02, [1, _, _]) => read(Read::Power),
        (0x03, [_, _]) => read(Read::PowerLimit),
        // The devices keep to their caps themselves, so the only action on an excess is none.
        (0x04, &[_, _, _, 0, low, high, _, _, _, _, _, _, _, _]) => {
            change(Change::PowerLimit { watts: u16::from_le_bytes([low, high]) })
        }
        (0x05, &[is_on @ (0 | 1), _, _]) => change(Change::LimitPower(is_on == 1)),
        (0x02 | 0x05, [_, _, _]) => Err(Code::INVALID_FIELD),
        (0x04, _) if data.len() == 14 => Err(Code::INVALID_FIELD),
        (0x01..=0x05, _) => Err(Code::WRONG_LENGTH),
        _ => Err(Code::UNKNOWN_COMMAND),
    }
}

fn oem(command: u8, data: &[u8]) -> Result<Request, Code> {
    match (command, data) {
        (0x01, []) => read(Read::ChassisId),
        (0x02, [_, ..]) => {
            change(Change::ChassisId(str::from_utf8(data).or(Err(Code::INVALID_FIELD))?.into()))
        }
        (0x03, []) => read(Read::FanMode),
        (0x04, [0]) => change(Change::FanFloor { percent: 0 }),
        (0x04, [1]) => change(Change::FanFloor { percent: 100 }),
        (0x04, &[2, percent @ 0..=100]) => change(Change::FanFloor { percent }),
        (0x04, [_] | [_, _]) => Err(Code::INVALID_FIELD),
        (0x05, []) => read(Read::Dropped),
        (0x01..=0x05, _) => Err(Code::WRONG_LENGTH),
        _ => Err(Code::UNKNOWN_COMMAND),
    }
}
