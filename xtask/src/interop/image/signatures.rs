//! A signed release, under U-Boot's own verifier and OpenSSL.

use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use sideband_board::Soc;

use super::{Bench, Workshop};
use crate::parts::{Cache, debian};
use crate::tools;

/// `mkimage` puts a key in a DTB only while it signs something.
const SOMETHING: &str = r#"/dts-v1/; / { description = "x";
    images { kernel { description = "x"; data = "x"; type = "kernel"; arch = "arm"; os = "linux";
        compression = "none"; hash-1 { algo = "sha256"; }; }; };
    configurations { default = "conf"; conf { description = "x"; kernel = "kernel";
        signature-1 { algo = "sha256,rsa2048"; key-name-hint = "sideband"; sign-images = "kernel"; }; }; }; };"#;

pub(crate) fn check(bench: &Bench) -> Result<String> {
    tools::debian_packages(&["u-boot-tools", "openssl"])?;
    let verifier = fit_check_sign()?;
    let shop = Workshop::new(bench, "signatures", "arm-node", Soc::Ast2600)?;
    shop.run("openssl genrsa -out sideband.key 2048")?;
    shop.run("openssl genrsa -traditional -out other.key 4096")?;
    for options in ["signed --key sideband.key", "other --key other.key", "unsigned"] {
        tools::run(&mut shop.sideband("image", &format!("--parts parts --out {options}")))?;
    }
    for (name, nodes) in [("ours", "signed/u-boot-key.dtsi"), ("other", "other/u-boot-key.dtsi")] {
        shop.write("key.dts", format!("/dts-v1/;\n/include/ \"{nodes}\"\n"))?;
        shop.run(&format!("dtc -o {name}.dtb key.dts"))?;
    }
    shop.write("key.dts", "/dts-v1/; / { };")?;
    shop.write("something.its", SOMETHING)?;
    shop.run("dtc -o mkimage.dtb key.dts")?;
    shop.run("openssl req -batch -new -x509 -key sideband.key -out sideband.crt")?;
    shop.run("mkimage -f something.its -k . -K mkimage.dtb -r something.itb")?;

    let mut changed = shop.read("signed/image-kernel")?;
    let at = changed.windows(8).position(|it| it == b"stand-in").context("the FIT has no kernel")?;
    changed.splice(at..=at, *b"S");
    shop.write("changed/image-kernel", changed)?;
    shop.write("swapped/image-kernel", shop.read("signed/image-kernel")?)?;
    shop.run("fdtput -t s swapped/image-kernel /configurations/conf-ASRR fdt fdt-2")?;

    let cases = [
        ("signed", "ours", "conf-ASRR", true),
        ("signed", "ours", "conf-2OU2N-ARM", true),
        ("signed", "mkimage", "conf-2OU2N-ARM", true),
        ("other", "other", "conf-ASRR", true),
        ("other", "ours", "conf-ASRR", false),
        ("unsigned", "ours", "conf-ASRR", false),
        ("changed", "ours", "conf-ASRR", false),
        ("swapped", "ours", "conf-ASRR", false),
    ];
    for (fit, key, configuration, is_good) in cases {
        let mut verify = Command::new(&verifier);
        verify.args(["-f", &format!("{fit}/image-kernel"), "-k", &format!("{key}.dtb"), "-c", configuration]);
        let output = tools::capture(verify.current_dir(&shop.folder))?;
        ensure!(output.status.code() == Some((!is_good).into()), "{verify:?} gave {output:?}");
    }
    let signatures = update_tar(&shop)?;
    Ok(format!(
        "fit_check_sign accepts signed FITs, and refuses a changed kernel, a swapped DTB, another key and no \
         signature; OpenSSL verifies the update tar's {signatures} signatures"
    ))
}

/// Debian's `u-boot-tools` leaves it out.
fn fit_check_sign() -> Result<PathBuf> {
    let cache = Cache::open()?;
    let source = debian::u_boot_source(&cache)?;
    tools::debian_packages(&["libgnutls28-dev", "uuid-dev"])?;
    let built = cache.kept("u-boot-tools", "finished", |folder| {
        let mut make = Command::new("make");
        make.arg("-C").arg(source).arg(format!("O={}", folder.display()));
        make.arg(format!("-j{}", std::thread::available_parallelism()?));
        tools::run(make.args(["DTC=dtc", "NO_SDL=1", "tools-only_defconfig", "tools-only"])).map(drop)
    });
    Ok(built?.join("tools/fit_check_sign"))
}

fn update_tar(shop: &Workshop) -> Result<usize> {
    tools::run(&mut shop.sideband("release", "--parts parts --out release --key sideband.key"))?;
    tools::run(
        shop.command("sha256sum --check --strict SHA256SUMS").current_dir(shop.folder.join("release/1.0.0")),
    )?;
    shop.run("tar -xf release/1.0.0/arm-node1.0.0.static.mtd.tar")?;
    ensure!(
        shop.run("openssl pkey -in sideband.key -pubout")? == shop.run("cat publickey")?,
        "another public key"
    );
    // OpenBMC's updater joins the signatures in this order.
    let files = ["image-kernel", "image-rofs", "image-rwfs", "image-u-boot", "MANIFEST", "publickey"];
    let signatures = files.iter().map(|file| shop.read(format!("{file}.sig")));
    shop.write("image-full", signatures.collect::<Result<Vec<_>>>()?.concat())?;
    for file in files.iter().chain(&["image-full"]) {
        shop.run(&format!("openssl dgst -sha256 -verify publickey -signature {file}.sig {file}"))?;
    }
    Ok(files.len() + 1)
}
