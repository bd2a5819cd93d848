//! Checking the update tar of `sideband release`, which has OpenBMC's layout.

use std::collections::HashMap;
use std::fs::File;
use std::io;
use std::sync::Arc;

use ring::signature::{RSA_PKCS1_2048_8192_SHA256, UnparsedPublicKey};
use x509_parser::prelude::FromDer;
use x509_parser::x509::SubjectPublicKeyInfo;

use super::Image;

/// Their signatures, joined in this order, are what `image-full.sig` signs. So releases cannot be mixed.
const SIGNED: [&str; 6] =
    ["image-kernel", "image-rofs", "image-rwfs", "image-u-boot", "MANIFEST", "publickey"];
const MAX_MEMBERS: usize = 64;
/// Of a manifest or a signature.
const MAX_SMALL_BYTES: u64 = 4096;

pub(super) struct Release {
    members: HashMap<String, Image>,
    key: UnparsedPublicKey<Vec<u8>>,
}

pub(super) fn public_key(pem: &[u8]) -> Option<UnparsedPublicKey<Vec<u8>>> {
    let block = pem::parse(pem).ok()?;
    let (_, info) = SubjectPublicKeyInfo::from_der(block.contents()).ok()?;
    Some(UnparsedPublicKey::new(&RSA_PKCS1_2048_8192_SHA256, info.subject_public_key.data.to_vec()))
}

impl Release {
    /// The key in the tar itself is never trusted.
    pub(super) fn open(file: File, key: UnparsedPublicKey<Vec<u8>>) -> Result<Self, String> {
        // The reader's own message would quote the file's bytes.
        let members = members(Arc::new(file)).map_err(|_| "it is not a release's update tar")?;
        let release = Self { members, key };
        release.member("MANIFEST", MAX_SMALL_BYTES)?;
        if !release.members.contains_key("image-full.sig") {
            return Err("it is not signed: make the release with --key".into());
        }
        let signatures: Result<Vec<_>, _> = SIGNED.iter().map(|name| release.signature(name)).collect();
        release.verify("image-full", &signatures?.concat())?;
        Ok(release)
    }

    /// The version, if the release is for this machine.
    pub(super) fn version_for(&self, machine: &str) -> Result<String, String> {
        let manifest =
            String::from_utf8_lossy(&whole(&self.checked("MANIFEST", MAX_SMALL_BYTES)?)?).into_owned();
        let value = |name: &str| {
            let found = manifest.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix('='));
            found.map(str::trim).ok_or_else(|| format!("its MANIFEST has no {name}"))
        };
        match value("MachineName")? {
            name if name == machine => Ok(value("version")?.into()),
            name => Err(format!("it is for the machine {name:?}, and this is {machine:?}")),
        }
    }

    /// A member whose signature is good. Checking holds it in memory, so its size is checked first.
    pub(super) fn checked(&self, name: &str, room: u64) -> Result<Image, String> {
        let image = self.member(name, room)?;
        self.verify(name, &whole(image)?).map(|()| image.clone())
    }

    fn member(&self, name: &str, room: u64) -> Result<&Image, String> {
        match self.members.get(name) {
            Some(image) if image.size <= room => Ok(image),
            Some(image) => Err(format!("its {name} is {} bytes too large", image.size - room)),
            None => Err(format!("it has no {name}")),
        }
    }

    fn signature(&self, name: &str) -> Result<Vec<u8>, String> {
        whole(self.member(&format!("{name}.sig"), MAX_SMALL_BYTES)?)
    }

    fn verify(&self, name: &str, bytes: &[u8]) -> Result<(), String> {
        let checked = self.key.verify(bytes, &self.signature(name)?);
        checked.map_err(|_| format!("{name}.sig does not verify: it is damaged, or signed with another key"))
    }
}

fn whole(image: &Image) -> Result<Vec<u8>, String> {
    image.read(0, image.size).map_err(|error| format!("it is cut short: {error}"))
}

fn members(file: Arc<File>) -> io::Result<HashMap<String, Image>> {
    let mut archive = tar::Archive::new(&*file);
    // Raw, so that no extension header is read into memory.
    let entries = archive.entries_with_seek()?.raw(true).take(MAX_MEMBERS).map(|entry| {
        let entry = entry?;
        let name = String::from_utf8_lossy(&entry.path_bytes()).trim_start_matches("./").to_owned();
        Ok((name, Image { file: file.clone(), start: entry.raw_file_position(), size: entry.size() }))
    });
    entries.collect()
}
