//! Every message that we send. IDs, severities and arguments are DMTF's; the wording is ours.
//!
//! `cargo xtask interop` compiles this file too, to check it against the registries.

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Message {
    pub(crate) id: &'static str,
    pub(crate) severity: &'static str,
    /// `%1` is the first argument, or `#1` if the registry calls it a number.
    pub(crate) text: &'static str,
}

impl Message {
    pub(crate) fn parameter_types(&self) -> Vec<&'static str> {
        let kind = |number| {
            let mut kinds = [('%', "string"), ('#', "number")].into_iter();
            kinds.find(|(mark, _)| self.text.contains(&format!("{mark}{number}"))).map(|(_, kind)| kind)
        };
        (1..).map_while(kind).collect()
    }
}

/// The releases that the messages below come from.
pub(crate) const REGISTRIES: &[&str] = &[
    "Base.1.22.1",
    "Environmental.1.4.0",
    "Platform.1.3.2",
    "ResourceEvent.1.4.3",
    "SensorEvent.1.1.0",
    "TaskEvent.1.0.5",
    "Update.1.3.0",
];

macro_rules! messages {
    ($($name:ident $id:literal $severity:literal $text:literal)*) => {
        $(pub(crate) const $name: Message = Message { id: $id, severity: $severity, text: $text };)*

        pub(crate) const ALL: &[Message] = &[$($name),*];
    };
}

messages! {
    // The protocol and the services.
    SUCCESS "Base.1.22.Success" "OK" "The request completed successfully."
    GENERAL_ERROR "Base.1.22.GeneralError" "Critical" "Several things are wrong. ExtendedInfo lists them."
    INSUFFICIENT_PRIVILEGE "Base.1.22.InsufficientPrivilege" "Critical" "This account's role does not allow that."
    NO_OPERATION "Base.1.22.NoOperation" "Warning" "The body asks for no change."
    OPERATION_FAILED "Base.1.22.OperationFailed" "Warning" "It could not be done."
    PARAMETER_FORMAT "Base.1.22.ActionParameterValueFormatError" "Warning" "'%1' is not a form that %2 of %3 takes."
    PARAMETER_MISSING "Base.1.22.ActionParameterMissing" "Critical" "%1 needs the parameter %2."
    PARAMETER_NOT_IN_LIST "Base.1.22.ActionParameterValueNotInList" "Warning" "'%1' is not among the values that %2 of %3 takes."
    PARAMETER_OUT_OF_RANGE "Base.1.22.ActionParameterValueOutOfRange" "Warning" "'%1' is outside the range of %2 of %3."
    PARAMETER_TYPE "Base.1.22.ActionParameterValueTypeError" "Warning" "'%1' is not of the type that %2 of %3 takes."
    PARAMETER_UNKNOWN "Base.1.22.ActionParameterUnknown" "Warning" "%1 takes no parameter %2."
    PARAMETER_VALUE_ERROR "Base.1.22.ActionParameterValueError" "Warning" "The parameter %1 of %2 cannot have that value."
    PROPERTY_FORMAT "Base.1.22.PropertyValueFormatError" "Warning" "'%1' is not a form that %2 takes."
    PROPERTY_NOT_IN_LIST "Base.1.22.PropertyValueNotInList" "Warning" "'%1' is not among the values that %2 takes."
    PROPERTY_NOT_WRITABLE "Base.1.22.PropertyNotWritable" "Warning" "The property %1 cannot be changed."
    PROPERTY_OUT_OF_RANGE "Base.1.22.PropertyValueOutOfRange" "Warning" "'%1' is outside the range of %2."
    PROPERTY_TYPE "Base.1.22.PropertyValueTypeError" "Warning" "'%1' is not of the type that %2 takes."
    PROPERTY_UNKNOWN "Base.1.22.PropertyUnknown" "Warning" "This resource takes no property %1."
    TASK_ABORTED "TaskEvent.1.0.TaskAborted" "Critical" "Task %1 has failed."
    TASK_COMPLETED "TaskEvent.1.0.TaskCompletedOK" "OK" "Task %1 is done."
    TASK_STARTED "TaskEvent.1.0.TaskStarted" "OK" "Task %1 has started."
    HEADER_INVALID "Base.1.22.HeaderInvalid" "Critical" "This service cannot accept the header '%1'."
    INSUFFICIENT_STORAGE "Base.1.22.InsufficientStorage" "Critical" "There is not enough room."
    INTERNAL_ERROR "Base.1.22.InternalError" "Critical" "The service could not do this. Its log says why."
    MALFORMED_JSON "Base.1.22.MalformedJSON" "Critical" "The body is not a JSON object."
    NO_VALID_SESSION "Base.1.22.NoValidSession" "Critical" "The credentials are missing, wrong or expired."
    OPERATION_NOT_ALLOWED "Base.1.22.OperationNotAllowed" "Critical" "This resource does not take that method."
    PAYLOAD_TOO_LARGE "Base.1.22.PayloadTooLarge" "Critical" "The body is too large."
    PROPERTY_MISSING "Base.1.22.PropertyMissing" "Warning" "The body needs the property %1."
    PROPERTY_VALUE_ERROR "Base.1.22.PropertyValueError" "Warning" "The property %1 cannot have that value."
    QUERY_COMBINATION_INVALID "Base.1.22.QueryCombinationInvalid" "Warning" "These query parameters cannot be combined."
    QUERY_NOT_ON_OPERATION "Base.1.22.QueryNotSupportedOnOperation" "Warning" "Only GET takes a query."
    QUERY_NOT_ON_RESOURCE "Base.1.22.QueryNotSupportedOnResource" "Warning" "This resource takes no query."
    QUERY_OUT_OF_RANGE "Base.1.22.QueryParameterOutOfRange" "Warning" "'%1' is outside the range of %2, which is %3."
    QUERY_UNSUPPORTED "Base.1.22.QueryParameterUnsupported" "Warning" "This service has no query parameter '%1'."
    QUERY_VALUE_FORMAT "Base.1.22.QueryParameterValueFormatError" "Warning" "'%1' is not a form that %2 takes."
    RESOURCE_MISSING "Base.1.22.ResourceMissingAtURI" "Critical" "There is nothing at '%1'."
    SESSION_LIMIT "Base.1.22.SessionLimitExceeded" "Critical" "No more sessions can be opened."
    TEMPORARILY_UNAVAILABLE "Base.1.22.ServiceTemporarilyUnavailable" "Critical" "The service is busy. Try again in %1 seconds."
    ACCOUNT_NOT_MODIFIED "Base.1.22.AccountNotModified" "Warning" "The account was left as it is."
    ALREADY_EXISTS "Base.1.22.ResourceAlreadyExists" "Critical" "A %1 whose %2 is '%3' exists already."
    CANNOT_CONNECT "Base.1.22.CouldNotEstablishConnection" "Critical" "Events do not reach '%1'."
    CREATE_LIMIT "Base.1.22.CreateLimitReachedForResource" "Critical" "No more can be added."
    EVENTS_LOST "Base.1.22.EventBufferExceeded" "Warning" "Some events were lost."
    PASSWORD_CHANGE_REQUIRED "Base.1.22.PasswordChangeRequired" "Critical" "The password must be changed first. PATCH Password at '%1'."
    PASSWORD_LENGTH "Base.1.22.PasswordIncorrectLength" "Critical" "The password is too short."
    PASSWORD_REUSED "Base.1.22.PasswordReuseTooRecent" "Critical" "That password cannot be used again."
    PRECONDITION_FAILED "Base.1.22.PreconditionFailed" "Critical" "The resource has changed since that ETag. Read it again."
    PROPERTY_CONFLICT "Base.1.22.PropertyValueConflict" "Warning" "That value of %1 conflicts with %2."
    PROPERTY_DUPLICATE "Base.1.22.PropertyDuplicate" "Warning" "The property %1 is given twice."
    SUBSCRIPTION_ENDED "Base.1.22.SubscriptionTerminated" "OK" "A subscription has ended."
    SUBSCRIPTION_LIMIT "Base.1.22.EventSubscriptionLimitExceeded" "Critical" "No more subscriptions can be made."
    UNRECOGNIZED_BODY "Base.1.22.UnrecognizedRequestBody" "Warning" "The body could not be read."

    // Events.
    DEVICE_MISSING "Platform.1.3.DeviceMissing" "Critical" "%1 is no longer there."
    FAN_FAILED "Environmental.1.4.FanFailed" "Critical" "The fan %1 has failed."
    FAN_RESTORED "Environmental.1.4.FanRestored" "OK" "The fan %1 works again."
    SENSOR_FAILED "SensorEvent.1.1.SensorFailure" "Warning" "The sensor %1 has failed."
    SENSOR_RESTORED "SensorEvent.1.1.SensorRestored" "OK" "The sensor %1 works again."
    POWERED_ON "ResourceEvent.1.4.ResourcePoweredOn" "OK" "%1 is powered on."
    HEALTH_OK "ResourceEvent.1.4.ResourceStatusChangedOK" "OK" "The health of %1 is %2."
    PCIE_LINK_DOWN "Platform.1.3.PCIeLinkDown" "Critical" "%1 has lost a PCIe link."
    PLATFORM_ERROR "Platform.1.3.PlatformErrorAtLocation" "Warning" "There was an error at %1."
    POWERED_OFF "ResourceEvent.1.4.ResourcePoweredOff" "OK" "%1 is powered off."
    RESET_REQUIRED "Base.1.22.ResetRequired" "Warning" "A device needs a reset: POST to '%1', with the ResetType %2."
    RESOURCE_CHANGED "ResourceEvent.1.4.ResourceChanged" "OK" "A resource has changed."
    RESOURCE_CREATED "ResourceEvent.1.4.ResourceCreated" "OK" "A resource was made."
    RESOURCE_REMOVED "ResourceEvent.1.4.ResourceRemoved" "OK" "A resource was removed."
    STATE_CHANGED "ResourceEvent.1.4.ResourceStateChanged" "OK" "The state of %1 is %2."
    TEST "ResourceEvent.1.4.TestMessage" "OK" "This is a test."
    ABOVE_UPPER_CAUTION "SensorEvent.1.1.ReadingAboveUpperCautionThreshold" "Warning" "%1 reads #2 %3, above its caution threshold of #4."
    ABOVE_UPPER_CRITICAL "SensorEvent.1.1.ReadingAboveUpperCriticalThreshold" "Critical" "%1 reads #2 %3, above its critical threshold of #4."
    ABOVE_UPPER_FATAL "SensorEvent.1.1.ReadingAboveUpperFatalThreshold" "Critical" "%1 reads #2 %3, above its fatal threshold of #4."
    BELOW_UPPER_CRITICAL "SensorEvent.1.1.ReadingBelowUpperCriticalThreshold" "Warning" "%1 reads #2 %3: back below its critical threshold of #4, and still high."
    BELOW_LOWER_CAUTION "SensorEvent.1.1.ReadingBelowLowerCautionThreshold" "Warning" "%1 reads #2 %3, below its caution threshold of #4."
    BELOW_LOWER_CRITICAL "SensorEvent.1.1.ReadingBelowLowerCriticalThreshold" "Critical" "%1 reads #2 %3, below its critical threshold of #4."
    BELOW_LOWER_FATAL "SensorEvent.1.1.ReadingBelowLowerFatalThreshold" "Critical" "%1 reads #2 %3, below its fatal threshold of #4."
    ABOVE_LOWER_CRITICAL "SensorEvent.1.1.ReadingAboveLowerCriticalThreshold" "Warning" "%1 reads #2 %3: back above its critical threshold of #4, and still low."
    READING_CRITICAL "SensorEvent.1.1.ReadingCritical" "Critical" "%1 reads #2 %3, which is critical."
    READING_NORMAL "SensorEvent.1.1.SensorReadingNormalRange" "OK" "%1 reads #2 %3, which is normal."
    READING_WARNING "SensorEvent.1.1.ReadingWarning" "Warning" "%1 reads #2 %3, which is not normal."

    // Firmware update.
    ACTIVATE_FAILED "Update.1.3.ActivateFailed" "Critical" "%1 was not activated on %2."
    APPLY_FAILED "Update.1.3.ApplyFailed" "Critical" "%1 was not written to %2."
    APPLYING "Update.1.3.ApplyingOnComponent" "OK" "%1 is being written to %2."
    AWAIT_TO_ACTIVATE "Update.1.3.AwaitToActivate" "OK" "%1 is staged on %2, and waits to be activated."
    NO_TARGETS "Update.1.3.NoTargetsDetermined" "OK" "Nothing is updated with %1."
    SAME_VERSION "Update.1.3.UpdateSkippedSameVersion" "OK" "%1 runs %2 already."
    TARGET_DETERMINED "Update.1.3.TargetDetermined" "OK" "%1 is to get %2."
    TRANSFER_FAILED "Update.1.3.TransferFailed" "Critical" "%1 did not reach %2."
    TRANSFERRING "Update.1.3.TransferringToComponent" "OK" "%1 is on its way to %2."
    UPDATE_IN_PROGRESS "Update.1.3.UpdateInProgress" "OK" "Another update is under way."
    UPDATE_NOT_APPLICABLE "Update.1.3.UpdateNotApplicable" "Warning" "%1 was not applied to %2."
    UPDATE_SKIPPED "Update.1.3.UpdateSkipped" "OK" "%1 is not updated with %2."
    UPDATE_SUCCESSFUL "Update.1.3.UpdateSuccessful" "OK" "%1 now runs %2."
    VERIFICATION_FAILED "Update.1.3.VerificationFailed" "Critical" "%1 failed its check at %2."
    VERIFYING "Update.1.3.VerifyingAtComponent" "OK" "%1 is being checked at %2."

    // The hardware.
    ACTION_UNSUPPORTED "Base.1.22.ActionNotSupported" "Critical" "This device cannot do %1."
    CANNOT_BE_DELETED "Base.1.22.ResourceCannotBeDeleted" "Critical" "This cannot be deleted."
    IN_STANDBY "Base.1.22.ResourceInStandby" "Critical" "The device is in standby."
    IN_TRANSITION "Base.1.22.ResourceInUse" "Warning" "The device is not ready."
    OPERATION_TIMEOUT "Base.1.22.OperationTimeout" "Warning" "The device took too long."
    FRU_INACCESSIBLE "Platform.1.3.DeviceAssemblyDataInaccessible" "Warning" "The FRU of %1 does not answer, so its last good copy is shown."
    HEALTH_CRITICAL "ResourceEvent.1.4.ResourceStatusChangedCritical" "Critical" "The health of %1 is %2."
    HEALTH_WARNING "ResourceEvent.1.4.ResourceStatusChangedWarning" "Warning" "The health of %1 is %2."
}
