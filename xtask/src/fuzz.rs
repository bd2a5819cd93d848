//! `cargo xtask fuzz`: seeds each target of `fuzz/`, and gives it a fixed amount of CPU time under a memory cap.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;
use sideband_wire::Wire;
use sideband_wire::mctp::Packet;
use sideband_wire::mctp::pcap::{self, Captured};

use crate::process::CpuTimer;
use crate::tools;

const MEMORY_MIB: u32 = 512;
const MAX_INPUT_BYTES: usize = 8192;
/// libFuzzer's exit status when it is told to stop.
const INTERRUPTED: i32 = 72;
const TRIPLE: &str = "x86_64-unknown-linux-gnu";

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The folder of third-party test data, which gives the seeds
    #[arg(long, value_name = "DIR")]
    corpus: PathBuf,
    /// Run only these targets
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    only: Vec<String>,
    /// CPU time for each target
    #[arg(long, default_value_t = 10)]
    minutes: u64,
}

pub(crate) fn run(args: &Args) -> Result<()> {
    let root = tools::workspace_root();
    let names = files(&root.join("fuzz/targets"), "rs")?;
    let mut names: Vec<_> = names.iter().filter_map(|path| path.file_stem()?.to_str()).collect();
    if let Some(unknown) = args.only.iter().find(|name| !names.contains(&name.as_str())) {
        bail!("there is no target {unknown}. There are: {}", names.join(", "));
    }
    names.retain(|name| args.only.is_empty() || args.only.iter().any(|wanted| wanted == name));
    let built = tools::cache_dir("fuzz-build")?;
    // Sanitizers need a nightly compiler, and the decoders have no unsafe code.
    let mut build = tools::cargo();
    build.args(
        "fuzz build --sanitizer none --debug-assertions --features libfuzzer --codegen-units 16".split(' '),
    );
    if let [only] = names[..] {
        build.arg(only);
    }
    let status = build.args(["--target", TRIPLE, "--target-dir"]).arg(&built).status()?;
    ensure!(status.success(), "the build failed. It needs `cargo install cargo-fuzz`, and a C++ compiler");
    let programs = built.join(TRIPLE).join("release");
    let passed = std::thread::scope(|scope| {
        let passes = |name: &str| {
            let found = fuzz(&programs.join(name), name, args);
            found.as_ref().inspect(|found| println!("ok      {name}: {found}")).ok();
            found.inspect_err(|error| println!("FAILED  {name}: {error:#}")).is_ok()
        };
        let threads: Vec<_> = names.iter().map(|name| scope.spawn(move || passes(name))).collect();
        threads.into_iter().filter_map(|thread| thread.join().ok()).filter(|passed| *passed).count()
    });
    ensure!(passed == names.len(), "{} targets failed", names.len() - passed);
    Ok(())
}

fn fuzz(program: &Path, name: &str, args: &Args) -> Result<String> {
    // What one run finds, the next starts from.
    let (inputs, scratch) =
        (tools::cache_dir(&format!("fuzz/{name}"))?, tools::scratch_dir(&format!("fuzz-{name}"))?);
    for (number, seed) in seeds(name, &args.corpus)?.iter().enumerate() {
        fs::write(inputs.join(format!("seed-{number}")), seed)?;
    }
    let log = scratch.join("log");
    let mut fuzzer = Command::new(program);
    fuzzer.current_dir(&scratch).arg(&inputs).stderr(fs::File::create(&log)?);
    fuzzer.args([format!("-rss_limit_mb={MEMORY_MIB}"), format!("-max_len={MAX_INPUT_BYTES}")]);
    let mut fuzzer = fuzzer.args(["-print_final_stats=1", "-timeout=300"]).spawn()?;
    let timer = CpuTimer::start(fuzzer.id())?;
    while timer.seconds()? < args.minutes as f64 * 60.0 {
        ensure!(fuzzer.try_wait()?.is_none(), "it found something: see {}", log.display());
        std::thread::sleep(Duration::from_secs(1));
    }
    kill_process(Pid::from_child(&fuzzer), Signal::INT)?;
    ensure!(fuzzer.wait()?.code() == Some(INTERRUPTED), "it found something: see {}", log.display());
    let log = String::from_utf8_lossy(&fs::read(&log)?).into_owned();
    let last = |key: &str| {
        let value = log.rsplit_once(key).and_then(|(_, after)| after.split_whitespace().next());
        value.with_context(|| format!("its log has no {key}"))
    };
    let (runs, edges, memory) = (last("number_of_executed_units:")?, last(" cov:")?, last("peak_rss_mb:")?);
    Ok(format!("{runs} inputs in {} min of CPU, {edges} edges, {memory} MiB at most", args.minutes))
}

/// In `folder` and below.
fn files(folder: &Path, extension: &str) -> Result<Vec<PathBuf>> {
    let found = tools::run(Command::new("find").arg(folder).args(["-name", &format!("*.{extension}")]))?;
    Ok(found.lines().map(PathBuf::from).collect())
}

fn contents(folder: &Path, extension: &str) -> Result<Vec<Vec<u8>>> {
    files(folder, extension)?.iter().map(|path| Ok(fs::read(path)?)).collect()
}

/// For each JSON file, the bytes of each `hex` in it.
fn recordings(folder: &Path) -> Result<Vec<Vec<Vec<u8>>>> {
    fn messages(value: &Value) -> Vec<Vec<u8>> {
        match value {
            Value::Array(items) => items.iter().flat_map(messages).collect(),
            Value::Object(members) => match members.get("hex").and_then(Value::as_str) {
                Some(text) => hex::decode(text).into_iter().collect(),
                None => members.values().flat_map(messages).collect(),
            },
            _ => Vec::new(),
        }
    }
    files(folder, "json")?.iter().map(|path| Ok(messages(&tools::read_json(path)?))).collect()
}

/// As a target that takes several messages reads them.
fn with_lengths(messages: &[Vec<u8>]) -> Vec<u8> {
    messages.iter().flat_map(|bytes| [&(bytes.len() as u16).to_le_bytes(), &bytes[..]].concat()).collect()
}

fn seeds(name: &str, corpus: &Path) -> Result<Vec<Vec<u8>>> {
    let (root, texts) =
        (tools::workspace_root(), |texts: &[&str]| texts.iter().map(|it| (*it).into()).collect());
    let language = root.join("crates/cli/tests/dts/language.dts");
    Ok(match name {
        "fru" => contents(&corpus.join("fru"), "bin")?,
        "package" => contents(&corpus.join("fwpkg"), "pldm")?,
        "mctp" | "pldm" => recordings(&corpus.join(name))?.concat(),
        "spdm" => recordings(&corpus.join(name))?.iter().map(|messages| with_lengths(messages)).collect(),
        "vdm" => {
            vec![hex::decode("10de038903000000000400802d0000")?, hex::decode("0000a67f838a030000010000002a")?]
        }
        "knobs" => contents(&root.join("boards"), "bbclass")?,
        "dts" => vec![fs::read(language)?, WIRED_TREE.into()],
        "dtb" => {
            tools::debian_packages(&["device-tree-compiler"])?;
            let source = tools::scratch_dir("fuzz-seeds")?.join("wired.dts");
            fs::write(&source, WIRED_TREE)?;
            vec![tools::capture(Command::new("dtc").args(["-O", "dtb"]).arg(source))?.stdout]
        }
        "query" => texts(&[
            "0$expand=.($levels=2)&$filter=(Reading gt 4.5 and not Status/Health eq 'OK') or Name ne null",
            "1$expand=*&$select=Members/Name,Status/Health&$skip=1&$top=2",
            "2$expand=~",
            "3only",
        ]),
        "multipart" => texts(&[FORM]),
        "formats" => format_seeds()?,
        _ => Vec::new(),
    })
}

fn format_seeds() -> Result<Vec<Vec<u8>>> {
    let library = tools::scratch_dir("fuzz-formats-seeds")?.join("empty.so");
    let link = "-shared -s -Wl,--no-as-needed,-z,noseparate-code -x c /dev/null -o";
    tools::run(Command::new("cc").args(link.split(' ')).arg(&library))?;
    let packet = Packet::decode(&[1, 0, 8, 0xc8, 0, 0x80, 2])?;
    let record = Captured { time: Duration::ZERO, sent: true, address: Some(0x30), packet }.record();
    Ok(vec![
        fs::read(library)?,
        [pcap::file_header(), record].concat(),
        "\u{feff}: alive\r\nid: 7\ndata: a\rdata:b\n\n".into(),
        "bank=a\0trial=a\0bootdelay=2\0\0\0\0".into(),
    ])
}

const WIRED_TREE: &str = include_str!("../../fuzz/seeds/wired.dts");
const FORM: &str = "--B\r\nContent-Disposition: form-data; name=\"UpdateParameters\"\r\nContent-Type: application/json\r\n\r\n\
    {\"Targets\":[\"/redfish/v1/Chassis/OAM_0\"],\"ForceUpdate\":true,\"@Redfish.OperationApplyTime\":\"OnReset\"}\r\n\
    --B\r\nContent-Disposition: form-data; name=\"UpdateFile\"; filename=\"a\"\r\n\r\nimage\r\n--B--\r\n";
