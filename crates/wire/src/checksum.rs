//! The checksums of MCTP's bindings and of PLDM.

use crc::Crc;

/// SMBus's packet error code, which GetPDR also uses.
pub fn crc8(bytes: &[u8]) -> u8 {
    static CRC: Crc<u8> = Crc::<u8>::new(&crc::CRC_8_SMBUS);
    CRC.checksum(bytes)
}

/// The serial binding's frame check. Unlike PPP's, it is not inverted.
pub fn fcs16(bytes: &[u8]) -> u16 {
    static CRC: Crc<u16> = Crc::<u16>::new(&crc::CRC_16_MCRF4XX);
    CRC.checksum(bytes)
}

/// CRC-32 as in zlib.
pub fn crc32(bytes: &[u8]) -> u32 {
    CRC32.checksum(bytes)
}

static CRC32: Crc<u32> = Crc::<u32>::new(&crc::CRC_32_ISO_HDLC);

/// [`crc32`] of bytes that come in parts.
#[derive(Clone)]
pub struct Crc32(crc::Digest<'static, u32>);

impl Default for Crc32 {
    fn default() -> Self {
        Self(CRC32.digest())
    }
}

impl Crc32 {
    pub fn add(&mut self, bytes: &[u8]) {
        self.0.update(bytes);
    }

    pub fn so_far(&self) -> u32 {
        self.0.clone().finalize()
    }
}

impl std::io::Write for Crc32 {
    fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
        self.add(bytes);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> std::io::Result<()> {
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn catalogued_check_values() {
        assert_eq!(
            (crc8(b"123456789"), fcs16(b"123456789"), crc32(b"123456789")),
            (0xf4, 0x6f91, 0xcbf4_3926)
        );
    }
}
