//! What each fuzz target does with one input. A panic is a finding.

#![expect(clippy::unwrap_used, clippy::indexing_slicing, reason = "a panic is how a target reports")]

pub mod board;
pub mod formats;
#[cfg(feature = "ipmi")]
pub mod ipmi;
pub mod redfish;
pub mod wire;

/// The input as a list: each item is a little-endian `u16` length and that many bytes.
fn items(mut input: &[u8]) -> impl Iterator<Item = &[u8]> {
    std::iter::from_fn(move || {
        let (length, rest) = input.split_first_chunk()?;
        let item;
        (item, input) = rest.split_at(rest.len().min(u16::from_le_bytes(*length).into()));
        Some(item)
    })
}
