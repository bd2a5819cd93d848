//! A disk that follows a trace of system calls, and knows what a power cut could leave of it.
//!
//! It promises only what POSIX does: data lasts once its file is synced, and a name once its folder is.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};

/// What `strace` must be given, for [`Disk::follow`] to read its lines.
pub(super) const STRACE: &str = "strace -f -z -y -xx -qq -I2 -s 2000000 --seccomp-bpf -e signal=none \
     -e trace=openat,write,writev,pwrite64,ftruncate,fsync,fdatasync,mkdir,/^rename,/^unlink";

/// Each file's bytes, by its path inside the folder.
pub(super) type Contents = BTreeMap<PathBuf, Vec<u8>>;

#[derive(Default)]
struct File {
    synced: Vec<u8>,
    written: Vec<u8>,
}

#[derive(Default)]
pub(super) struct Disk {
    root: PathBuf,
    files: Vec<File>,
    names: BTreeMap<PathBuf, usize>,
    synced_names: BTreeMap<PathBuf, usize>,
    unsynced_folders: BTreeSet<PathBuf>,
}

/// With `-xx`, every string and every descriptor's path is a run of `\xNN`.
fn strings(line: &str) -> Vec<Vec<u8>> {
    let runs = line.split(['"', '<', '>']).filter(|part| part.starts_with("\\x"));
    runs.filter_map(|run| hex::decode(run.replace("\\x", "")).ok()).collect()
}

impl Disk {
    /// `root` is an empty folder. Whatever lies outside it, or in its `sim`, is not followed.
    pub(super) fn new(root: &Path) -> Self {
        Self { root: root.into(), ..Self::default() }
    }

    fn inside(&self, path: &[u8]) -> Option<PathBuf> {
        let path = Path::new(str::from_utf8(path).ok()?).strip_prefix(&self.root).ok()?;
        (!path.starts_with("sim")).then(|| path.into())
    }

    fn file(&mut self, path: &Path) -> Result<&mut File> {
        let file = self.names.get(path).and_then(|number| self.files.get_mut(*number));
        file.with_context(|| format!("the trace never made {}", path.display()))
    }

    /// Says whether the line was a change to this disk.
    pub(super) fn follow(&mut self, line: &str) -> Result<bool> {
        let call =
            line.split('(').next().and_then(|start| start.split_whitespace().last()).unwrap_or_default();
        let strings = strings(line);
        let paths = Vec::from_iter(strings.iter().filter_map(|path| self.inside(path)));
        let Some(path) = paths.first() else { return Ok(false) };
        match call {
            "openat" if !line.contains("O_CREAT") && !line.contains("O_TRUNC") => return Ok(false),
            "openat" if !self.names.contains_key(path) => {
                self.names.insert(path.clone(), self.files.len());
                self.files.push(File::default());
            }
            "openat" if line.contains("O_TRUNC") => self.file(path)?.written.clear(),
            "openat" => return Ok(false),
            "write" if strings.first().and_then(|first| self.inside(first)).is_none() => return Ok(false),
            "write" => self.file(path)?.written.extend(strings.get(1).into_iter().flatten()),
            "fsync" | "fdatasync" if self.names.contains_key(path) => {
                let file = self.file(path)?;
                file.synced.clone_from(&file.written);
            }
            "fsync" => {
                let is_in_it = |name: &PathBuf| name.parent() == Some(path);
                self.unsynced_folders.retain(|folder| !is_in_it(folder));
                self.synced_names.retain(|name, _| !is_in_it(name));
                self.synced_names.extend(self.names.clone().into_iter().filter(|(name, _)| is_in_it(name)));
            }
            "mkdir" => drop(self.unsynced_folders.insert(path.clone())),
            "rename" | "renameat" | "renameat2" => {
                let moved = self.names.remove(path).zip(paths.get(1)).context("a rename of no file")?;
                self.names.insert(moved.1.clone(), moved.0);
            }
            "unlink" | "unlinkat" => drop(self.names.remove(path)),
            _ => bail!("the disk cannot follow {call} on {}", path.display()),
        }
        Ok(true)
    }

    /// Names have landed or not, and of unsynced data none, half or all has.
    pub(super) fn outcomes_of_a_cut(&self) -> BTreeSet<Contents> {
        let mut lasting = self.synced_names.clone();
        lasting.retain(|name, _| !self.unsynced_folders.iter().any(|folder| name.starts_with(folder)));
        let landed = |file: &File, halves: usize| match file.written.strip_prefix(file.synced.as_slice()) {
            Some(new) => {
                Vec::from_iter(file.written.iter().copied().take(file.synced.len() + new.len() * halves / 2))
            }
            None if halves == 0 => file.synced.clone(),
            None => Vec::from_iter(file.written.iter().copied().take(file.written.len() * halves / 2)),
        };
        let contents = |names: &BTreeMap<PathBuf, usize>, halves| {
            let files = names.iter().filter_map(|(name, number)| Some((name, self.files.get(*number)?)));
            files.map(|(name, file)| (name.clone(), landed(file, halves))).collect()
        };
        [&lasting, &self.names]
            .into_iter()
            .flat_map(|names| [0, 1, 2].map(|halves| contents(names, halves)))
            .collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// What `a` may hold after these calls, in which each word in quotes is made hex as strace would.
    fn after(calls: &[&str]) -> BTreeSet<Option<String>> {
        let mut disk = Disk::new(Path::new("/s"));
        for call in calls {
            let hex = |text: &str| text.bytes().map(|byte| format!("\\x{byte:02x}")).collect::<String>();
            let parts =
                call.split('"').enumerate().map(|(at, it)| if at % 2 == 1 { hex(it) } else { it.into() });
            assert!(disk.follow(&Vec::from_iter(parts).join("\"")).unwrap());
        }
        let held = |disk: &Contents| disk.get(Path::new("a")).map(|it| String::from_utf8_lossy(it).into());
        disk.outcomes_of_a_cut().iter().map(held).collect()
    }

    #[test]
    fn a_missing_sync_shows() {
        let [make, write, sync, rename, sync_folder] = [
            r#"1 openat("/s/b", O_CREAT)"#,
            r#"1 write("/s/b", "data")"#,
            r#"1 fsync("/s/b")"#,
            r#"1 rename("/s/b", "/s/a")"#,
            r#"1 fsync("/s")"#,
        ];
        let some = |text: &str| Some(text.to_owned());
        assert_eq!(after(&[make, write, rename, sync_folder]), [some(""), some("da"), some("data")].into());
        assert_eq!(after(&[make, write, sync, rename]), [None, some("data")].into());
        assert_eq!(after(&[make, write, sync, rename, sync_folder]), [some("data")].into());
    }
}
