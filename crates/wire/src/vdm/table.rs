//! Command sets as data. OCP defines the framing and no commands, so each vendor has a table.

use super::{NVIDIA, VendorId};
use crate::pldm::DataSize;
use crate::pldm::text::StringType;
use crate::{DecodeError, Reader};

const COMMAND_SETS: &[&CommandSet] = &[&NVIDIA];

pub fn command_set(vendor: VendorId) -> Option<&'static CommandSet> {
    COMMAND_SETS.iter().copied().find(|set| set.vendor == vendor)
}

#[derive(Debug)]
pub struct CommandSet {
    pub vendor: VendorId,
    pub commands: &'static [CommandSpec],
}

/// A vendor message type, and a command or event in it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct CommandId(pub u8, pub u8);

#[derive(Debug)]
pub struct CommandSpec {
    pub name: &'static str,
    pub id: CommandId,
    pub request: &'static [FieldSpec],
    pub response: &'static [FieldSpec],
}

#[derive(Debug, Clone, Copy)]
pub struct FieldSpec(pub &'static str, pub FieldType);

#[derive(Debug, Clone, Copy)]
pub enum FieldType {
    Number(DataSize),
    /// Signed, with eight bits of fraction.
    Fixed24_8,
    /// Numbers of one size, to the end of the data.
    Repeated(DataSize),
    /// A 32-bit mask of the supported counters, then a u64 in every slot, supported or not.
    Counters,
    /// To the end of the data.
    Bytes,
    /// To the end of the data.
    Text,
}

/// The numbers in some data, by field name and by position in a repeated field.
#[derive(Debug, Clone, PartialEq, Default)]
pub struct Fields {
    numbers: Vec<(&'static str, usize, f64)>,
    pub text: Option<String>,
}

impl CommandSet {
    pub fn command(&self, id: CommandId) -> Option<&'static CommandSpec> {
        self.commands.iter().find(|command| command.id == id)
    }
}

impl Fields {
    pub fn read(specs: &[FieldSpec], reader: &mut Reader<'_>) -> Result<Self, DecodeError> {
        let mut fields = Self::default();
        for &FieldSpec(name, field_type) in specs {
            match field_type {
                FieldType::Number(size) => {
                    fields.numbers.push((name, 0, size.read_number(reader, name)?.to_f64()))
                }
                FieldType::Fixed24_8 => {
                    let value = f64::from(reader.read::<i32>(name)?) / 256.0;
                    reader.explain(|| Some(value));
                    fields.numbers.push((name, 0, value));
                }
                FieldType::Repeated(size) => fields.read_repeated(reader, name, size, |_| true)?,
                FieldType::Counters => {
                    let mask: u32 = reader.read("supported")?;
                    fields.read_repeated(reader, name, DataSize::U64, |slot| {
                        slot < 32 && mask >> slot & 1 != 0
                    })?;
                }
                FieldType::Bytes => drop(reader.rest(name)?),
                FieldType::Text => {
                    fields.text = Some(StringType::ASCII.read_text(reader, name, reader.peek().len())?)
                }
            }
        }
        Ok(fields)
    }

    fn read_repeated(
        &mut self,
        reader: &mut Reader<'_>,
        name: &'static str,
        size: DataSize,
        is_supported: impl Fn(usize) -> bool,
    ) -> Result<(), DecodeError> {
        let numbers = reader.list(reader.peek().len() / size.bytes(), |item| size.read_number(item, name))?;
        let supported = numbers.into_iter().enumerate().filter(|(slot, _)| is_supported(*slot));
        self.numbers.extend(supported.map(|(slot, number)| (name, slot, number.to_f64())));
        Ok(())
    }

    pub fn get(&self, name: &str, position: usize) -> Option<f64> {
        self.numbers.iter().find(|number| (number.0, number.1) == (name, position)).map(|number| number.2)
    }
}
