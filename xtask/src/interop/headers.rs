//! Generated files, judged by the programs that read them.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};

use super::Bench;
use crate::{linux, tools};

/// Generates a board's header, and builds and runs, as C and as C++, a program that uses each macro and then runs `body`.
pub(super) fn compile(
    bench: &Bench,
    board: &Path,
    kernel: Option<&Path>,
    body: &str,
) -> Result<Vec<Vec<u8>>> {
    let out = tools::scratch_dir("header")?;
    let mut generate = bench.sideband();
    generate.args(["board", "gen"]).arg(board).arg("--out").arg(&out);
    tools::run(generate.args(kernel.into_iter().flat_map(|kernel| [Path::new("--kernel"), kernel])))?;
    let header = fs::read_to_string(out.join("prjconfig.hpp"))?;
    let macros = header.lines().filter_map(|line| line.strip_prefix("#define CONFIG_")?.split(' ').next());
    let uses: String = macros.map(|name| format!("(void)sizeof(CONFIG_{name});\n")).collect();
    ensure!(!uses.is_empty(), "the header of {} defines nothing", board.display());
    fs::write(
        out.join("use.c"),
        format!(
            "#include <stdio.h>\n#include \"prjconfig.hpp\"\nint main(void) {{\n{uses}{body}\nreturn 0;\n}}\n"
        ),
    )?;
    // The strict standards turn trigraphs on.
    let outputs =
        [("gcc", "c", "-std=c99"), ("g++", "c++", "-std=c++11")].map(|(compiler, language, standard)| {
            let flags =
                ["-Wall", "-Wextra", "-Werror", "-pedantic", standard, "-x", language, "use.c", "-o", "use"];
            tools::run(Command::new(compiler).current_dir(&out).args(flags))?;
            Ok(tools::capture(&mut Command::new(out.join("use")))?.stdout)
        });
    outputs.into_iter().collect()
}

fn examples(bench: &Bench) -> Result<Vec<(String, String)>> {
    let listed = tools::run_json(bench.sideband().args(["board", "list", "--json"]))?;
    let text = |board: &serde_json::Value, key| Some(board.get(key)?.as_str()?.to_owned());
    let boards =
        listed.as_array().into_iter().flatten().map(|board| text(board, "name").zip(text(board, "soc")));
    boards.collect::<Option<Vec<_>>>().filter(|boards| !boards.is_empty()).context("no example is listed")
}

pub(super) fn compilers(bench: &Bench) -> Result<String> {
    const HOSTILE: &str = "a\"; int x; \"b\\\" ??/\" */ /* %s \t é1 \x1b[0m\\";
    tools::debian_packages(&["gcc", "g++"])?;
    let (kernel, examples) = (linux::tree()?, examples(bench)?);
    for (name, _) in &examples {
        compile(bench, Path::new(name), (name == "romed8hm3").then_some(&kernel), "")?;
    }
    let board = tools::scratch_dir("header-text")?;
    tools::run(bench.sideband().args(["board", "new", "--soc", "ast2600"]).arg(&board))?;
    let knobs = format!("MODEL_NAME = '{HOSTILE}'\nBIG = \"18446744073709551615\"\nVER_MINOR = \"09\"\n");
    fs::write(board.join("classes/prjconfig.bbclass"), knobs)?;
    for printed in compile(
        bench,
        &board,
        None,
        "printf(\"%s %llu %d\", CONFIG_MODEL_NAME, CONFIG_BIG, CONFIG_VER_MINOR);",
    )? {
        let printed = String::from_utf8(printed)?;
        ensure!(printed == format!("{HOSTILE} 18446744073709551615 9"), "the knobs came back as {printed:?}");
    }
    Ok(format!("{} examples compile under gcc and g++; hostile text comes back unchanged", examples.len()))
}

pub(super) fn schema(bench: &Bench) -> Result<String> {
    let validator =
        tools::python_packages("check-jsonschema", &["check-jsonschema==0.33.0"])?.join("check-jsonschema");
    let boards = tools::workspace_root().join("boards");
    let schema = boards.join("platform.schema.json");
    let validate =
        |file: &Path| tools::capture(Command::new(&validator).arg("--schemafile").args([&schema, file]));
    let examples = examples(bench)?;
    for (name, soc) in &examples {
        let verdict = validate(&boards.join(format!("meta-{soc}/meta-{name}/platform.toml")))?;
        ensure!(verdict.status.success(), "{name}: {}", String::from_utf8_lossy(&verdict.stdout));
    }
    let wrong = tools::scratch_dir("schema")?.join("platform.toml");
    fs::write(&wrong, "[[skus]]\nslots.A = { adress = 1 }\n")?;
    let verdict = validate(&wrong)?;
    ensure!(
        String::from_utf8_lossy(&verdict.stdout).contains("'adress' was unexpected"),
        "the schema lets an unknown key through"
    );
    Ok(format!("check-jsonschema accepts {} examples, and refuses an unknown key", examples.len()))
}
