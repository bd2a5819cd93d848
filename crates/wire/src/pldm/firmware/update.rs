//! The conversation that updates a device (DSP0267 1.2, clause 12).

use super::{ComponentId, VersionString};
use crate::command::CompletionCode;
use crate::pldm::{TransferFlag, TransferOperation};
use crate::{Rest, codes, layout};

/// The least that a device may ask for at a time, and the most that it may ask for past an image's end.
pub const BASELINE_TRANSFER: u32 = 32;
/// In [`UpdateComponent::update_option_flags`].
pub const FORCE_UPDATE: u32 = 1;
pub const PROGRESS_NOT_REPORTED: u8 = 101;

codes! {
    /// Type 5's own completion codes.
    pub struct UpdateError(u8) {
        NOT_IN_UPDATE_MODE = 0x80 "not in update mode", ALREADY_IN_UPDATE_MODE = 0x81 "already in update mode",
        DATA_OUT_OF_RANGE = 0x82 "data out of range", INVALID_TRANSFER_LENGTH = 0x83 "invalid transfer length",
        INVALID_STATE = 0x84 "invalid state", INCOMPLETE_UPDATE = 0x85 "incomplete update",
        BUSY_IN_BACKGROUND = 0x86 "busy in the background", CANCEL_PENDING = 0x87 "cancel pending",
        NOT_EXPECTED = 0x88 "command not expected", RETRY_DATA_REQUEST = 0x89 "ask for the data again",
        UNABLE_TO_START = 0x8a "unable to start an update", ACTIVATION_NOT_REQUIRED = 0x8b "activation not required",
        SELF_ACTIVATION_REFUSED = 0x8c "self-contained activation not permitted", NO_METADATA = 0x8d "no metadata",
        RETRY_REQUEST_UPDATE = 0x8e "ask again later", NO_PACKAGE_DATA = 0x8f "no package data",
        INVALID_HANDLE = 0x90 "invalid transfer handle", INVALID_OPERATION = 0x91 "invalid transfer operation",
    }
    pub struct State(u8) {
        IDLE = 0 "idle", LEARN = 1 "learning components", READY = 2 "ready for a transfer", DOWNLOAD = 3 "downloading",
        VERIFY = 4 "verifying", APPLY = 5 "applying", ACTIVATE = 6 "activating",
    }
    pub struct AuxState(u8) { WORKING = 0 "in progress", SUCCEEDED = 1 "succeeded", FAILED = 2 "failed", NONE = 3 "none" }
    pub struct IdleReason(u8) {
        INITIALISED = 0 "it has restarted", ACTIVATED = 1 "it was told to activate", CANCELLED = 2 "the update was cancelled",
        LEARN_TIMEOUT = 3 "it gave up waiting for the component table", READY_TIMEOUT = 4 "it gave up waiting for a component",
        DOWNLOAD_TIMEOUT = 5 "it gave up waiting for data", VERIFY_TIMEOUT = 6 "it gave up waiting while verifying",
        APPLY_TIMEOUT = 7 "it gave up waiting while applying",
    }
    /// Why a component is declined.
    pub struct Objection(u8) {
        NONE = 0 "no objection", SAME_STAMP = 1 "it has this version already", LOWER_STAMP = 2 "the version is older than its own",
        INVALID_STAMP = 3 "the comparison stamp is invalid", CONFLICT = 4 "it conflicts with another component",
        PREREQUISITES = 5 "a prerequisite is not met", UNSUPPORTED = 6 "it has no such component",
        SECURITY = 7 "its security settings forbid a downgrade", INCOMPLETE_SET = 8 "the set of images is incomplete",
        DIFFERS_FROM_TABLE = 9 "it differs from the component table", SAME_VERSION = 0x0a "it has this version string already",
        LOWER_VERSION = 0x0b "the version string is older than its own",
    }
    pub struct TransferResult(u8) {
        SUCCESS = 0 "success", CORRUPT = 1 "the image is corrupt", MISMATCH = 2 "the image is corrupt, or not of the stated version",
        ABORTED = 3 "the device gave up", TIMEOUT = 9 "a time-out", ERROR = 0x0a "an error",
    }
    pub struct VerifyResult(u8) {
        SUCCESS = 0 "success", FAILED = 1 "the image is damaged", MISMATCH = 2 "the image is not of the stated version",
        SECURITY = 3 "the image fails the device's security checks", INCOMPLETE = 4 "the image is incomplete",
        TIMEOUT = 9 "a time-out", ERROR = 0x0a "an error",
    }
    pub struct ApplyResult(u8) {
        SUCCESS = 0 "success", METHODS_CHANGED = 1 "success, with other activation methods",
        WRITE_FAILED = 2 "its flash could not be written", TIMEOUT = 9 "a time-out", ERROR = 0x0a "an error",
    }
}

impl From<UpdateError> for CompletionCode {
    fn from(error: UpdateError) -> Self {
        Self(error.0)
    }
}

layout! {
    pub struct RequestUpdate {
        pub max_transfer_size: u32,
        pub component_count: u16,
        pub max_outstanding_requests: u8,
        pub package_data_length: u16,
        pub version: VersionString,
    }
    pub struct RequestDownstreamUpdate {
        pub max_transfer_size: u32,
        pub max_outstanding_requests: u8,
        pub package_data_length: u16,
    }
    pub struct UpdateGranted {
        pub device_metadata_length: u16,
        pub will_send_get_package_data: u8,
        /// There when the field before it is 2.
        pub get_package_data_max_size: Option<u16>,
    }

    pub struct GetPackageData { pub data_transfer_handle: u32, pub transfer_operation_flag: TransferOperation }
    pub struct GetDeviceMetadata { pub data_transfer_handle: u32, pub transfer_operation_flag: TransferOperation }
    pub struct GetMetadata { pub data_transfer_handle: u32, pub transfer_operation_flag: TransferOperation }
    pub struct DataPart { pub next_data_transfer_handle: u32, pub transfer_flag: TransferFlag, pub data: Rest }

    pub struct PassComponentTable {
        pub transfer_flag: TransferFlag,
        pub component: ComponentId,
        pub comparison_stamp: u32,
        pub version: VersionString,
    }
    /// A declined component still has a completion code of success.
    pub struct ComponentVerdict { pub declined: u8, pub objection: Objection }

    pub struct UpdateComponent {
        pub component: ComponentId,
        pub comparison_stamp: u32,
        pub image_size: u32,
        pub update_option_flags: u32,
        pub version: VersionString,
    }
    pub struct ComponentAccepted {
        pub verdict: ComponentVerdict,
        pub update_option_flags_enabled: u32,
        pub seconds_before_request_data: u16,
    }

    pub struct RequestFirmwareData { pub offset: u32, pub length: u32 }
    pub struct TransferComplete { pub result: TransferResult }
    pub struct VerifyComplete { pub result: VerifyResult }
    pub struct ApplyComplete { pub result: ApplyResult, pub activation_methods_modification: u16 }

    pub struct ActivateFirmware { pub self_contained: u8 }
    pub struct Activating { pub estimated_seconds: u16 }

    pub struct GetStatus {}
    pub struct Status {
        pub current_state: State,
        pub previous_state: State,
        pub aux_state: AuxState,
        pub aux_state_status: u8,
        pub progress_percent: u8,
        pub reason_code: IdleReason,
        pub update_option_flags_enabled: u32,
    }

    pub struct CancelUpdateComponent {}
    pub struct CancelUpdate {}
    /// Bit n of the bitmap is the n-th component of the device's parameters.
    pub struct Cancelled { pub non_functioning_indication: u8, pub non_functioning_bitmap: u64 }

    pub struct UpdateSecurityRevision { pub component: ComponentId }
}
