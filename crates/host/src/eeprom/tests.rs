use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::symlink;

use sideband_model::platform::{I2cDevice, MuxChannel};
use sideband_wire::fru::{BoardArea, Fru, ProductArea};
use tokio::time::{Instant, sleep};

use super::*;

/// Parts by their whole path. Address `HUNG` never lets go of the bus, and `SLOW` takes a second for a transfer.
#[derive(Default)]
struct Bench {
    parts: BTreeMap<I2cDevice, Vec<u8>>,
    writes: Mutex<Vec<Vec<u8>>>,
}

const HUNG: u8 = 0x57;
const SLOW: u8 = 0x56;

impl I2c for Bench {
    fn write_read<'a>(
        &'a self,
        device: &'a I2cDevice,
        write: &'a [u8],
        read: &'a mut [u8],
    ) -> BoxFuture<'a, io::Result<()>> {
        Box::pin(async move {
            let time = match device.address {
                HUNG => Duration::MAX,
                SLOW => Duration::from_secs(1),
                _ => Duration::from_millis(1),
            };
            sleep(time).await;
            let memory = self.parts.get(device).ok_or(io::Error::other("no acknowledge"))?;
            let offset = write.iter().fold(0, |offset, byte| offset << 8 | usize::from(*byte));
            read.copy_from_slice(&memory[offset..][..read.len()]);
            self.writes.lock().unwrap().push(write.to_vec());
            Ok(())
        })
    }
}

fn fru() -> Fru {
    let board = BoardArea { manufacturer: "Acme".into(), serial_number: "B1".into(), ..Default::default() };
    let product = ProductArea { name: "GX100  ".into(), serial_number: "P1".into(), ..Default::default() };
    Fru { board: Some(board), product: Some(product), ..Default::default() }
}

fn memory(fru: &Fru, size: usize) -> Vec<u8> {
    let mut image = fru.encode().unwrap();
    image.resize(size, 0xff);
    image
}

fn at(muxes: &[(u8, u8)], address: u8) -> I2cDevice {
    let muxes = muxes.iter().map(|&(address, channel)| MuxChannel { address, channel }).collect();
    I2cDevice { bus: 3, muxes, address }
}

fn eeprom(device: I2cDevice) -> FruSource {
    FruSource::Eeprom { device, address_width: AddressWidth::TwoBytes, size: 4096 }
}

fn bench(parts: impl Into<BTreeMap<I2cDevice, Vec<u8>>>) -> (Arc<Bench>, Eeproms) {
    let bench = Arc::new(Bench { parts: parts.into(), ..Default::default() });
    (bench.clone(), Eeproms::new(bench))
}

#[tokio::test(start_paused = true)]
async fn readers_take_turns_use_the_declared_width_and_fetch_only_what_is_needed() {
    let (bench, eeproms) = bench([(at(&[], 0x50), memory(&fru(), 4096))]);
    let source = eeprom(at(&[], 0x50));
    let (first, second) = tokio::join!(eeproms.read(&source), eeproms.read(&source));
    assert_eq!((first.unwrap().fru, second.unwrap().fru), (fru(), fru()));
    let one_read = [[0, 0], [0, 32], [0, 64], [0, 96]];
    assert_eq!(*bench.writes.lock().unwrap(), [one_read, one_read].concat());
}

#[tokio::test(start_paused = true)]
async fn a_part_with_one_address_byte_continues_at_the_next_address() {
    let long = Fru { internal_use: Some(vec![9; 239]), ..fru() };
    let image = memory(&long, 512);
    let (bench, eeproms) =
        bench([(at(&[], 0x50), image[..256].to_vec()), (at(&[], 0x51), image[256..].to_vec())]);
    let source = FruSource::Eeprom { device: at(&[], 0x50), address_width: AddressWidth::OneByte, size: 512 };
    assert_eq!(eeproms.read(&source).await.unwrap().fru, long);
    assert!(bench.writes.lock().unwrap().iter().all(|write| write.len() == 1));
}

#[tokio::test(start_paused = true)]
async fn a_failure_on_the_root_bus_does_not_hide_the_same_address_behind_a_mux() {
    let (_, eeproms) = bench([(at(&[(0x70, 2)], 0x50), memory(&fru(), 4096))]);
    assert!(eeproms.read(&eeprom(at(&[], 0x50))).await.is_err());
    let error = eeproms.read(&eeprom(at(&[(0x70, 1)], 0x50))).await.unwrap_err();
    assert_eq!(error.to_string(), "cannot read the FRU at i2c3/0x70.1/0x50: no acknowledge");
    assert_eq!(eeproms.read(&eeprom(at(&[(0x70, 2)], 0x50))).await.unwrap().fru, fru());
}

#[tokio::test(start_paused = true)]
async fn a_hung_part_times_out_and_delays_no_other() {
    let (_, eeproms) = bench([(at(&[], 0x50), vec![0xff; 4096])]);
    let start = Instant::now();
    let timed = async |address| (eeproms.read(&eeprom(at(&[], address))).await, start.elapsed());
    let (hung, blank) = tokio::join!(timed(HUNG), timed(0x50));
    assert!(matches!(hung, (Err(FruError::Unreadable { .. }), TRANSFER_TIMEOUT)));
    assert!(matches!(blank.0, Err(FruError::NotFru { cause: NotFru::Blank, .. })));
    assert_eq!(blank.1, Duration::from_millis(1));
}

#[tokio::test(start_paused = true)]
async fn a_read_fails_after_2_seconds_for_a_transfer_or_30_in_all() {
    let long = Fru { internal_use: Some(vec![9; 1199]), ..fru() };
    let (_, eeproms) = bench([(at(&[], SLOW), memory(&long, 4096))]);
    for (address, seconds) in [(HUNG, 2), (SLOW, 30)] {
        let start = Instant::now();
        let error = eeproms.read(&eeprom(at(&[], address))).await.unwrap_err();
        assert!(
            matches!(error, FruError::Unreadable { cause, .. } if cause.kind() == io::ErrorKind::TimedOut)
        );
        assert_eq!(start.elapsed(), Duration::from_secs(seconds));
    }
}

#[tokio::test(start_paused = true)]
async fn an_image_is_read_no_further_than_65536_bytes() {
    let holding =
        |size| Fru { files: vec![fru::File { data: vec![7; size], ..Default::default() }], ..fru() };
    let room = 65_536 - holding(0).encode().unwrap().len();
    let mut image = holding(room).encode().unwrap();
    let size_at = image.windows(4).position(|bytes| bytes == (room as u32).to_le_bytes()).unwrap();
    image.resize(1 << 20, 7);
    let source =
        FruSource::Eeprom { device: at(&[], 0x50), address_width: AddressWidth::TwoBytes, size: 1 << 20 };
    for (size, files, warnings) in [(room, 1, &[][..]), (room + 1, 0, &[fru::WarningKind::CutShort])] {
        image[size_at..][..4].copy_from_slice(&(size as u32).to_le_bytes());
        let decoded = bench([(at(&[], 0x50), image.clone())]).1.read(&source).await.unwrap();
        assert_eq!((decoded.fru.files.len(), decoded.fru.board), (files, fru().board));
        assert_eq!(Vec::from_iter(decoded.warnings.iter().map(|warning| warning.kind)), warnings);
    }
}

#[tokio::test]
async fn linux_follows_muxes_through_sysfs_and_prefers_the_drivers_file() {
    let root = tempfile::tempdir().unwrap();
    let devices = root.path().join("sys/bus/i2c/devices");
    for client in ["3-0070", "17-0071", "25-0050"] {
        fs::create_dir_all(devices.join(client)).unwrap();
    }
    symlink("../i2c-17", devices.join("3-0070/channel-1")).unwrap();
    symlink("../i2c-25", devices.join("17-0071/channel-4")).unwrap();
    fs::write(devices.join("25-0050/eeprom"), memory(&fru(), 4096)).unwrap();
    let eeproms = Eeproms::new(Arc::new(LinuxI2c::under(root.path())));
    let read =
        async |muxes, address| eeproms.read(&eeprom(at(muxes, address))).await.map_err(|e| e.to_string());

    assert_eq!(read(&[(0x70, 1), (0x71, 4)], 0x50).await.unwrap().fru, fru());
    assert!(read(&[(0x70, 1)], 0x50).await.unwrap_err().contains("dev/i2c-17: No such file"));
    assert!(read(&[(0x70, 2)], 0x50).await.unwrap_err().contains("channel-2 leads to no bus"));
}

#[tokio::test]
async fn a_file_of_any_length_gives_the_fields_that_it_holds() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let (image, source) = (fru().encode().unwrap(), FruSource::File { path: file.path().into() });
    let (_, eeproms) = bench([]);
    for length in 0..=image.len() {
        fs::write(&file, &image[..length]).unwrap();
        assert_eq!(eeproms.read(&source).await.ok(), fru::decode(&image[..length]).ok(), "{length}");
    }
}

#[test]
fn identity_comes_from_the_product_area_unless_it_is_damaged() {
    let mut image = fru().encode().unwrap();
    let sound = asset(&fru::decode(&image).unwrap());
    let values = [&sound.manufacturer, &sound.model, &sound.serial_number, &sound.part_number];
    assert_eq!(values.map(Option::as_deref), [Some("Acme"), Some("GX100"), Some("P1"), None]);
    *image.last_mut().unwrap() ^= 1;
    assert_eq!(asset(&fru::decode(&image).unwrap()).serial_number.as_deref(), Some("B1"));
}
