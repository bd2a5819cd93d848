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
    static CRC: Crc<u32> = Crc::<u32>::new(&crc::CRC_32_ISO_HDLC);
    CRC.checksum(bytes)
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
