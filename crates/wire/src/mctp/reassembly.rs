//! Joining packets into messages.

use std::collections::VecDeque;

use super::{Message, Packet};

/// The largest message that is put together. The largest that Sideband asks for is about 4 KiB.
pub const MAX_MESSAGE: usize = 16 * 1024;
/// One sender can have eight tags open in each direction; a bridge forwards for many.
const MAX_PARTIAL: usize = 32;

/// Why a packet, and the message that it was part of, was dropped.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum ReassemblyError {
    #[error("a packet continues no message")]
    NoStart,
    #[error("packet {got} came where {expected} was due")]
    SequenceGap { expected: u8, got: u8 },
    #[error("a packet is empty, or its size differs from the first one's")]
    UnevenPacket,
    #[error("the message is over {MAX_MESSAGE} bytes")]
    TooLarge,
}

/// Serves one physical sender. It needs no clock: when it is full, the stalest partial message goes.
#[derive(Debug, Default)]
pub struct Reassembler {
    partial: VecDeque<Partial>,
}

#[derive(Debug)]
struct Partial {
    message: Message,
    unit: usize,
    sequence: u8,
}

impl Reassembler {
    pub fn push(&mut self, packet: Packet) -> Result<Option<Message>, ReassemblyError> {
        let Packet { destination, source, first, last, sequence, tag, payload } = packet;
        let same_flow = |Partial { message, .. }: &Partial| {
            (message.destination, message.source, message.tag) == (destination, source, tag)
        };
        let earlier = self.partial.iter().position(same_flow).and_then(|index| self.partial.remove(index));
        let (message, unit) = match earlier {
            _ if payload.is_empty() => return Err(ReassemblyError::UnevenPacket),
            _ if first => {
                let unit = payload.len();
                (Message { destination, source, tag, bytes: payload }, unit)
            }
            None => return Err(ReassemblyError::NoStart),
            Some(Partial { mut message, unit, sequence: previous }) => {
                let expected = previous.wrapping_add(1) % 4;
                if sequence != expected {
                    return Err(ReassemblyError::SequenceGap { expected, got: sequence });
                }
                if payload.len() > unit || (payload.len() < unit && !last) {
                    return Err(ReassemblyError::UnevenPacket);
                }
                if message.bytes.len() + payload.len() > MAX_MESSAGE {
                    return Err(ReassemblyError::TooLarge);
                }
                message.bytes.extend(payload);
                (message, unit)
            }
        };
        if last {
            return Ok(Some(message));
        }
        if self.partial.len() == MAX_PARTIAL {
            self.partial.pop_front();
        }
        self.partial.push_back(Partial { message, unit, sequence });
        Ok(None)
    }
}
