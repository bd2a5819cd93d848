//! Writes the root file system into a folder where a developer edits it, and loses none of those edits.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::tree::{Content, Tree};
use crate::{Error, Result, cannot, sha256, write_file};

const RECORD_VERSION: u32 = 1;

/// The SHA-256 of each file and link, as it was last written.
#[derive(Default, Serialize, Deserialize)]
struct Record {
    version: u32,
    files: BTreeMap<String, String>,
}

fn digest_of(path: &Path) -> Option<String> {
    let link = path.read_link().map(|target| target.into_os_string().into_encoded_bytes());
    Some(hex::encode(sha256(&link.or_else(|_| fs::read(path)).ok()?)))
}

/// Writes only what the build has changed since the last time. Returns a warning for each edit that it met.
pub(super) fn unpack(tree: &Tree, root: &Path, record_path: &Path) -> Result<Vec<String>> {
    let earlier = fs::read(record_path).ok().and_then(|bytes| serde_json::from_slice::<Record>(&bytes).ok());
    let mut earlier = earlier.unwrap_or_default();
    if earlier.version > RECORD_VERSION {
        return Err(Error::CannotRun(format!("{} was written by a newer release", record_path.display())));
    }
    fs::create_dir_all(root).map_err(cannot("create", root))?;
    let (mut record, mut warnings) = (Record { version: RECORD_VERSION, ..Record::default() }, Vec::new());
    for (path, entry) in tree.entries() {
        let (place, name) = (root.join(path), path.to_string_lossy().into_owned());
        let (built, present) = (hex::encode(sha256(entry.data())), digest_of(&place));
        let written = earlier.files.remove(&name);
        let is_folder = place.symlink_metadata().map(|facts| facts.is_dir()).ok();
        if !matches!(entry.content, Content::Folder) {
            record.files.insert(name, built.clone());
            if present.as_ref() == Some(&built) {
                continue;
            } else if is_folder.is_some() && written == Some(built) {
                warnings
                    .push(format!("{} keeps your edits; remove it to get the built file", place.display()));
                continue;
            }
        } else if is_folder == Some(true) {
            continue;
        }
        if present.is_some() && present == written {
            fs::remove_file(&place).map_err(cannot("replace", &place))?;
        } else if is_folder.is_some() {
            warnings.push(format!(
                "the build has changed, so your edits moved to {}",
                set_aside(&place)?.display()
            ));
        }
        let mode = u32::from(entry.permissions);
        match &entry.content {
            // Set-ID bits would be this workstation's user's.
            Content::File(bytes) => write_file(&place, bytes, mode & 0o777 | 0o600)?,
            Content::Link(target) => symlink(target, &place).map_err(cannot("create", &place))?,
            Content::Folder => fs::create_dir(&place)
                .and_then(|()| fs::set_permissions(&place, PermissionsExt::from_mode(mode | 0o700)))
                .map_err(cannot("create", &place))?,
        }
    }
    remove_unedited(root, earlier.files)?;
    write_file(
        record_path,
        &serde_json::to_vec_pretty(&record).map_err(cannot("write", record_path))?,
        0o644,
    )?;
    Ok(warnings)
}

/// Files that the build no longer has.
fn remove_unedited(root: &Path, files: BTreeMap<String, String>) -> Result<()> {
    let root = root.canonicalize().map_err(cannot("read", root))?;
    for (name, written) in files {
        let place = root.join(name);
        let is_inside =
            place.parent().and_then(|it| it.canonicalize().ok()).is_some_and(|it| it.starts_with(&root));
        if is_inside && digest_of(&place) == Some(written) {
            fs::remove_file(&place).map_err(cannot("remove", &place))?;
        }
    }
    Ok(())
}

fn set_aside(place: &Path) -> Result<PathBuf> {
    let mut aside = place.with_added_extension("edited");
    while aside.symlink_metadata().is_ok() {
        aside.add_extension("edited");
    }
    fs::rename(place, &aside).map_err(cannot("move", place))?;
    Ok(aside)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rebuild_loses_no_edit() {
        let scratch = tempfile::tempdir().unwrap();
        let (root, record) = (scratch.path().join("root"), scratch.path().join("record"));
        let build = |files: &[(&str, &str)]| {
            let mut tree = Tree::default();
            files.iter().for_each(|(path, text)| tree.add_file(path, 0o644, *text));
            unpack(&tree, &root, &record).unwrap().len()
        };
        assert_eq!(build(&[("etc/kept", "1"), ("etc/both", "1"), ("etc/built", "1"), ("etc/gone", "1")]), 0);
        fs::write(root.join("etc/kept"), "mine").unwrap();
        fs::write(root.join("etc/both"), "mine").unwrap();
        assert_eq!(build(&[("etc/kept", "1"), ("etc/both", "2"), ("etc/built", "2")]), 2);
        let texts = ["kept", "both", "both.edited", "built", "gone"]
            .map(|name| fs::read_to_string(root.join("etc").join(name)).unwrap_or_default());
        assert_eq!(texts, ["mine", "2", "mine", "2", ""]);
    }
}
