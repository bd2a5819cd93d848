//! The chassis's state (section 28), and the fan mode.

use sideband_model::inventory::{BootSpan, HostReport, ModuleState};

use super::{Answer, Code};
use crate::Parts;
use crate::ipmi::codec::request::{BOOT_FLAGS, BOOT_TARGETS, RESTORE_POLICIES};

pub(super) const ALL_POLICIES: [u8; 1] = [0x07];

/// Refuses on a board whose host the BMC does not switch.
pub(super) fn host(parts: &Parts) -> Result<HostReport, Code> {
    parts.inventory.board().host.clone().ok_or(Code::NOT_IN_THIS_STATE)
}

/// Without a host of its own, a board is off when its devices are.
pub(super) fn is_on(parts: &Parts) -> Option<bool> {
    let has_power =
        || parts.inventory.topology().modules.iter().all(|it| it.state != ModuleState::PoweredOff);
    host(parts).map_or_else(|_| Some(has_power()), |host| host.is_on)
}

pub(super) fn status(parts: &Parts, is_identify_timed: bool) -> Answer {
    const UNKNOWN_POLICY: usize = 3;
    let (board, is_on) = (parts.inventory.board(), is_on(parts).ok_or(Code::NOT_IN_THIS_STATE)?);
    let policy =
        board.host.as_ref().and_then(|host| RESTORE_POLICIES.iter().position(|it| *it == host.restore));
    let identify = match board.is_identifying {
        None => 0,
        Some(false) => 0x40,
        Some(true) if is_identify_timed => 0x50,
        Some(true) => 0x60,
    };
    let has_fan_fault = board.fans.iter().any(|fan| fan.has_failed);
    Ok(vec![
        ((policy.unwrap_or(UNKNOWN_POLICY) as u8) << 5) | u8::from(is_on),
        0,
        identify | (u8::from(has_fan_fault) << 3) | u8::from(board.is_open == Some(true)),
    ])
}

pub(super) fn boot_option(parts: &Parts, parameter: u8) -> Answer {
    const PARAMETER_VERSION: u8 = 1;
    let boot = host(parts)?.boot;
    let value = match parameter {
        0 | 3 => vec![0],
        4 => vec![0, 0],
        BOOT_FLAGS => {
            let device =
                BOOT_TARGETS.into_iter().find(|(_, it)| *it == boot.target).map_or(0, |(code, _)| code);
            match boot.span {
                BootSpan::Never => vec![0; 5],
                BootSpan::Once => vec![0x80, device << 2, 0, 0, 0],
                BootSpan::Always => vec![0xc0, device << 2, 0, 0, 0],
            }
        }
        _ => return Err(Code::UNKNOWN_PARAMETER),
    };
    Ok([vec![PARAMETER_VERSION, parameter], value].concat())
}

/// The mode, then the least duty. Refuses unless this BMC drives a fan.
pub(super) fn fan_mode(parts: &Parts) -> Answer {
    let board = parts.inventory.board();
    board.fans.iter().find_map(|fan| fan.duty).ok_or(Code::NOT_IN_THIS_STATE)?;
    let mode = match board.fan_floor {
        0 => 0,
        100 => 1,
        _ => 2,
    };
    Ok(vec![mode, board.fan_floor])
}
