//! The checked cursor that every decoder reads through.

use std::fmt::Display;

use crate::Wire;

/// Why bytes could not be decoded, and where.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{field} at byte {offset}: {problem}")]
pub struct DecodeError {
    pub field: &'static str,
    pub offset: usize,
    pub problem: Problem,
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Problem {
    #[error("cut short: needs {needed} bytes, {left} left")]
    Short { needed: usize, left: usize },
    #[error("{0} bytes follow the last field")]
    Trailing(usize),
    #[error("{0}")]
    Invalid(String),
}

/// One field as it stood on the wire.
#[derive(Debug, Clone, PartialEq)]
pub struct Field {
    pub name: String,
    pub offset: usize,
    pub size: usize,
    pub value: Value,
    pub meaning: Option<String>,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Value {
    Unsigned(u64),
    Signed(i64),
    Float(f32),
    Bytes(Vec<u8>),
    Text(String),
}

#[derive(Debug)]
pub struct Reader<'a> {
    rest: &'a [u8],
    offset: usize,
    last_offset: usize,
    /// Position in the innermost list, which numbers the names of listed fields.
    item: Option<usize>,
    listing: Option<Vec<Field>>,
}

impl<'a> Reader<'a> {
    pub fn new(bytes: &'a [u8]) -> Self {
        Self { rest: bytes, offset: 0, last_offset: 0, item: None, listing: None }
    }

    /// A reader that keeps every field that it reads, for [`Reader::into_fields`].
    pub fn listing(bytes: &'a [u8]) -> Self {
        Self { listing: Some(Vec::new()), ..Self::new(bytes) }
    }

    pub fn into_fields(self) -> Vec<Field> {
        self.listing.unwrap_or_default()
    }

    pub fn offset(&self) -> usize {
        self.offset
    }

    /// The unread bytes, which stay unread.
    pub fn peek(&self) -> &'a [u8] {
        self.rest
    }

    pub fn is_empty(&self) -> bool {
        self.rest.is_empty()
    }

    pub fn read<T: Wire>(&mut self, name: &'static str) -> Result<T, DecodeError> {
        T::read(self, name)
    }

    /// Reads a field of `size` bytes, and lists it as `value` says.
    pub fn take(
        &mut self,
        name: &'static str,
        size: usize,
        value: impl FnOnce(&[u8]) -> Value,
    ) -> Result<&'a [u8], DecodeError> {
        let (taken, rest) = self.rest.split_at_checked(size).ok_or_else(|| self.short(name, size))?;
        if let Some(fields) = &mut self.listing {
            let name = self.item.map_or_else(|| name.to_owned(), |item| format!("{name}{item}"));
            fields.push(Field { name, offset: self.offset, size, value: value(taken), meaning: None });
        }
        self.rest = rest;
        self.last_offset = self.offset;
        self.offset += size;
        Ok(taken)
    }

    /// [`Reader::take`] for a field of fixed size.
    pub fn take_array<const N: usize>(
        &mut self,
        name: &'static str,
        value: impl FnOnce([u8; N]) -> Value,
    ) -> Result<[u8; N], DecodeError> {
        let array = *self.rest.first_chunk().ok_or_else(|| self.short(name, N))?;
        self.take(name, N, |_| value(array))?;
        Ok(array)
    }

    pub fn bytes(&mut self, name: &'static str, size: usize) -> Result<&'a [u8], DecodeError> {
        self.take(name, size, |bytes| Value::Bytes(bytes.to_vec()))
    }

    /// Reads a size of type `S`, then that many bytes. Nothing is listed for no bytes.
    pub fn sized_bytes<S: Wire + Into<u64>>(
        &mut self,
        size_name: &'static str,
        name: &'static str,
    ) -> Result<&'a [u8], DecodeError> {
        match self.read::<S>(size_name)?.into() {
            0 => Ok(&[]),
            size => self.bytes(name, size.try_into().unwrap_or(usize::MAX)),
        }
    }

    /// Reads all that is left as one field.
    pub fn rest(&mut self, name: &'static str) -> Result<&'a [u8], DecodeError> {
        self.bytes(name, self.rest.len())
    }

    /// Reads `count` items. Memory grows with the items that are really there, whatever `count` claims.
    pub fn list<T>(
        &mut self,
        count: usize,
        mut read_item: impl FnMut(&mut Self) -> Result<T, DecodeError>,
    ) -> Result<Vec<T>, DecodeError> {
        let outer = self.item;
        let mut items = Vec::new();
        for index in 0..count {
            self.item = Some(index);
            items.push(read_item(self)?);
        }
        self.item = outer;
        Ok(items)
    }

    /// Runs `read` on the next `size` bytes alone. What it leaves of them is listed as `unread`.
    pub fn within<T>(
        &mut self,
        name: &'static str,
        size: usize,
        read: impl FnOnce(&mut Self) -> Result<T, DecodeError>,
    ) -> Result<T, DecodeError> {
        let (inside, after) = self.rest.split_at_checked(size).ok_or_else(|| self.short(name, size))?;
        self.rest = inside;
        let value = read(self)?;
        if !self.is_empty() {
            self.rest("unread")?;
        }
        self.rest = after;
        Ok(value)
    }

    /// Says what the field just read means. Costs nothing unless fields are being listed.
    pub fn explain<T: Display>(&mut self, meaning: impl FnOnce() -> Option<T>) {
        if let Some(field) = self.listing.as_mut().and_then(|fields| fields.last_mut()) {
            field.meaning = meaning().map(|meaning| meaning.to_string());
        }
    }

    /// An error about the field just read.
    pub fn invalid(&self, field: &'static str, why: impl Into<String>) -> DecodeError {
        DecodeError { field, offset: self.last_offset, problem: Problem::Invalid(why.into()) }
    }

    /// Refuses trailing bytes. A decoder that tolerates them does not call this.
    pub fn finish(&self) -> Result<(), DecodeError> {
        match self.rest.len() {
            0 => Ok(()),
            left => Err(DecodeError { field: "end", offset: self.offset, problem: Problem::Trailing(left) }),
        }
    }

    fn short(&self, field: &'static str, needed: usize) -> DecodeError {
        DecodeError { field, offset: self.offset, problem: Problem::Short { needed, left: self.rest.len() } }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cut_field_is_named_with_its_place() {
        let mut reader = Reader::new(&[1, 2, 3]);
        reader.read::<u8>("first").unwrap();
        let error = reader.read::<u32>("handle").unwrap_err();
        assert_eq!(error.to_string(), "handle at byte 1: cut short: needs 4 bytes, 2 left");
    }

    #[test]
    fn listed_fields_are_numbered_and_keep_their_offsets() {
        let mut reader = Reader::listing(&[0x34, 0x12, 0xff, 0xfe, 9]);
        reader.read::<u16>("id").unwrap();
        reader.within("body", 3, |body| body.list(2, |item| item.read::<i8>("level"))).unwrap();
        let fields: Vec<_> = reader.into_fields().into_iter().map(|f| (f.name, f.offset, f.value)).collect();
        let expected = [
            ("id".to_owned(), 0, Value::Unsigned(0x1234)),
            ("level0".to_owned(), 2, Value::Signed(-1)),
            ("level1".to_owned(), 3, Value::Signed(-2)),
            ("unread".to_owned(), 4, Value::Bytes(vec![9])),
        ];
        assert_eq!(fields, expected);
    }
}
