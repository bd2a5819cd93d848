//! Events: pushed to the receiver, or queued until it polls.

use std::collections::VecDeque;

use sideband_wire::checksum::crc32;
use sideband_wire::command::CompletionCode as Code;
use sideband_wire::mctp::Eid;
use sideband_wire::pldm::event::*;
use sideband_wire::pldm::{PlatformTransferFlag, TransferOperation};
use sideband_wire::{Counted, Wire};

use super::piece;
use crate::{Call, Outbox, Served};

const INVALID_PROTOCOL: Code = Code(0x80);
const MODE_UNSUPPORTED: Code = Code(0x81);
const INVALID_EVENT_ID: Code = Code(0x82);
/// An event with more data than this is polled for, in parts of this size.
const PART_SIZE: usize = 200;
/// When more are waiting, new ones are lost.
const QUEUE_LENGTH: usize = 64;

#[derive(Debug, Default)]
pub struct Events {
    /// Beside "off".
    pub supported: Vec<EventMode>,
    pub receiver: Eid,
    pub outbox: Outbox,
    mode: EventMode,
    /// Each with its ID, and encoded from its class.
    queue: VecDeque<(u16, Vec<u8>)>,
    last_id: u16,
}

impl Events {
    pub fn raise(&mut self, tid: u8, event: Event) {
        let encoded = event.encode();
        let mut push =
            |event| self.outbox.request(&PlatformEventMessage { format_version: FORMAT_VERSION, tid, event });
        if self.mode == EventMode::PUSHED && encoded.len() <= PART_SIZE {
            return push(event);
        }
        if self.mode == EventMode::OFF || self.queue.len() == QUEUE_LENGTH {
            return;
        }
        self.last_id = self.last_id % (MORE - 1) + 1;
        self.queue.push_back((self.last_id, encoded));
        if self.mode == EventMode::PUSHED {
            let event_id = self.last_id;
            push(Event::PollNeeded(PollNeeded {
                poll_format_version: FORMAT_VERSION,
                event_id,
                data_transfer_handle: 0,
            }));
        }
    }

    pub(super) fn serve(&mut self, call: &Call<'_>, tid: u8) -> Option<Vec<u8>> {
        None.or_else(|| call.serve(|request| self.poll(request, tid)))
            .or_else(|| call.serve(|request| self.set_receiver(request)))
            .or_else(|| {
                let receiver =
                    EventReceiver { transport_protocol_type: MCTP_TRANSPORT, receiver_eid: self.receiver };
                call.serve(|GetEventReceiver {}| Ok(receiver))
            })
            .or_else(|| call.serve(|_: BufferSize| Ok(BufferSize { max_buffer_size: 256 })))
            .or_else(|| {
                call.serve(|_: EventMessageSupported| {
                    Ok(EventSupport {
                        synchrony_configuration: self.mode,
                        synchrony_supported: self.supported.iter().map(|mode| 1 << (mode.0 % 8)).sum(),
                        event_class: Counted(vec![
                            EventClass::SENSOR,
                            EventClass::REPOSITORY_CHANGE,
                            EventClass::POLL_NEEDED,
                            EventClass::CPER,
                        ]),
                    })
                })
            })
    }

    fn set_receiver(&mut self, request: SetEventReceiver) -> Served<SetEventReceiver> {
        if request.transport_protocol_type != MCTP_TRANSPORT {
            return Err(INVALID_PROTOCOL);
        }
        if request.global_enable != EventMode::OFF && !self.supported.contains(&request.global_enable) {
            return Err(MODE_UNSUPPORTED);
        }
        (self.mode, self.receiver) = (request.global_enable, request.receiver_eid);
        Ok(())
    }

    fn poll(&mut self, request: PollForEvent, tid: u8) -> Served<PollForEvent> {
        let operation = request.transfer_operation_flag;
        if operation == TransferOperation::ACKNOWLEDGE {
            // An acknowledgement that is repeated finds its event gone, and that is no error.
            match request.event_id_to_acknowledge {
                NO_EVENT | MORE => return Err(INVALID_EVENT_ID),
                acknowledged => self.queue.retain(|(id, _)| *id != acknowledged),
            }
            return Ok(PolledEvent {
                tid,
                event_id: if self.queue.is_empty() { NO_EVENT } else { MORE },
                part: None,
            });
        }
        let first = self.queue.front().and_then(|(id, encoded)| Some((*id, encoded.split_first()?)));
        let Some((event_id, (&class, data))) = first else {
            return Ok(PolledEvent { tid, event_id: NO_EVENT, part: None });
        };
        let part = piece(data, operation, request.data_transfer_handle, PART_SIZE)?;
        let part = EventPart {
            next_data_transfer_handle: part.next_handle,
            transfer_flag: PlatformTransferFlag::new(part.first, part.last),
            event_class: EventClass(class),
            crc32: part.last.then(|| crc32(data)),
            event_data: part.data,
        };
        Ok(PolledEvent { tid, event_id, part: Some(part) })
    }
}
