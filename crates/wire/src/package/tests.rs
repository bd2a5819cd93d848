use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;
use crate::checksum::crc32;
use crate::pldm::firmware::DescriptorType;

const IMAGES: &[u8] = b"first image, second";

fn sample(revision: u8) -> Package {
    let record = Record {
        options: 1,
        version: VersionString::ascii("set"),
        components: vec![0, 1],
        descriptors: vec![Descriptor { kind: DescriptorType::PCI_VENDOR, data: vec![0x34, 0x12] }],
        package_data: vec![1, 2, 3],
        ..Record::default()
    };
    let component = |size| Component { size, version: VersionString::ascii("1"), ..Component::default() };
    let mut package = Package {
        revision,
        downstream: if revision >= 2 {
            vec![Record { minimum_stamp: 7, ..record.clone() }]
        } else {
            Vec::new()
        },
        devices: vec![record],
        components: vec![component(13), component(6)],
        payload_crc32: if revision >= 4 { crc32(IMAGES) } else { 0 },
        ..Package::default()
    };
    package.lay_out().unwrap();
    package
}

fn file(package: &Package) -> Vec<u8> {
    [package.encode_header().unwrap().as_slice(), IMAGES].concat()
}

fn layer(bytes: &[u8]) -> Option<Layer> {
    Package::read(bytes).err().map(|error| error.layer)
}

#[test]
fn each_kind_of_damage_is_laid_to_its_own_layer() {
    for revision in REVISIONS {
        let (package, good) = (sample(revision), file(&sample(revision)));
        assert_eq!(Package::read(good.as_slice()).as_ref(), Ok(&package));
        let flipped = |at: usize| {
            let mut bytes = good.clone();
            bytes[at] ^= 1;
            layer(&bytes)
        };
        assert_eq!([flipped(3), flipped(16)], [Some(Layer::IDENTIFIER); 2]);
        assert_eq!(flipped(40), Some(Layer::HEADER_CHECKSUM));
        assert_eq!(flipped(good.len() - 1), (revision == 4).then_some(Layer::PAYLOAD_CHECKSUM));
        assert_eq!([layer(&good[..50]), layer(&good[..good.len() - 1])], [Some(Layer::LENGTH); 2]);
        assert_eq!(layer(&[]), Some(Layer::IDENTIFIER));
    }
}

#[test]
fn a_header_that_contradicts_itself_is_refused_though_its_checksum_holds() {
    let spoilers: [fn(&mut Package); 3] = [
        |package| package.devices[0].components.push(5),
        |package| package.devices[0].descriptors.clear(),
        |package| package.components[0].offset = 10,
    ];
    for spoil in spoilers {
        let mut package = sample(1);
        spoil(&mut package);
        assert_eq!(layer(&file(&package)), Some(Layer::HEADER));
    }
}

#[test]
fn a_record_fits_a_device_that_has_all_its_descriptors() {
    let record = &sample(1).devices[0];
    let other = Descriptor { kind: DescriptorType::PCI_DEVICE, data: vec![0x34, 0x12] };
    assert!(record.matches(&[other.clone(), record.descriptors[0].clone()]) && !record.matches(&[other]));
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 2000, rng_seed: RngSeed::Fixed(5), failure_persistence: None, ..Default::default()
    })]

    #[test]
    fn a_changed_header_with_a_mended_checksum_is_refused_or_encodes_to_itself(
        revision in REVISIONS,
        changes in vec((19usize..200, prop_oneof![0u8..4, any::<u8>()]), 1..4),
    ) {
        let mut bytes = file(&sample(revision));
        let covered = bytes.len() - IMAGES.len() - if revision == 4 { 8 } else { 4 };
        changes.into_iter().for_each(|(at, value)| bytes[19 + at % (covered - 19)] = value);
        let crc = crc32(&bytes[..covered]);
        bytes[covered..covered + 4].copy_from_slice(&crc.to_le_bytes());
        if let Ok(package) = Package::read(bytes.as_slice()) {
            prop_assert_eq!(Package::read_header(file(&package).as_slice()).unwrap().0, package);
        }
    }
}
