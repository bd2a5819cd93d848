//! What a lenient reading forgave.

use std::fmt;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Warning {
    pub kind: WarningKind,
    pub area: Area,
    /// From the start of the image.
    pub offset: usize,
    pub detail: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Area {
    Header,
    InternalUse,
    Chassis,
    Board,
    Product,
    Records,
    Files,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum WarningKind {
    BadChecksum,
    BadLength,
    BadRecordHeader,
    BadText,
    CutShort,
    HeaderMoved,
    MissingEnd,
    MissingFields,
    NoAreas,
    Overlap,
    PaddingNotZero,
    TooMany,
    UnknownVersion,
}

impl Area {
    pub fn name(self) -> &'static str {
        match self {
            Self::Header => "header",
            Self::InternalUse => "internal_use",
            Self::Chassis => "chassis",
            Self::Board => "board",
            Self::Product => "product",
            Self::Records => "records",
            Self::Files => "files",
        }
    }
}

impl WarningKind {
    /// Scripts match on these.
    pub fn name(self) -> &'static str {
        match self {
            Self::BadChecksum => "bad-checksum",
            Self::BadLength => "bad-length",
            Self::BadRecordHeader => "bad-record-header",
            Self::BadText => "bad-text",
            Self::CutShort => "cut-short",
            Self::HeaderMoved => "header-moved",
            Self::MissingEnd => "missing-end",
            Self::MissingFields => "missing-fields",
            Self::NoAreas => "no-areas",
            Self::Overlap => "overlap",
            Self::PaddingNotZero => "padding-not-zero",
            Self::TooMany => "too-many",
            Self::UnknownVersion => "unknown-version",
        }
    }
}

impl fmt::Display for Warning {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ({}, byte {}): {}", self.kind.name(), self.area.name(), self.offset, self.detail)
    }
}
