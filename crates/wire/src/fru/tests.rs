use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

fn sample() -> Fru {
    Fru {
        internal_use: Some(vec![7; 7]),
        chassis: Some(ChassisArea {
            kind: ChassisType::BLADE,
            part_number: "C-1".into(),
            ..Default::default()
        }),
        board: Some(BoardArea {
            date: Date::from_unix_seconds(1_750_000_020).unwrap(),
            manufacturer: Field::SixBit("ACME".into()),
            name: "Café".into(),
            serial_number: Field::BcdPlus("12-3".into()),
            custom: vec![Field::Binary(vec![0xc1])],
            ..Default::default()
        }),
        product: Some(ProductArea {
            language: Language(52),
            name: "加速器".into(),
            serial_number: "S01".into(),
            ..Default::default()
        }),
        records: vec![Record::from_values(RecordType::DC_LOAD, [("nominal_mv", -12_000)], &[]).unwrap()],
        files: vec![File {
            flags: File::CHECKSUM_PRESENT,
            data: b"123456789".to_vec(),
            ..Default::default()
        }],
    }
}

fn start_of(image: &[u8], header_byte: usize) -> usize {
    usize::from(image[header_byte]) * BLOCK
}

fn warnings(decoded: &Decoded) -> Vec<(Area, WarningKind)> {
    decoded.warnings.iter().map(|warning| (warning.area, warning.kind)).collect()
}

#[test]
fn every_part_is_read_back() {
    assert_eq!(decode(&sample().encode().unwrap()), Ok(Decoded { fru: sample(), warnings: vec![] }));
}

#[test]
fn encodings_match_their_definitions() {
    let cases: [(Field, bool, &[u8]); 5] = [
        // The standard's own example, in section 13.3.
        (Field::SixBit("IPMI".into()), false, &[0x83, 0x29, 0xdc, 0xa6]),
        (Field::BcdPlus("1-2.".into()), false, &[0x42, 0x1b, 0x2c]),
        ("é!".into(), false, &[0xc2, 0xe9, b'!']),
        ("中".into(), true, &[0xc2, 0x2d, 0x4e]),
        (Field::Binary(vec![0xc1]), false, &[0x01, 0xc1]),
    ];
    for (field, wide, bytes) in cases {
        assert_eq!(field.encode(wide).unwrap(), bytes);
        assert_eq!(Field::decode(bytes[0], &bytes[1..], wide), field);
    }
    assert_eq!(Field::from("A").encode(false).unwrap(), b"\xc2A ", "0xc1 would end the area");
    assert_eq!(Field::from(" 000000 \0junk").text(), "000000");
}

#[test]
fn the_file_table_has_the_published_layout() {
    let image = Fru { files: sample().files, ..Default::default() }.encode().unwrap();
    assert_eq!(hex::encode(&image[8..20]), "c082071a9db41a0018000000");
    assert_eq!(hex::encode(&image[24..32]), "b41a010100000000");
    assert_eq!(hex::encode(&image[48..72]), "00000000090000003000000004000000000000002639f4cb");
}

#[test]
fn dates_wrap_in_2027_and_zero_stays_unspecified() {
    let rollover = 1_827_087_360; // 2027-11-24T20:16Z
    let (before, after) = (Date::from_bytes([0xff; 3]), Date::from_bytes([1, 0, 0]));
    assert_eq!((before.unix_seconds(), before.is_inferred()), (Some(rollover - 60), false));
    assert_eq!((after.unix_seconds(), after.is_inferred()), (Some(rollover + 60), true));
    assert_eq!((Date::default().unix_seconds(), Date::default().is_inferred()), (None, false));
    assert_eq!(Date::from_unix_seconds(rollover + 60), Some(after));
    let year_2006 = 1_136_073_600;
    assert_eq!(Date::from_unix_seconds(year_2006).unwrap().unix_seconds(), Some(year_2006));
    for unwritable in [year_2006 - 1, rollover, year_2006 + (60 << 24), i64::MIN] {
        assert_eq!(Date::from_unix_seconds(unwritable), None);
    }
}

#[test]
fn a_wrong_area_checksum_loses_nothing() {
    let mut image = sample().encode().unwrap();
    let board_sum = start_of(&image, 4) - 1;
    image[board_sum] ^= 0x55;
    let decoded = decode(&image).unwrap();
    assert_eq!(warnings(&decoded), [(Area::Board, WarningKind::BadChecksum)]);
    assert_eq!((decoded.warnings[0].offset, decoded.fru), (board_sum, sample()));
}

#[test]
fn a_record_offset_that_points_at_the_chassis_costs_the_records_alone() {
    let mut image = sample().encode().unwrap();
    image[5] = image[2];
    image[7] = checksum(&image[..7]);
    let decoded = decode(&image).unwrap();
    assert_eq!(warnings(&decoded), [(Area::Records, WarningKind::Overlap)]);
    assert_eq!(decoded.fru, Fru { records: vec![], files: vec![], ..sample() });
}

#[test]
fn an_erased_area_costs_that_area_alone() {
    let mut image = sample().encode().unwrap();
    let board = start_of(&image, 3)..start_of(&image, 4);
    image[board].fill(0xff);
    assert_eq!(decode(&image).unwrap().fru, Fru { board: None, ..sample() });
}

#[test]
fn a_cut_keeps_the_fields_before_it() {
    let image = sample().encode().unwrap();
    let decoded = decode(&image[..start_of(&image, 3) + 12]).unwrap();
    assert!(decoded.is_damaged(Area::Board) && !decoded.is_damaged(Area::Chassis));
    let board = decoded.fru.board.unwrap();
    assert_eq!((board.manufacturer.text(), board.name.text()), ("ACME".into(), String::new()));
}

#[test]
fn a_wrong_language_code_does_not_turn_ascii_into_chinese() {
    let product = ProductArea { manufacturer: "Acme".into(), name: "GX1".into(), ..Default::default() };
    let mut image = Fru { product: Some(product), ..Default::default() }.encode().unwrap();
    image[10] = 1;
    image[87] = checksum(&image[8..87]);
    let decoded = decode(&image).unwrap();
    assert_eq!(warnings(&decoded), [(Area::Product, WarningKind::BadText)]);
    assert_eq!(decoded.fru.product.unwrap().manufacturer.text(), "Acme");
}

#[test]
fn a_fru_is_found_behind_a_vendors_marker() {
    let mut image = b"GIGABYTE".to_vec();
    image.resize(0x4000, 0xff);
    image.extend(sample().encode().unwrap());
    let decoded = decode(&image).unwrap();
    assert_eq!((warnings(&decoded), decoded.fru), (vec![(Area::Header, WarningKind::HeaderMoved)], sample()));
}

#[test]
fn what_is_no_fru_is_named() {
    assert_eq!(decode(&[1, 0]), Err(NotFru::CutShort { offset: 0, found: 2 }));
    assert_eq!(decode(&[0xff; 256]), Err(NotFru::Blank));
    assert_eq!(decode(b"[board]\nname"), Err(NotFru::Version(b'[')));
    assert_eq!(decode(b"A text file, as it happens"), Err(NotFru::Checksum));
}

#[test]
fn what_cannot_be_stored_is_refused_with_its_place() {
    let refusal = |name: Field| {
        let fru = Fru { board: Some(BoardArea { name, ..Default::default() }), ..Default::default() };
        fru.encode().unwrap_err().to_string()
    };
    assert_eq!(refusal("x".repeat(64).into()), "board.name: it takes 64 bytes, and a field holds 63");
    assert_eq!(refusal("€5".into()), "board.name: '€' cannot be written in Latin-1");
    let too_far = Fru { internal_use: Some(vec![0; 2040]), ..sample() };
    assert_eq!(too_far.encode().unwrap_err().place, "chassis");
    assert!(Record::from_values(RecordType::DC_LOAD, [("nominal_mv", 12_005)], &[]).is_err());
}

#[test]
fn each_size_of_the_format_is_written_to_its_limit_and_refused_beyond() {
    fn board(custom: Vec<Field>) -> Fru {
        Fru { board: Some(BoardArea { custom, ..Default::default() }), ..Default::default() }
    }
    fn records(count: usize, size: usize) -> Fru {
        Fru {
            records: vec![Record { kind: RecordType::OEM, data: vec![1; size] }; count],
            ..Default::default()
        }
    }
    fn files(count: usize, size: usize) -> Fru {
        Fru { files: vec![File { data: vec![1; size], ..Default::default() }; count], ..Default::default() }
    }
    type Build = fn(usize) -> Fru;
    let cases: [(Build, usize, &str); 6] = [
        (|size| board(vec![Field::Binary(vec![1; size])]), 63, "a field holds 63"),
        (|size| records(1, size), 255, "a record holds 255"),
        // An empty field takes one byte, and the rest of the area 13.
        (|size| board(vec![Field::Binary(Vec::new()); size - 13]), 2040, "an area holds 2040"),
        (|count| records(count, 3), 256, "the limit is 256"),
        (|count| files(count, 1), 255, "a table holds 255"),
        (|size| files(1, size - 72), 65_536, "the limit is 65536"),
    ];
    for (build, limit, refusal) in cases {
        assert_eq!(warnings(&decode(&build(limit).encode().unwrap()).unwrap()), [], "{refusal}");
        let error = build(limit + 1).encode().unwrap_err();
        assert!(error.why.ends_with(refusal), "{error}");
    }
}

#[test]
fn records_beyond_256_are_a_warning() {
    let record = Record { kind: RecordType::OEM, data: vec![1; 3] };
    let image = Fru { records: vec![record; 2], ..Default::default() }.encode().unwrap();
    let (header, first, last) = (&image[..8], &image[8..16], &image[16..]);
    for count in [257, 8000] {
        let decoded = decode(&[header, &first.repeat(count - 1), last].concat()).unwrap();
        assert_eq!(
            (decoded.fru.records.len(), warnings(&decoded)),
            (256, vec![(Area::Records, WarningKind::TooMany)])
        );
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn damage_never_panics_and_only_the_listed_spans_matter(
        changes in vec(any::<(prop::sample::Index, u8)>(), 0..6),
        length in 0..400usize,
    ) {
        let mut image = sample().encode().unwrap();
        for (at, byte) in changes {
            *at.get_mut(&mut image) = byte;
        }
        image.resize(length, 0);
        let mut sparse = vec![0xaa; length];
        for span in spans(&image) {
            sparse[span.clone()].copy_from_slice(&image[span]);
        }
        prop_assert_eq!(decode(&sparse), decode(&image));
    }

    #[test]
    fn packed_text_is_read_back(six in "[ -_]{0,84}", bcd in "[-0-9. ]{0,126}") {
        for field in [Field::SixBit(six), Field::BcdPlus(bcd)] {
            let bytes = field.encode(false).unwrap();
            prop_assert_eq!(Field::decode(bytes[0], &bytes[1..], false).text(), field.text());
        }
    }
}
