//! A board from `board new`, in a folder of its own, to be edited and checked.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use serde_json::Value;
use tempfile::TempDir;

pub(crate) const KNOBS: &str = "classes/prjconfig.bbclass";
pub(crate) const DTS: &str = "demo.dts";
pub(crate) const TOML: &str = "platform.toml";

pub(crate) struct Rig {
    pub(crate) root: TempDir,
    /// Below `root`.
    board: &'static str,
}

pub(crate) fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}

impl Rig {
    pub(crate) fn new() -> Self {
        Self::at("meta-demo", "ast2600")
    }

    pub(crate) fn at(board: &'static str, soc: &str) -> Self {
        let rig = Self { root: TempDir::new().unwrap(), board };
        let output = rig.sideband(&["board", "new", board, "--soc", soc]).output().unwrap();
        assert!(output.status.success(), "{}", text(&output.stderr));
        rig
    }

    pub(crate) fn sideband(&self, args: &[&str]) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_sideband"));
        command.current_dir(self.root.path()).args(args);
        command
    }

    pub(crate) fn board(&self, args: &[&str]) -> Output {
        self.sideband(&["board"]).args(args).arg(self.board).output().unwrap()
    }

    pub(crate) fn path(&self, file: &str) -> PathBuf {
        self.root.path().join(self.board).join(file)
    }

    pub(crate) fn read(&self, file: &str) -> String {
        fs::read_to_string(self.path(file)).unwrap()
    }

    pub(crate) fn write(&self, file: &str, content: impl AsRef<[u8]>) -> &Self {
        fs::create_dir_all(Path::new(&self.path(file)).parent().unwrap()).unwrap();
        fs::write(self.path(file), content).unwrap();
        self
    }

    pub(crate) fn replace(&self, file: &str, old: &str, new: &str) -> &Self {
        assert!(self.read(file).contains(old), "{file} has no {old:?}");
        self.write(file, self.read(file).replacen(old, new, 1))
    }

    /// Knobs go first, where their `?=` wins. Anything else goes last.
    pub(crate) fn add(&self, file: &str, lines: &str) -> &Self {
        let old = self.read(file);
        self.write(file, if file == KNOBS { format!("{lines}\n{old}") } else { format!("{old}\n{lines}\n") })
    }

    fn json(&self, action: &str) -> Value {
        let output = self.board(&[action, "--json"]);
        serde_json::from_slice(&output.stdout).unwrap_or_else(|_| panic!("{}", text(&output.stderr)))
    }

    pub(crate) fn diagnostics(&self) -> Vec<Value> {
        self.json("check")["diagnostics"].as_array().unwrap().clone()
    }

    pub(crate) fn knobs(&self) -> Value {
        self.json("show")["knobs"].clone()
    }

    pub(crate) fn generated(&self, file: &str) -> String {
        let output = self.board(&["gen", "--out", "out"]);
        assert!(output.status.success(), "{}", text(&output.stderr));
        fs::read_to_string(self.root.path().join("out").join(file)).unwrap()
    }

    pub(crate) fn platform(&self) -> Value {
        let text = self.generated("platform.json");
        sideband_model::platform::Platform::from_json(&text).unwrap();
        serde_json::from_str(&text).unwrap()
    }

    #[track_caller]
    pub(crate) fn assert_clean(&self) {
        let output = self.board(&["check", "--strict"]);
        assert!(output.status.success(), "{}", text(&output.stderr));
    }

    /// The board has just one problem: an error that says this, on a line of `file` that holds `line`.
    #[track_caller]
    pub(crate) fn assert_error(&self, file: &str, line: &str, says: &str) {
        self.assert_only("error", file, line, says);
    }

    #[track_caller]
    pub(crate) fn assert_warning(&self, file: &str, line: &str, says: &str) {
        self.assert_only("warning", file, line, says);
    }

    #[track_caller]
    fn assert_only(&self, severity: &str, file: &str, line: &str, says: &str) {
        let output = self.board(&["check", "--json"]);
        let report: Value =
            serde_json::from_slice(&output.stdout).unwrap_or_else(|_| panic!("{}", text(&output.stderr)));
        let [found] = report["diagnostics"].as_array().unwrap().as_slice() else { panic!("{report:#}") };
        assert_eq!(output.status.code(), Some((severity == "error").into()), "{found:#}");
        assert!(found["severity"] == severity && found.to_string().contains(says), "{found:#}");
        assert!(found["file"].as_str().unwrap().ends_with(file), "{found:#}");
        let source = text(&fs::read(self.path(file)).unwrap());
        let shown = source.lines().nth(found["line"].as_u64().unwrap() as usize - 1).unwrap();
        assert!(shown.contains(line), "{shown:?} is blamed for {found:#}");
    }
}
