//! What came of one request, and the checks that are made of it.

use std::time::Duration;

use sideband_wire::command::CompletionCode;

use crate::{Check, Exchange, Verdict};

pub(super) const INVALID_DATA: u8 = 0x02;
pub(super) const INVALID_LENGTH: u8 = 0x03;
pub(super) const UNSUPPORTED: u8 = 0x05;

#[derive(Debug, Clone)]
pub(super) struct Reply {
    pub(super) exchange: Exchange,
    /// 0 if it was not sent.
    pub(super) attempts: u8,
    /// The device's own share of the last attempt's time.
    pub(super) delay: Option<Duration>,
    /// Why there is no answer.
    pub(super) missing: Option<String>,
    /// Where the completion code is.
    pub(super) code_at: usize,
}

impl Reply {
    pub(super) fn unsent(what: &str) -> Self {
        let exchange = Exchange { what: what.to_owned(), ..Exchange::default() };
        Self { exchange, attempts: 0, delay: None, missing: Some("not sent".to_owned()), code_at: 0 }
    }

    /// The whole answer, from its message type.
    pub(super) fn message(&self) -> Option<&[u8]> {
        self.exchange.received.as_deref().filter(|_| self.missing.is_none())
    }

    pub(super) fn code(&self) -> Option<u8> {
        self.message()?.get(self.code_at).copied()
    }

    /// What follows any completion code.
    pub(super) fn rest(&self) -> Option<&[u8]> {
        self.message()?.get(self.code_at + 1..)
    }

    /// What follows a completion code of success.
    pub(super) fn body(&self) -> Option<&[u8]> {
        self.rest().filter(|_| self.code() == Some(0))
    }

    /// `None` unless the first attempt was answered.
    pub(super) fn first_delay(&self) -> Option<Duration> {
        self.delay.filter(|_| self.attempts == 1)
    }

    pub(super) fn got(&self) -> String {
        match (&self.missing, self.code(), self.body()) {
            (Some(why), ..) => why.clone(),
            (_, _, Some([])) => "success, with no data".to_owned(),
            (_, _, Some(body)) if body.len() <= 8 => format!("success, with the data {}", hex(body)),
            (_, _, Some(body)) => format!("success, with {} bytes of data", body.len()),
            (_, code, None) => code_text(code.unwrap_or_default()),
        }
    }

    pub(super) fn check(&self, met: bool, expected: impl Into<String>) -> Check {
        self.says(met, expected, self.got())
    }

    /// With what came, in the caller's words.
    pub(super) fn says(&self, met: bool, expected: impl Into<String>, got: impl Into<String>) -> Check {
        let check = Check::new(&self.exchange.what, met, expected, got);
        match self.attempts {
            0 => check.unmet_is(Verdict::Skipped, Verdict::Skipped),
            _ => check.with([self.exchange.clone()]),
        }
    }

    pub(super) fn has_size(&self, size: usize) -> Check {
        let met = self.body().is_some_and(|body| body.len() == size);
        self.check(met, format!("success, with {size} bytes of data"))
    }

    /// For a request that must be refused with one of these codes. Another error is only a warning.
    pub(super) fn is_refused(&self, codes: &[u8]) -> Check {
        let check = self.is_refused_exactly(codes);
        if self.code().is_some_and(|code| code != 0) { check.advisory() } else { check }
    }

    pub(super) fn is_refused_exactly(&self, codes: &[u8]) -> Check {
        let expected: Vec<_> = codes.iter().copied().map(code_text).collect();
        self.check(self.code().is_some_and(|code| codes.contains(&code)), expected.join(" or "))
    }
}

fn code_text(code: u8) -> String {
    match CompletionCode(code).name() {
        Some(name) => format!("code {code:#04x} ({name})"),
        None => format!("code {code:#04x}"),
    }
}

pub(super) fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect::<Vec<_>>().join(" ")
}

pub(super) fn u16_at(bytes: &[u8], at: usize) -> Option<u16> {
    bytes.get(at..)?.first_chunk().copied().map(u16::from_le_bytes)
}

pub(super) fn u32_at(bytes: &[u8], at: usize) -> Option<u32> {
    bytes.get(at..)?.first_chunk().copied().map(u32::from_le_bytes)
}

pub(super) fn has_bit(bitmap: &[u8], item: u8) -> bool {
    bitmap.get(usize::from(item / 8)).is_some_and(|byte| byte >> (item % 8) & 1 != 0)
}

/// Major, minor and update. Each is BCD with `F` above a single digit, and an update of `FF` is absent.
pub(super) fn version(parts: [u8; 3]) -> Option<[u8; 3]> {
    let number = |bcd: u8| match (bcd >> 4, bcd & 0x0f) {
        (0xf, digit @ 0..=9) => Some(digit),
        (tens @ 0..=9, digit @ 0..=9) => Some(tens * 10 + digit),
        _ => None,
    };
    let [major, minor, update] = parts;
    Some([number(major)?, number(minor)?, if update == 0xff { 0 } else { number(update)? }])
}

pub(super) fn dotted([major, minor, update]: [u8; 3]) -> String {
    format!("{major}.{minor}.{update}")
}
