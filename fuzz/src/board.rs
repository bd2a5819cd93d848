//! A board's files.

use std::cell::RefCell;

use sideband_board::Readers;

thread_local! {
    static READERS: RefCell<Readers> = RefCell::new(Readers::new().unwrap());
}

pub fn dts(input: &[u8]) {
    READERS.with_borrow_mut(|readers| readers.preprocessed_source(input));
}

pub fn dtb(input: &[u8]) {
    READERS.with_borrow_mut(|readers| readers.blob(input));
}

pub fn knobs(input: &[u8]) {
    READERS.with_borrow_mut(|readers| readers.class_file(input)).unwrap();
}
