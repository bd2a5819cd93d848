//! Whether the daemon would read a `platform.json` of this size.

use sideband_model::files::MAX_PLATFORM_BYTES;
use sideband_model::platform::Platform;

use crate::description::Description;
use crate::diagnostic::{Diagnostic, Report};

pub(crate) fn check_size(platform: &Platform, description: &Description, report: &mut Report) {
    // Indenting can multiply the size, so writing stops at the limit. One byte is for the final newline.
    let mut room = vec![0; MAX_PLATFORM_BYTES as usize - 1];
    if serde_json::to_writer_pretty(room.as_mut_slice(), platform).is_err_and(|error| error.is_io()) {
        let mib = MAX_PLATFORM_BYTES >> 20;
        let message = format!("platform.json would be larger than the daemon's limit of {mib} MiB");
        let help = "it holds each SKU in full, and all of `trust/` and `reference/`: make do with fewer";
        report.add(Diagnostic::error(description.span(), message).help(help));
    }
}
