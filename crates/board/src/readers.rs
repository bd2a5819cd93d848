//! The parsers on bytes alone, with no preprocessor and no board around them, as a fuzzer needs them.

use std::io;
use std::path::Path;

use tempfile::TempDir;

use crate::diagnostic::{Checked, Report};
use crate::knobs::Knobs;
use crate::layers::CLASS_FILE;
use crate::source::{SourceFile, Sources};
use crate::wiring::{I2c, Wiring};
use crate::{bitbake, dts};

/// Each reader gives the mistakes that it found, as a user would see them.
pub struct Readers {
    sources: Sources,
    layer: TempDir,
}

impl Readers {
    pub fn new() -> io::Result<Self> {
        let layer = tempfile::tempdir()?;
        layer.path().join(CLASS_FILE).parent().map(std::fs::create_dir).transpose()?;
        Ok(Self { sources: Sources::new(None)?, layer })
    }

    pub fn preprocessed_source(&mut self, text: &[u8]) -> String {
        let mut report = Report::default();
        let scanner = dts::Scanner::new(text.into(), Path::new("board.dts"), &[], &mut self.sources);
        inspect(dts::parse_source(scanner, &mut report), report)
    }

    pub fn blob(&self, bytes: &[u8]) -> String {
        inspect(dts::parse_blob(bytes, &SourceFile::named("board.dtb".into())), Report::default())
    }

    pub fn class_file(&mut self, text: &[u8]) -> io::Result<String> {
        let mut report = Report::default();
        std::fs::write(self.layer.path().join(CLASS_FILE), text)?;
        let layers = [self.layer.path().into(), self.sources.built_in().join("meta-common")];
        if let Some(store) = bitbake::read_layers("board", &layers, &mut self.sources, &mut report) {
            Knobs::new(&store, &mut report);
        }
        Ok(report.render(false))
    }
}

fn inspect(parsed: Checked<dts::Tree>, mut report: Report) -> String {
    if let Some(tree) = report.take(parsed) {
        I2c::new(&tree);
        Wiring::new(&tree);
    }
    report.render(false)
}
