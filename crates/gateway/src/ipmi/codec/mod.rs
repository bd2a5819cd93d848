//! Bytes to values and back, with no I/O and no clock. Sections are those of IPMI 2.0, revision 1.1.

pub mod cipher;
pub mod handshake;
pub mod message;
pub mod packet;
pub mod request;
#[cfg(test)]
mod tests;

/// Takes fields off the front of a slice.
struct Fields<'a>(&'a [u8]);

impl<'a> Fields<'a> {
    fn array<const N: usize>(&mut self) -> Option<[u8; N]> {
        let (field, rest) = self.0.split_first_chunk()?;
        self.0 = rest;
        Some(*field)
    }

    fn u32(&mut self) -> Option<u32> {
        self.array().map(u32::from_le_bytes)
    }

    fn bytes(&mut self, size: usize) -> Option<&'a [u8]> {
        self.0.split_off(..size)
    }
}
