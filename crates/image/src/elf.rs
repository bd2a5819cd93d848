//! Enough of ELF to tell which processor a program is for, and which files it needs in order to start.

use std::path::{Path, PathBuf};

use crate::tree::Tree;
use crate::{Error, Result};

const PT_LOAD: usize = 1;
const PT_DYNAMIC: usize = 2;
const PT_INTERP: usize = 3;
const DT_NEEDED: usize = 1;
const DT_STRTAB: usize = 5;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Machine {
    Arm = 40,
    Arm64 = 183,
}

impl Machine {
    /// As the kernel and U-Boot call it.
    pub(crate) fn name(self) -> &'static str {
        if self == Self::Arm { "arm" } else { "arm64" }
    }

    fn library_folders(self) -> impl Iterator<Item = PathBuf> {
        let triplets: &[_] = match self {
            Self::Arm => &["", "arm-linux-gnueabihf", "arm-linux-gnueabi"],
            Self::Arm64 => &["", "aarch64-linux-gnu"],
        };
        let roots = ["lib", "usr/lib", "lib64", "usr/lib64"].into_iter();
        roots.flat_map(move |root| triplets.iter().map(move |triplet| Path::new(root).join(triplet)))
    }
}

pub struct Program {
    machine: usize,
    /// The loader by its whole path, and libraries by name.
    needs: Vec<String>,
}

/// `None` unless it is a little-endian ELF file.
pub fn parse(file: &[u8]) -> Option<Program> {
    let number = |at: usize, size: usize| {
        let bytes = file.get(at..at.checked_add(size)?)?;
        usize::try_from(bytes.iter().rev().fold(0u64, |sum, byte| sum << 8 | u64::from(*byte))).ok()
    };
    let text =
        |at: usize| Some(std::ffi::CStr::from_bytes_until_nul(file.get(at..)?).ok()?.to_str().ok()?.into());
    let word = match file.get(..6)? {
        b"\x7fELF\x01\x01" => 4,
        b"\x7fELF\x02\x01" => 8,
        _ => return None,
    };
    let (table, entry_size, count) =
        (number(24 + word, word)?, number(30 + 3 * word, 2)?, number(32 + 3 * word, 2)?);
    // Each segment's kind, offset, address and size.
    let segments = (0..count).map(|index| {
        let at = table.checked_add(index * entry_size)?;
        let field = |position: usize| number(at.checked_add(position * word)?, word);
        Some((number(at, 4)?, field(1)?, field(2)?, field(4)?))
    });
    let segments = segments.collect::<Option<Vec<_>>>()?;
    let of_kind = |wanted| segments.iter().copied().filter(move |(kind, ..)| *kind == wanted);

    let mut needs: Vec<String> =
        of_kind(PT_INTERP).next().and_then(|(_, at, ..)| text(at)).into_iter().collect();
    if let Some((_, offset, _, size)) = of_kind(PT_DYNAMIC).next() {
        let entries = (offset..offset.checked_add(size)?).step_by(2 * word);
        let entries: Vec<_> =
            entries.map_while(|at| Some((number(at, word)?, number(at + word, word)?))).collect();
        let (_, strings) = entries.iter().find(|(tag, _)| *tag == DT_STRTAB)?;
        let strings = of_kind(PT_LOAD).find_map(|(_, offset, address, size)| {
            strings.checked_sub(address).filter(|within| *within < size)?.checked_add(offset)
        })?;
        for (_, name) in entries.iter().filter(|(tag, _)| *tag == DT_NEEDED) {
            needs.push(text(strings.checked_add(*name)?)?);
        }
    }
    Some(Program { machine: number(18, 2)?, needs })
}

/// The loader and libraries in `root` that the program at `path` needs, each by the path that is looked for.
pub(crate) fn libraries(root: &Tree, path: &str, machine: Machine) -> Result<Vec<PathBuf>> {
    let mut found = vec![PathBuf::from(path)];
    let mut next = 0;
    while let Some(file) = found.get(next).cloned() {
        next += 1;
        let refuse =
            |why: String| Error::Refused(format!("/{} in the root file system {why}", file.display()));
        let bytes = root.file(&file).ok_or_else(|| refuse("is missing".into()))?;
        let program = parse(bytes).filter(|program| program.machine == machine as usize);
        let program = program.ok_or_else(|| refuse(format!("is not a program for {}", machine.name())))?;
        for name in program.needs {
            let place = match name.strip_prefix('/') {
                Some(whole) => Some(PathBuf::from(whole)).filter(|it| root.file(it).is_some()),
                None => machine.library_folders().map(|it| it.join(&name)).find(|it| root.file(it).is_some()),
            };
            let place = place.ok_or_else(|| refuse(format!("needs {name:?}, which is not there")))?;
            if !found.contains(&place) {
                found.push(place);
            }
        }
    }
    Ok(found.split_off(1))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    #[test]
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    fn this_program_needs_a_loader_and_libc() {
        let needs = parse(&std::fs::read("/proc/self/exe").unwrap()).unwrap().needs;
        assert!(needs[0].starts_with("/lib") && needs.contains(&"libc.so.6".into()), "{needs:?}");
    }

    #[test]
    fn a_dynamic_segment_at_the_last_offset_is_refused() {
        // The table's offset, then its entry size and count, then its one entry.
        let header = [0x0102_464c_457f, 0, 0, 0, 64, 0, 56 << 48, 1];
        let segment = [PT_DYNAMIC as u64, u64::MAX - 1, 0, 0, 1];
        let file = Vec::from_iter(header.into_iter().chain(segment).flat_map(u64::to_le_bytes));
        assert!(parse(&file).is_none());
    }

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), ..Config::default() })]

        #[test]
        fn no_header_causes_a_panic(
            class in 1..3u8,
            rest in prop::collection::vec(prop_oneof![4 => Just(0u8), 2 => 0..64u8, 1 => Just(0xff)], 0..400),
        ) {
            parse(&[b"\x7fELF", &[class, 1][..], &rest].concat());
        }
    }
}
