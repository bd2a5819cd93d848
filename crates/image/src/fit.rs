//! U-Boot's Flat Image Tree: one kernel and initramfs, and a configuration for each SKU.

use sideband_board::Board;
use sideband_model::platform::Sku;

use crate::device_trees::DeviceTree;
use crate::fdt::Node;
use crate::key::{KEY_NAME, SigningKey};
use crate::soc::boot_facts;
use crate::{Result, sha256};

const GZIP_MAGIC: &[u8] = b"\x1f\x8b";

pub(crate) fn configuration_name(sku: &Sku) -> String {
    sku.chassis_id.as_ref().map_or_else(|| "conf".into(), |id| format!("conf-{id}"))
}

pub(crate) struct Fit<'a> {
    pub(crate) board: &'a Board,
    pub(crate) kernel: &'a [u8],
    pub(crate) initramfs: &'a [u8],
    pub(crate) device_trees: &'a [DeviceTree],
    pub(crate) time: u32,
}

impl<'a> Fit<'a> {
    pub(crate) fn write(&self, key: Option<&SigningKey>) -> Result<Vec<u8>> {
        let Some(key) = key else { return Ok(self.root(|_| Ok(None))?.blob()) };
        // A signature's own values are not hashed, but the names of its properties are.
        let draft = self.root(|sku| Ok(Some(self.signature(sku, key, Vec::new(), 0))))?;
        let signed = self.root(|sku| {
            let (structure, strings) = draft.blocks(Some(&self.signed_nodes(sku)));
            let value = key.sign(&[structure.as_slice(), &strings].concat())?;
            Ok(Some(self.signature(sku, key, value, strings.len())))
        });
        Ok(signed?.blob())
    }

    fn root(&self, signature: impl Fn(&Sku) -> Result<Option<Node<'a>>>) -> Result<Node<'a>> {
        let (platform, facts) = (self.board.platform(), boot_facts(self.board.soc()));
        let address = facts.kernel_address;
        let cells = [(address >> 32) as u32, address as u32];
        let address = cells.strip_prefix(&[0]).unwrap_or(&cells);
        let image = |name: &str, kind: &str, data: &'a [u8]| {
            let hash =
                Node::new("hash-1").text("algo", "sha256").bytes("value", sha256(data).as_ref().to_vec());
            (Node::new(name).text("description", name).bytes("data", data).text("type", kind))
                .text("arch", facts.machine.name())
                .text("compression", if data.starts_with(GZIP_MAGIC) { "gzip" } else { "none" })
                .with([hash])
        };
        let kernel = image("kernel", "kernel", self.kernel).text("os", "linux");
        let images = Node::new("images")
            .with([kernel.cells("load", address).cells("entry", address)])
            .with([image("ramdisk", "ramdisk", self.initramfs).text("os", "linux")])
            .with(self.device_trees.iter().map(|it| image(&self.fdt_name(&it.source), "flat_dt", &it.blob)));
        let configurations = platform.skus().map(|sku| {
            let node = Node::new(&configuration_name(sku)).text("description", self.board.dts_of(sku));
            let node = node.text("kernel", "kernel").text("ramdisk", "ramdisk");
            Ok(node.text("fdt", &self.fdt_name(self.board.dts_of(sku))).with(signature(sku)?))
        });
        let configurations = Node::new("configurations")
            .text("default", &configuration_name(&platform.default_sku))
            .with(configurations.collect::<Result<Vec<_>>>()?);
        Ok(Node::new("")
            .cells("timestamp", &[self.time])
            .text("description", &format!("{} {}", platform.hardware.machine, platform.firmware_version))
            .cells("#address-cells", &[address.len() as u32])
            .with([images, configurations]))
    }

    /// By number, since a file's name need not be fit for a node.
    fn fdt_name(&self, source: &str) -> String {
        format!("fdt-{}", 1 + self.device_trees.iter().take_while(|it| it.source != source).count())
    }

    fn signed_nodes(&self, sku: &Sku) -> Vec<String> {
        let images = ["kernel".into(), "ramdisk".into(), self.fdt_name(self.board.dts_of(sku))];
        let images =
            images.into_iter().flat_map(|it| [format!("/images/{it}"), format!("/images/{it}/hash-1")]);
        ["/".into(), format!("/configurations/{}", configuration_name(sku))]
            .into_iter()
            .chain(images)
            .collect()
    }

    fn signature(&self, sku: &Sku, key: &SigningKey, value: Vec<u8>, strings_size: usize) -> Node<'a> {
        Node::new("signature-1")
            .text("algo", &key.algorithm())
            .text("key-name-hint", KEY_NAME)
            .text("sign-images", "kernel\0ramdisk\0fdt")
            .text("hashed-nodes", &self.signed_nodes(sku).join("\0"))
            .cells("hashed-strings", &[0, strings_size as u32])
            .cells("timestamp", &[self.time])
            .bytes("value", value)
    }
}
