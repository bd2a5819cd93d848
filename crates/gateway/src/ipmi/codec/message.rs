//! The frame around a request or its response (section 13.8), and completion codes (section 5.2).

pub const BMC_ADDRESS: u8 = 0x20;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Header {
    pub net_fn: u8,
    pub lun: u8,
    pub command: u8,
    requester: u8,
    /// With the requester's LUN.
    sequence: u8,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Code(pub u8);

impl Code {
    pub const DONE: Self = Self(0);
    pub const BUSY: Self = Self(0xc0);
    pub const UNKNOWN_COMMAND: Self = Self(0xc1);
    pub const RESERVATION_LOST: Self = Self(0xc5);
    pub const WRONG_LENGTH: Self = Self(0xc7);
    pub const OUT_OF_RANGE: Self = Self(0xc9);
    pub const NOT_PRESENT: Self = Self(0xcb);
    pub const INVALID_FIELD: Self = Self(0xcc);
    pub const WRONG_SENSOR_TYPE: Self = Self(0xcd);
    pub const NOT_PERMITTED: Self = Self(0xd4);
    pub const NOT_IN_THIS_STATE: Self = Self(0xd5);
    pub const FAILED: Self = Self(0xff);
    /// For the commands that take a parameter's number.
    pub const UNKNOWN_PARAMETER: Self = Self(0x80);
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Response {
    pub code: Code,
    pub data: Vec<u8>,
}

impl From<Result<Vec<u8>, Code>> for Response {
    fn from(outcome: Result<Vec<u8>, Code>) -> Self {
        outcome.map_or_else(|code| Self { code, data: Vec::new() }, |data| Self { code: Code::DONE, data })
    }
}

fn checksum(bytes: &[u8]) -> u8 {
    bytes.iter().fold(0, |sum, byte| sum.wrapping_sub(*byte))
}

/// A request to the BMC, and its data.
pub fn decode(message: &[u8]) -> Option<(Header, &[u8])> {
    let (address, body) = message.split_at_checked(3)?;
    let (&[BMC_ADDRESS, function, _], &[requester, sequence, command, ref data @ .., _]) = (address, body)
    else {
        return None;
    };
    let header = Header { net_fn: function >> 2, lun: function & 3, command, requester, sequence };
    (checksum(address) == 0 && checksum(body) == 0 && header.net_fn & 1 == 0).then_some((header, data))
}

impl Header {
    pub fn respond(&self, Response { code, data }: &Response) -> Vec<u8> {
        let address = [self.requester, ((self.net_fn | 1) << 2) | (self.sequence & 3)];
        let body = [&[BMC_ADDRESS, (self.sequence & !3) | self.lun, self.command, code.0][..], data].concat();
        [&address[..], &[checksum(&address)], &body, &[checksum(&body)]].concat()
    }
}
