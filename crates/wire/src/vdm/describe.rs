//! Reading a vendor message without knowing what was asked.

use super::{
    Aggregate, CommandId, Data, Event, FieldSpec, Fields, command_set, encode_request, read_request,
};
use crate::command::{CompletionCode, Described, Direction, Header, Protocol};
use crate::{DecodeError, Reader, Wire};

pub(crate) fn describe(header: &Header, reader: &mut Reader<'_>) -> Result<Described, DecodeError> {
    let Protocol::Vendor { vendor, message_type, format } = header.protocol else {
        return Err(reader.invalid("message_type", "not a vendor message"));
    };
    let spec = command_set(vendor).and_then(|set| set.command(CommandId(message_type, header.command)));
    let name = spec.map_or_else(|| format!("command {:#04x}", header.command), |spec| spec.name.to_owned());
    if matches!(header.direction, Direction::Request | Direction::Response) {
        reader.explain(|| spec.map(|spec| spec.name));
    }
    let (name, encoded) = match header.direction {
        Direction::Acknowledgement => ("Event".to_owned(), header.encode()),
        Direction::Datagram => ("Event".to_owned(), header.with_body(&reader.read::<Event>("event")?)),
        Direction::Request => {
            let data = read_request(reader, format, |data| read_data(spec.map(|spec| spec.request), data))?;
            (name, header.with_body(&encode_request(format, &data)))
        }
        Direction::Response => match reader.read("completion_code")? {
            // A plain response has a reserved zero where an aggregate has its count.
            code @ CompletionCode::SUCCESS if matches!(reader.peek(), [0, 0, _, ..]) => {
                reader.read::<u16>("reserved")?;
                let size: u16 = reader.read("size")?;
                let data = reader
                    .within("data", size.into(), |data| read_data(spec.map(|spec| spec.response), data))?;
                (name, header.respond(code, &Data(data)))
            }
            code @ CompletionCode::SUCCESS => {
                (name, header.respond(code, &reader.read::<Aggregate>("samples")?))
            }
            code => (name, header.respond(code, &reader.read::<u16>("reason")?)),
        },
    };
    Ok(Described { name, encoded })
}

fn read_data(specs: Option<&[FieldSpec]>, reader: &mut Reader<'_>) -> Result<Vec<u8>, DecodeError> {
    let data = reader.peek().to_vec();
    match specs {
        Some(specs) => drop(Fields::read(specs, reader)?),
        None => drop(reader.rest("data")?),
    }
    Ok(data)
}
