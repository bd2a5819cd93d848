//! The message and the origin for each event of the board's own hardware.

use sideband_model::board::BoardEvent;

use super::{components, fans};
use crate::messages::{self, Message};
use crate::resources::{View, chassis, managers, sensors, systems};

/// `None` where no registry has more to say than how healthy the subject is.
pub(in crate::resources) fn message(
    event: &BoardEvent,
    subject: &str,
) -> Option<(&'static Message, Vec<String>)> {
    let message = match event {
        BoardEvent::Powered(true) => &messages::POWERED_ON,
        BoardEvent::Powered(false) => &messages::POWERED_OFF,
        BoardEvent::SensorLost(_) => &messages::SENSOR_FAILED,
        BoardEvent::SensorBack => &messages::SENSOR_RESTORED,
        BoardEvent::FanFailed(_) => &messages::FAN_FAILED,
        BoardEvent::FanBack => &messages::FAN_RESTORED,
        BoardEvent::UnknownChassisId(_) | BoardEvent::Trouble(_) => &messages::PLATFORM_ERROR,
        BoardEvent::Fitted(is_fitted) => {
            let state = if *is_fitted { "Enabled" } else { "Absent" };
            return Some((&messages::STATE_CHANGED, vec![subject.into(), state.into()]));
        }
        _ => return None,
    };
    Some((message, vec![subject.into()]))
}

pub(in crate::resources) fn origin(view: &View, event: &BoardEvent, subject: &str) -> String {
    let board = &view.board;
    let found = match event {
        BoardEvent::Powered(_) | BoardEvent::PowerFailed(_) => Some(systems::system_uri(view)),
        BoardEvent::SensorLost(_) | BoardEvent::SensorBack => {
            Some(sensors::uri(&view.site.platform.system, subject))
        }
        BoardEvent::FanFailed(_) | BoardEvent::FanBack => {
            board.fans.iter().find(|fan| fan.name == subject).map(|fan| fans::uri(view, fan))
        }
        BoardEvent::Failsafe(_) | BoardEvent::FailsafeEnded => board
            .zones
            .iter()
            .find(|zone| zone.name == subject)
            .map(|it| fans::subsystem_uri(view, it.is_shared)),
        BoardEvent::Fitted(_) => {
            board.components.iter().find(|part| part.name == subject).map(|part| components::uri(view, part))
        }
        BoardEvent::ImageKept(_) | BoardEvent::FellBack(_) => Some(managers::BMC.into()),
        BoardEvent::UnknownChassisId(_) | BoardEvent::Opened(_) | BoardEvent::Trouble(_) => None,
    };
    found.unwrap_or_else(|| chassis::baseboard_uri(view))
}

pub(in crate::resources) fn resolution(event: &BoardEvent) -> &'static str {
    match event {
        BoardEvent::UnknownChassisId(_) => {
            "Write one of the board's chassis IDs to its EEPROM, and reset the BMC."
        }
        BoardEvent::PowerFailed(_) => "Check the supplies, and that the host's parts are seated.",
        BoardEvent::FanFailed(_) => "Check that the fan is seated and free to turn, or replace it.",
        BoardEvent::SensorLost(_) | BoardEvent::Failsafe(_) => "Check the part that is named, and its bus.",
        BoardEvent::Opened(_) => "Confirm that it was meant to be opened, and close it.",
        BoardEvent::FellBack(_) => {
            "Read the BMC's console while that image boots, and update with a corrected one."
        }
        _ => "If it recurs, give this message to the board's vendor.",
    }
}
