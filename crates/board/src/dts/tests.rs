//! No source or blob, however damaged, may panic the readers or what looks at their trees.

use std::cell::RefCell;
use std::path::Path;

use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::{RngSeed, TestRunner};

use super::{blob, parser, scanner::Scanner};
use crate::diagnostic::Report;
use crate::source::{SourceFile, Sources};
use crate::wiring::{I2c, Wiring};

/// `/ { model = "m"; gpio { gpio-line-names = "", "A"; }; };`
fn small_blob() -> Vec<u8> {
    let words = |words: &[u32]| words.iter().flat_map(|word| word.to_be_bytes()).collect::<Vec<_>>();
    let structure = [
        &words(&[1, 0, 3, 2, 0])[..],
        b"m\0\0\0",
        &words(&[1]),
        b"gpio\0\0\0\0",
        &words(&[3, 3, 6]),
        b"\0A\0\0",
        &words(&[2, 2, 9]),
    ]
    .concat();
    let (strings, size) = (b"model\0gpio-line-names\0", structure.len() as u32);
    let header = words(&[blob::MAGIC, 56 + size + 22, 56, 56 + size, 40, 17, 16, 0, 22, size, 0, 0, 0, 0]);
    [&header, &structure, &strings[..]].concat()
}

fn read_blob(bytes: &[u8]) -> Option<Wiring> {
    blob::parse(bytes, &SourceFile::named("blob".to_owned())).ok().map(|tree| Wiring::new(&tree))
}

#[test]
fn a_blob_is_read_whole_or_not_at_all() {
    let bytes = small_blob();
    let wiring = read_blob(&bytes).unwrap();
    assert_eq!((wiring.model.as_deref(), wiring.gpio_controllers[0].names[0].line), (Some("m"), 1));
    assert!((0..bytes.len()).all(|length| read_blob(&bytes[..length]).is_none()));
}

const SOURCE: &str = r#"/dts-v1/; / { aliases { i2c0 = &bus; }; model = "a\x41\n", [00 11], /bits/ 8 <'a'>;
    bus: i2c { compatible = "i2c-gpio"; x@20 { reg = <(0x20 | 1 << 2 ? -1 : 3 % 2)>; gpio-line-names = "é"; }; };
    mux { i2c-parent = <&bus>; c: c { }; }; }; &{/i2c} { /delete-node/ y; }; /delete-node/ &c;"#;

fn damaged(mut bytes: Vec<u8>, edits: &[(Index, u8)]) -> Vec<u8> {
    edits.iter().for_each(|(at, byte)| *at.get_mut(&mut bytes) = *byte);
    bytes
}

fn runner() -> TestRunner {
    TestRunner::new(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        cases: 1000,
        ..ProptestConfig::default()
    })
}

#[test]
fn damaged_blobs_give_no_more_than_they_held() {
    let edits = prop::collection::vec(any::<(Index, u8)>(), 1..4);
    let result = runner().run(&edits, |edits| {
        prop_assert!(
            read_blob(&damaged(small_blob(), &edits)).is_none_or(|wiring| wiring.named_lines().count() <= 2)
        );
        Ok(())
    });
    result.unwrap();
}

#[test]
fn damaged_source_gives_a_tree_or_an_error() {
    let sources = RefCell::new(Sources::new(None).unwrap());
    let punctuation = prop::sample::select(b"{}<>()&;\"\\/#0 \n\xff".to_vec());
    let result = runner().run(&prop::collection::vec((any::<Index>(), punctuation), 1..4), |edits| {
        let (mut sources, mut report) = (sources.borrow_mut(), Report::default());
        let scanner = Scanner::new(damaged(SOURCE.into(), &edits), Path::new("none.dts"), &[], &mut sources);
        let parsed = parser::parse(scanner, &mut report);
        match report.take(parsed) {
            Some(tree) => {
                prop_assert!(I2c::new(&tree).parts.len() <= 1 && Wiring::new(&tree).macs.is_empty())
            }
            None => prop_assert!(report.render(false).starts_with("error")),
        }
        Ok(())
    });
    result.unwrap();
}
