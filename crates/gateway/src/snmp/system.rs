//! The system group (RFC 3418).

use async_snmp::{
    BoxFuture, Oid, PreparedSet, RequestContext, SetCommitError, SetCommitResult, SetTestError,
    SetTestResult, SetUndoError, SetUndoResult, Value,
};
use sideband_service::{Privilege, ProtocolSettings, ServiceError};

use super::mib::{MAX_TEXT_BYTES, ROOT, text};
use crate::{Parts, lan};

const CONTACT: u32 = 4;
const LOCATION: u32 = 6;
/// RFC 5612 keeps it for examples, so it is nobody's.
const EXAMPLE_ENTERPRISE: u32 = 32473;

pub(super) fn enterprise(parts: &Parts) -> u32 {
    Some(parts.platform.hardware.enterprise_number)
        .filter(|number| *number != 0)
        .unwrap_or(EXAMPLE_ENTERPRISE)
}

/// Under the root of SIDEBAND-MIB, which is also sysObjectID.
pub(super) fn own_oid(parts: &Parts, rest: &[u32]) -> Oid {
    [&[1, 3, 6, 1, 4, 1, enterprise(parts), 7342][..], rest].concat().into()
}

pub(super) fn value(parts: &Parts, object: u32, uptime: u32) -> Option<Value> {
    /// End-to-end and applications.
    const SERVICES: i32 = 72;
    let (platform, settings) = (&parts.platform, parts.service.protocols().settings());
    let by_board = platform.hardware.snmp.as_ref();
    let chosen = |set: &Option<String>, first: Option<&String>| {
        text(set.as_ref().or(first).map_or("", String::as_str))
    };
    Some(match object {
        1 => text(&format!("Sideband {} on {}", platform.firmware_version, platform.model)),
        2 => Value::ObjectIdentifier(own_oid(parts, &[])),
        3 => Value::TimeTicks(uptime),
        CONTACT => chosen(&settings.contact, by_board.map(|snmp| &snmp.contact)),
        5 => {
            let board = parts.inventory.board();
            let set = board.network.as_ref().and_then(|it| it.settings.as_ref()?.host_name.as_ref());
            text(
                set.map(|name| name.as_str())
                    .or(board.network.as_ref().map(|it| it.status.host_name.as_str()))
                    .unwrap_or(""),
            )
        }
        LOCATION => chosen(&settings.location, by_board.map(|snmp| &snmp.location)),
        7 => Value::Integer(SERVICES),
        _ => return None,
    })
}

struct Set {
    parts: Parts,
    object: u32,
    /// The new text, and after a commit the old.
    other: Option<String>,
    is_committed: bool,
}

pub(super) fn prepare_set(
    parts: &Parts,
    request: &RequestContext,
    oid: &Oid,
    value: &Value,
) -> SetTestResult {
    let Some(&[1, object @ (CONTACT | LOCATION), 0]) = oid.arcs().strip_prefix(&ROOT) else {
        return Err(SetTestError::NotWritable);
    };
    let caller = parts.service.accounts().caller(&user(request));
    caller.filter(|caller| caller.may(Privilege::ConfigureManager)).ok_or(SetTestError::NoAccess)?;
    let Value::OctetString(bytes) = value else { return Err(SetTestError::WrongType) };
    if bytes.len() > MAX_TEXT_BYTES {
        return Err(SetTestError::WrongLength);
    }
    let text = str::from_utf8(bytes)
        .ok()
        .filter(|it| !it.contains(char::is_control))
        .ok_or(SetTestError::WrongValue)?;
    Ok(Box::new(Set { parts: parts.clone(), object, other: Some(text.into()), is_committed: false }))
}

fn user(request: &RequestContext) -> String {
    String::from_utf8_lossy(request.security_name().as_bytes()).into_owned()
}

impl Set {
    async fn swap(&mut self, request: &RequestContext) -> Result<(), ServiceError> {
        let (is_contact, new) = (self.object == CONTACT, self.other.clone());
        let what = format!(
            "SNMP set {} to {:?}",
            if is_contact { "sysContact" } else { "sysLocation" },
            new.as_deref().unwrap_or("")
        );
        let swap = |settings: &mut ProtocolSettings| {
            Ok::<_, ServiceError>(std::mem::replace(
                if is_contact { &mut settings.contact } else { &mut settings.location },
                new,
            ))
        };
        self.other = self.parts.service.protocols().change(swap).await?;
        self.is_committed = !self.is_committed;
        lan::audit(&self.parts, &user(request), request.source().ip(), &what).await;
        Ok(())
    }
}

impl PreparedSet for Set {
    fn commit<'a>(
        &'a mut self,
        request: &'a RequestContext,
        _: &'a Oid,
        _: &'a Value,
    ) -> BoxFuture<'a, SetCommitResult> {
        Box::pin(async { self.swap(request).await.or(Err(SetCommitError::Failed)) })
    }

    fn undo<'a>(
        &'a mut self,
        request: &'a RequestContext,
        _: &'a Oid,
        _: &'a Value,
    ) -> BoxFuture<'a, SetUndoResult> {
        // A commit that failed is undone too.
        Box::pin(async {
            if self.is_committed { self.swap(request).await.or(Err(SetUndoError::Failed)) } else { Ok(()) }
        })
    }
}
