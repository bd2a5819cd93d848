//! The service's timing, on a paused clock. The test takes the place of the bus.

use sideband_model::command::Commands;
use sideband_model::inventory::PowerCap;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{UnixListener, UnixStream};
use tokio::time::sleep;
use zbus::{Message, Variant};

use super::*;
use crate::dbus::objects::POWER_CAP;
use crate::dbus::service::{Service, Stint};
use crate::dbus::{PROPERTIES, connection};

struct Bus(BufReader<UnixStream>);

impl Bus {
    async fn serving(tree: Tree, commands: Commands) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("bus");
        let listener = UnixListener::bind(&path).unwrap();
        let address = format!("unix:path={}", path.display()).parse().unwrap();
        tokio::spawn(connection::keep(address, Service { tree, commands }));
        let mut bus = Self(BufReader::new(listener.accept().await.unwrap().0));
        loop {
            let mut line = String::new();
            bus.0.read_line(&mut line).await.unwrap();
            let answer = match line.trim_start_matches('\0').split_whitespace().next().unwrap() {
                "AUTH" => "OK 0123456789abcdef0123456789abcdef\r\n",
                "BEGIN" => break,
                _ => "AGREE_UNIX_FD\r\n",
            };
            bus.0.write_all(answer.as_bytes()).await.unwrap();
        }
        let hello = bus.next().await;
        bus.send(Message::method_return(&hello.header()).build(&":1.1").unwrap()).await;
        let name = bus.next().await;
        bus.send(Message::method_return(&name.header()).build(&1u32).unwrap()).await;
        tokio::time::pause();
        // A paused clock jumps to the next timer even while bytes are on their way, so one is always near.
        tokio::spawn(async {
            loop {
                sleep(Duration::from_millis(10)).await;
            }
        });
        bus
    }

    async fn send(&mut self, message: Message) {
        self.0.write_all(message.data()).await.unwrap();
    }

    async fn next(&mut self) -> Message {
        let mut bytes = vec![0; 16];
        self.0.read_exact(&mut bytes).await.unwrap();
        let [body, fields] =
            [4, 12].map(|at| u32::from_ne_bytes(bytes[at..at + 4].try_into().unwrap()) as usize);
        bytes.resize(16 + fields.next_multiple_of(8) + body, 0);
        self.0.read_exact(&mut bytes[16..]).await.unwrap();
        Message::from_parts(bytes, &mut Vec::new()).unwrap()
    }
}

#[tokio::test]
async fn one_reading_gives_4_signals_a_second_and_all_give_512() {
    for (sensors, expected) in [(1, 4), (300, 512)] {
        let Rig { inventory, tree, .. } = Rig::new(0..sensors);
        let mut bus = Bus::serving(tree, Commands::default()).await;
        let changing = tokio::spawn(async move {
            for step in 0.. {
                let (value, module) =
                    (41.0 + f64::from(step) / 100.0, inventory.topology().modules[0].clone());
                module.sensors.iter().for_each(|sensor| sensor.record(value, Instant::now()));
                sleep(Duration::from_millis(20)).await;
            }
        });
        // From between two rounds.
        bus.next().await;
        let (start, mut heard) = (Instant::now(), 0);
        while start.elapsed().as_millis() < 1200 {
            bus.next().await;
            heard += usize::from((200..1200).contains(&start.elapsed().as_millis()));
        }
        assert_eq!(heard, expected);
        changing.abort();
        tokio::time::resume();
    }
}

#[tokio::test]
async fn setting_a_cap_times_out_after_10_seconds() {
    let (Rig { inventory, tree, .. }, (commands, _unread)) = (Rig::new(0..0), Commands::new([SLOT]));
    let (id, name) = ("Cap".into(), "Cap".into());
    let cap = PowerCap { id, name, entity: None, min: 100.0, max: 700.0, default: None, present: None };
    inventory.update(SLOT, |module| module.power_caps = vec![cap]);
    let (mut bus, start) = (Bus::serving(tree, commands).await, Instant::now());
    let set =
        Message::method_call("/xyz/openbmc_project/control/power/OAM_0_Cap", "Set").interface(PROPERTIES);
    bus.send(set.build(&(POWER_CAP, "PowerCap", Variant::U32(400))).unwrap()).await;
    let error = bus.next().await.header().error_name().unwrap().to_string();
    assert_eq!((error.as_str(), start.elapsed().as_secs()), ("xyz.openbmc_project.Common.Error.Timeout", 10));
}

#[tokio::test(start_paused = true)]
async fn calls_are_followed_by_as_much_rest_and_by_at_most_a_round() {
    for (calls, work, rest) in [(4, 1, 0), (1000, 1, 1000), (10, 100, 1000), (1, 60_000, 250)] {
        let (mut stint, start) = (Stint::default(), Instant::now());
        for _ in 0..calls {
            stint.rest_after(Duration::from_millis(work)).await;
        }
        assert_eq!(start.elapsed(), Duration::from_millis(rest), "{calls} of {work} ms");
    }
}
