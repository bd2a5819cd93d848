use ring::hmac;
use sideband_model::board::BoardCommands;
use sideband_model::command::Commands;
use sideband_model::inventory::{Asset, Entity, EntityKind, PowerCap};
use sideband_service::{ADMIN, AccountChange, Caller, SecretsChange};
use sideband_store::Store;

use super::*;
use crate::ipmi::Controller;
use crate::samples::SLOT;

const PEER: SocketAddr = SocketAddr::new(IpAddr::V4(std::net::Ipv4Addr::LOCALHOST), 1000);
const PASSWORD: &str = "for-ipmi-only";
const DEVICE_ID: [u8; 2] = [0x06, 0x01];
const RAISE: [u8; 3] = [0x06, 0x3b, 3];
const CYCLE: [u8; 3] = [0x00, 0x02, 2];

struct Client {
    id: u32,
    keys: Keys,
    sequence: u32,
}

async fn rig() -> (Sessions, tempfile::TempDir) {
    let folder = tempfile::tempdir().unwrap();
    let service = Service::open(Store::open(folder.path()).unwrap()).unwrap();
    service.accounts().reset_admin("the-password").await.unwrap();
    let secrets = SecretsChange { ipmi: Some(Some(PASSWORD.into())), snmp: None };
    let change = AccountChange { secrets, ..Default::default() };
    service.accounts().create("op", Role::Operator, "the-password", change).await.unwrap();
    (Sessions::new(service, [9; 16]), folder)
}

/// The payload of the answer.
fn step(sessions: &mut Sessions, kind: u8, payload: &[u8], peer: SocketAddr) -> Vec<u8> {
    let Ok(Received::Answer(answer)) = sessions.receive(&packet::plus(kind, 0, 0, payload), peer) else {
        panic!()
    };
    answer[16..].to_vec()
}

fn open(sessions: &mut Sessions, suite: [u8; 3], peer: SocketAddr) -> Vec<u8> {
    let algorithms = (0..).zip(suite).flat_map(|(kind, algorithm)| [kind, 0, 0, 8, algorithm, 0, 0, 0]);
    step(sessions, 0x10, &Vec::from_iter([0, 0, 0, 0, 1, 0, 0, 0].into_iter().chain(algorithms)), peer)
}

fn log_in(sessions: &mut Sessions, user: &str, password: &str) -> Result<Client, u8> {
    let opened = open(sessions, SUITE_17, PEER);
    finish(sessions, &opened, user, password)
}

fn finish(sessions: &mut Sessions, opened: &[u8], user: &str, password: &str) -> Result<Client, u8> {
    let good = |answer: Vec<u8>| if answer[1] == 0 { Ok(answer) } else { Err(answer[1]) };
    let (id, name) = (&opened[8..12], [&[user.len() as u8], user.as_bytes()].concat());
    let challenge = good(step(sessions, 0x12, &[&[0; 4], id, &[5; 16], &[4, 0, 0], &name].concat(), PEER))?;
    let key = hmac::Key::new(hmac::HMAC_SHA256, password.as_bytes());
    let proof = hmac::sign(&key, &[&challenge[8..24], &[1, 0, 0, 0, 4], &name].concat());
    good(step(sessions, 0x14, &[&[0; 4], id, proof.as_ref()].concat(), PEER))?;
    let sik = hmac::sign(&key, &[&[5; 16], &challenge[8..24], &[4], &name].concat());
    Ok(Client {
        id: u32::from_le_bytes(id.try_into().unwrap()),
        keys: Keys::derive(sik.as_ref()),
        sequence: 0,
    })
}

impl Client {
    fn packet(&mut self, request: &[u8]) -> Vec<u8> {
        let sum = |bytes: &[u8]| [bytes.iter().fold(0u8, |sum, byte| sum.wrapping_sub(*byte))];
        let (address, body) = ([0x20, request[0] << 2], [&[0x81, 4], &request[1..]].concat());
        self.sequence += 1;
        let message = [&address[..], &sum(&address), &body, &sum(&body)].concat();
        self.keys.seal(self.id, self.sequence, [0; 16], &message)
    }

    fn send(&mut self, sessions: &mut Sessions, request: &[u8]) -> Result<Received, Dropped> {
        sessions.receive(&self.packet(request), PEER)
    }

    fn code(&mut self, sessions: &mut Sessions, request: &[u8]) -> Code {
        let Ok(Received::Answer(answer)) = self.send(sessions, request) else { panic!() };
        let Some(Packet::Plus(plus)) = packet::decode(&answer) else { panic!() };
        Code(self.keys.decrypt(plus.payload).unwrap()[6])
    }
}

#[tokio::test]
async fn only_suite_17_and_an_ipmi_password_let_anyone_in() {
    let (mut sessions, _folder) = rig().await;
    for suite in [[0, 0, 0], [1, 1, 1], [3, 4, 0], [3, 0, 0]] {
        assert_eq!(open(&mut sessions, suite, PEER)[1], Status::NoSuchSuite as u8);
    }
    assert_eq!(log_in(&mut sessions, "", "").err(), Some(Status::UnauthorizedName as u8));
    for (user, password) in [("op", "the-password"), (ADMIN, "the-password"), (ADMIN, ""), ("nobody", "")] {
        assert_eq!(log_in(&mut sessions, user, password).err(), Some(Status::WrongProof as u8));
    }
    assert!(log_in(&mut sessions, "op", PASSWORD).is_ok());
}

#[tokio::test]
async fn bad_packets_are_dropped_and_counted() {
    let (mut sessions, _folder) = rig().await;
    let mut client = log_in(&mut sessions, "op", PASSWORD).unwrap();
    let (first, mut second) = (client.packet(&DEVICE_ID), client.packet(&DEVICE_ID));
    let mut fate = |bytes: &[u8]| sessions.receive(bytes, PEER).err();
    assert_eq!([fate(&second), fate(&first)], [None, None]);
    assert_eq!([fate(&second), fate(&first)], [Some(Dropped::Replayed); 2]);
    second[40] ^= 1;
    assert_eq!(fate(&second), Some(Dropped::Unauthenticated));
    let in_the_clear = [0x20, 0x18, 0xc8, 0x81, 0, 1, 0x7e];
    assert_eq!(fate(&packet::plus(0, client.id, 9, &in_the_clear)), Some(Dropped::Unauthenticated));
    assert_eq!(fate(&packet::legacy(&in_the_clear)), Some(Dropped::Unauthenticated));
    assert_eq!(fate(b"noise"), Some(Dropped::Malformed));
    assert_eq!(sessions.dropped, [1, 3, 2]);
}

#[tokio::test]
async fn a_session_follows_its_account() {
    let (mut sessions, _folder) = rig().await;
    let (service, admin) = (sessions.service.clone(), Caller::new(ADMIN, Role::Administrator));
    let mut client = log_in(&mut sessions, "op", PASSWORD).unwrap();
    assert_eq!(client.code(&mut sessions, &CYCLE), Code::NOT_PERMITTED);
    assert_eq!(client.code(&mut sessions, &[0x06, 0x3b, 4]), Code(0x81));
    assert_eq!(client.code(&mut sessions, &RAISE), Code::DONE);
    assert!(matches!(client.send(&mut sessions, &CYCLE), Ok(Received::Change(..))));
    let demote = AccountChange { role: Some(Role::ReadOnly), ..Default::default() };
    service.accounts().change("op", demote, &admin).await.unwrap();
    assert_eq!(client.code(&mut sessions, &CYCLE), Code::NOT_PERMITTED);
    let disable = AccountChange { enabled: Some(false), ..Default::default() };
    service.accounts().change("op", disable, &admin).await.unwrap();
    assert_eq!(client.send(&mut sessions, &DEVICE_ID).err(), Some(Dropped::Unauthenticated));
}

#[tokio::test]
async fn a_change_that_is_sent_again_is_made_once() {
    let (mut sessions, _folder) = rig().await;
    let mut client = log_in(&mut sessions, "op", PASSWORD).unwrap();
    client.code(&mut sessions, &RAISE);
    let Ok(Received::Change(ticket, _)) = client.send(&mut sessions, &CYCLE) else { panic!() };
    assert!(matches!(client.send(&mut sessions, &CYCLE), Ok(Received::Nothing)));
    sessions.respond(&ticket, Err(Code::FAILED).into()).unwrap();
    assert_eq!(client.code(&mut sessions, &CYCLE), Code::FAILED);
}

#[tokio::test(start_paused = true)]
async fn wrong_passwords_lock_the_account_for_redfish_too() {
    let (mut sessions, _folder) = rig().await;
    for _ in 0..sessions.service.accounts().policy().lockout_threshold {
        assert!(log_in(&mut sessions, "op", "guess").is_err());
    }
    assert!(log_in(&mut sessions, "op", PASSWORD).is_err());
    assert!(sessions.service.accounts().get("op").unwrap().locked);
    tokio::time::advance(Duration::from_secs(61)).await;
    assert!(log_in(&mut sessions, "op", PASSWORD).is_ok());
}

#[tokio::test(start_paused = true)]
async fn a_challenge_that_is_never_answered_is_one_failed_login() {
    let (mut sessions, _folder) = rig().await;
    let service = sessions.service.clone();
    for _ in 0..service.accounts().policy().lockout_threshold {
        assert!(log_in(&mut sessions, "op", PASSWORD).is_ok());
        let opened = open(&mut sessions, SUITE_17, PEER);
        let claim = [&[0; 4], &opened[8..12], &[5; 16], &[4, 0, 0, 2], "op".as_bytes()].concat();
        assert_eq!(step(&mut sessions, 0x12, &claim, PEER)[1], Status::Done as u8);
        tokio::time::advance(PROOF_LIMIT).await;
        sessions.expire();
    }
    assert!(service.accounts().is_locked("op"));
    assert!(log_in(&mut sessions, "op", PASSWORD).is_err());
}

#[tokio::test(start_paused = true)]
async fn sessions_are_bounded_and_a_crowd_keeps_nobody_out() {
    let (mut sessions, _folder) = rig().await;
    let opened = open(&mut sessions, SUITE_17, PEER);
    for _ in 0..1000 {
        open(&mut sessions, SUITE_17, ([127, 0, 0, 2], 1).into());
    }
    assert_eq!(sessions.openings.len(), 32);
    assert!(finish(&mut sessions, &opened, "op", PASSWORD).is_ok());
    for _ in 1..MAX_SESSIONS {
        assert!(log_in(&mut sessions, "op", PASSWORD).is_ok());
    }
    assert_eq!(log_in(&mut sessions, "op", PASSWORD).err(), Some(Status::NoRoom as u8));
    let secrets = SecretsChange { ipmi: Some(Some(PASSWORD.into())), snmp: None };
    sessions.service.accounts().set_admin_secrets(secrets).await.unwrap();
    assert!(log_in(&mut sessions, ADMIN, PASSWORD).is_ok());
    assert_eq!(sessions.count(), 32);
    tokio::time::advance(Duration::from_secs(59)).await;
    assert_eq!(log_in(&mut sessions, "op", PASSWORD).err(), Some(Status::NoRoom as u8));
    tokio::time::advance(Duration::from_secs(1)).await;
    assert!(log_in(&mut sessions, "op", PASSWORD).is_ok());
}

#[tokio::test(start_paused = true)]
async fn a_login_has_10_seconds() {
    let (mut sessions, _folder) = rig().await;
    let [timely, late] = [(); 2].map(|()| open(&mut sessions, SUITE_17, PEER));
    tokio::time::advance(Duration::from_secs(9)).await;
    assert!(finish(&mut sessions, &timely, "op", PASSWORD).is_ok());
    tokio::time::advance(Duration::from_secs(1)).await;
    let claim = [&[0; 4], &late[8..12], &[5; 16], &[4, 0, 0, 2], "op".as_bytes()].concat();
    assert_eq!(
        sessions.receive(&packet::plus(0x12, 0, 0, &claim), PEER).err(),
        Some(Dropped::Unauthenticated)
    );
}

#[tokio::test]
async fn a_change_beyond_16_under_way_is_refused_as_busy() {
    let ((mut sessions, _folder), (parts, _state)) = (rig().await, crate::lan::rig::parts(0));
    let (board, mut orders) = BoardCommands::new();
    let mut controller = Controller::new(crate::Parts { board, ..parts }, [9; 16]);
    let mut client = log_in(&mut sessions, "op", PASSWORD).unwrap();
    client.code(&mut sessions, &RAISE);
    let mut identify = |seconds| match client.send(&mut sessions, &[0x00, 0x04, seconds]) {
        Ok(Received::Change(ticket, change)) => controller.start(&ticket, change),
        _ => panic!(),
    };
    let mut unfinished = Vec::new();
    for seconds in 1..=16 {
        assert_eq!(identify(seconds), Ok(()));
        unfinished.push(orders.recv().await.unwrap());
    }
    assert_eq!(identify(17), Err(Code(0xc0)));
}

#[tokio::test]
async fn a_power_limit_is_given_up_after_5_seconds() {
    let ((mut sessions, _folder), (parts, _state)) = (rig().await, crate::lan::rig::parts(0));
    let card = Entity { kind: EntityKind::Card, instance: 0, name: None, parent: None, groups: Vec::new() };
    let (id, name, present) = ("Cap".into(), "Cap".into(), Some(400.0));
    let cap = PowerCap { id, name, entity: Some(0), min: 100.0, max: 700.0, default: None, present };
    parts.inventory.update(SLOT, |module| (module.entities, module.power_caps) = ([card].into(), vec![cap]));
    let (commands, _unread) = Commands::new([SLOT]);
    let mut controller = Controller::new(crate::Parts { commands, ..parts }, [9; 16]);
    let mut client = log_in(&mut sessions, "op", PASSWORD).unwrap();
    client.code(&mut sessions, &RAISE);
    let Ok(Received::Change(ticket, _)) = client.send(&mut sessions, &CYCLE) else { panic!() };
    tokio::time::pause();
    let start = Instant::now();
    assert_eq!(controller.start(&ticket, Change::LimitPower(false)), Ok(()));
    assert_eq!((controller.next_response().await.1.code, start.elapsed().as_secs()), (Code(0xd5), 5));
}

#[tokio::test]
async fn a_fru_field_is_cut_at_63_characters() {
    let (parts, _state) = crate::lan::rig::parts(0);
    let asset = Asset { model: Some("x".repeat(64)), ..Asset::default() };
    parts.inventory.update(SLOT, |module| module.asset = Some(asset));
    let sessions = Sessions::new(parts.service.clone(), [9; 16]);
    let image =
        Controller::new(parts, [9; 16]).read(Read::Fru { device: 1, offset: 0, count: 200 }, &sessions);
    assert_eq!(image.data.split(|byte| *byte != b'x').map(<[u8]>::len).max(), Some(63));
}
