//! Tables, events and files that come in parts.

use sideband_wire::Wire;
use sideband_wire::checksum::{Crc32, crc32};
use sideband_wire::pldm::base::{MultipartReceive, Part};
use sideband_wire::pldm::event::{EventClass, EventPart, NO_EVENT, PollForEvent, PolledEvent};
use sideband_wire::pldm::file::Open;
use sideband_wire::pldm::firmware::*;
use sideband_wire::pldm::pdr::{Body, FileDescriptor};
use sideband_wire::pldm::piece::Piece;
use sideband_wire::pldm::text::StringType;
use sideband_wire::pldm::{PlatformTransferFlag, TransferFlag, TransferOperation, file, fru};

use super::repository::serving;
use super::*;

const PART_SIZE: usize = 1000;

fn padded(start: &impl Wire, size: usize) -> Vec<u8> {
    let mut bytes = start.encode();
    bytes.resize(size, 0);
    bytes
}

/// The device has two components of its own.
async fn with_downstream_table(table: Vec<u8>) -> Rig {
    scripted("devices.downstream_devices = true", move |call| {
        call.serve(|GetDownstreamParameters { data_transfer_handle, transfer_operation_flag }| {
            let DataPart { next_data_transfer_handle, transfer_flag, data } =
                DataPart::of(&table, transfer_operation_flag, data_transfer_handle, PART_SIZE)?;
            Ok(TablePart::Piece { next_data_transfer_handle, transfer_flag, data: data.0 })
        })
    })
    .await
}

fn downstream(count: u16) -> DownstreamParameters {
    DownstreamParameters {
        proxy_capabilities: 0,
        devices: (0..count).map(|index| (index, Banks::default())).collect(),
    }
}

#[tokio::test(start_paused = true)]
async fn components_and_downstream_devices_beyond_64_are_not_listed() {
    let cut_off = Some("cut off at the limit of 64");
    for (count, defect) in [(64, None), (65, cut_off), (400, cut_off)] {
        let component = |identifier| {
            (ComponentId { classification: 1, identifier, classification_index: 0 }, Banks::default())
        };
        let parameters =
            FirmwareParameters { components: (0..count).map(component).collect(), ..Default::default() };
        let own =
            scripted("default", move |call| call.serve(|GetFirmwareParameters {}| Ok(parameters.clone())));
        for rig in [own.await, with_downstream_table(downstream(count - 2).encode()).await] {
            assert_eq!(rig.module(SLOT).firmware.len(), 64);
            assert_defect(&rig, defect);
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_table_of_downstream_devices_over_64_kib_is_given_up() {
    let given_up = Some("does not end within 65536 bytes");
    for (size, listed, defect) in [(65_536, 3, None), (65_537, 2, given_up), (1 << 20, 2, given_up)] {
        let rig = with_downstream_table(padded(&downstream(1), size)).await;
        assert_eq!(rig.module(SLOT).firmware.len(), listed);
        assert_defect(&rig, defect);
    }
}

#[tokio::test(start_paused = true)]
async fn a_polled_event_over_64_kib_is_given_up() {
    let given_up = Some("does not end within 65536 bytes");
    for (size, errors, defect) in [(65_536, 1, None), (65_537, 0, given_up), (1 << 20, 0, given_up)] {
        let mut queued = Some(vec![0; size]);
        let rig = scripted("devices.events = 'polled'", move |call| {
            call.serve(|PollForEvent { transfer_operation_flag: operation, data_transfer_handle, .. }| {
                queued.take_if(|_| operation == TransferOperation::ACKNOWLEDGE);
                let part = queued.as_ref().map(|data| {
                    let piece = Piece::of(data, operation, data_transfer_handle, PART_SIZE).ok().unwrap();
                    EventPart {
                        next_data_transfer_handle: piece.next_handle,
                        transfer_flag: PlatformTransferFlag::new(piece.first, piece.last),
                        event_class: EventClass::CPER,
                        event_data: piece.data,
                        crc32: piece.last.then(|| crc32(data)),
                    }
                });
                Ok(PolledEvent { tid: 1, event_id: if part.is_some() { 1 } else { NO_EVENT }, part })
            })
        })
        .await;
        wait(5.0).await;
        assert_eq!(rig.events(SLOT, |event| matches!(event, EventKind::DeviceError { .. })).len(), errors);
        assert_defect(&rig, defect);
    }
}

#[tokio::test(start_paused = true)]
async fn a_fru_table_over_16_kib_is_not_read() {
    let fields = vec![(fru::FieldType::SERIAL_NUMBER, b"S1".into())];
    let record = fru::Record {
        record_set: 1,
        record_type: fru::RecordType::GENERAL,
        encoding: StringType::ASCII,
        fields,
    };
    for (size, serial, defect) in [(16_384, Some("S1"), None), (16_385, None, Some("limit of 16384 bytes"))] {
        let table = padded(&record, size);
        let metadata = fru::TableMetadata {
            table_length: size as u32,
            crc32: fru::table_crc32(&table),
            ..Wire::decode(&[0; 18]).unwrap()
        };
        let rig = scripted("default", move |call| {
            call.serve(|fru::GetTableMetadata {}| Ok(metadata.clone())).or_else(|| {
                call.serve(|fru::GetTable { data_transfer_handle, transfer_operation_flag }| {
                    let DataPart { next_data_transfer_handle, transfer_flag, data } =
                        DataPart::of(&table, transfer_operation_flag, data_transfer_handle, PART_SIZE)?;
                    Ok(fru::TablePart { next_data_transfer_handle, transfer_flag, data })
                })
            })
        })
        .await;
        assert_eq!(rig.serial(SLOT).as_deref(), serial);
        assert_defect(&rig, defect);
    }
}

#[tokio::test(start_paused = true)]
async fn files_beyond_64_and_bytes_beyond_4_mib_are_left_out() {
    // File 0 states no size.
    let log = |file_identifier| {
        let maximum_size = u32::from(file_identifier) << 24;
        Body::FileDescriptor(FileDescriptor {
            file_identifier,
            maximum_size,
            ..Wire::decode(&[0; 32]).unwrap()
        })
    };
    let (mut repository, mut crc, mut length) = (serving((0..65).map(log)), Crc32::default(), 0);
    let rig = scripted("default", move |call| {
        repository(call).or_else(|| call.serve(|_: Open| Ok(file::Opened { file_descriptor: 1 }))).or_else(
            || {
                // Each file is endless, and a section length of 0 asks for all of it.
                call.serve(|MultipartReceive { data_transfer_handle: offset, section_length, .. }| {
                    if offset == 0 {
                        (crc, length) = (Crc32::default(), section_length);
                    }
                    let (data, end) = (vec![7; 512], offset + 512);
                    crc.add(&data);
                    let transfer_flag = TransferFlag::new(offset == 0, end == length);
                    Ok(Part {
                        transfer_flag,
                        next_data_transfer_handle: end,
                        data,
                        crc32: Some(crc.so_far()),
                    })
                })
            },
        )
    })
    .await;
    assert_eq!(Vec::from_iter(rig.module(SLOT).logs.iter().map(|log| log.id)), Vec::from_iter(0..64));
    for file in [0, 63] {
        assert!(rig.handle.diagnostics.read_log(SLOT, file).await.unwrap() == vec![7; 4 << 20]);
    }
}
