//! A simulated bus: it carries real frames, one at a time, and charges for each bit.

use std::collections::{BTreeMap, VecDeque};
use std::io;
use std::sync::Mutex;
use std::time::Duration;

use sideband_model::platform::{self, BusOwner};
use sideband_wire::mctp::{Binding, Deframer, Eid, Frame};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::time::{Instant, sleep_until};

use crate::lock;
use crate::node::{Segment, Sent};

/// How often devices measure, and send what they have to say unasked.
const TICK: Duration = Duration::from_millis(250);
/// The BMC's frames are read no further ahead than this, so that a flood waits in its own socket.
const MAX_BACKLOG: Duration = Duration::from_secs(1);

pub(crate) struct Bus {
    pub(crate) settings: platform::Bus,
    pub(crate) binding: Binding,
    /// Where another bus owner starts assigning.
    pub(crate) external_eids: Eid,
    pub(crate) nodes: Mutex<Segment>,
    pub(crate) used: Mutex<Duration>,
}

/// What happens next on the wire. Times are since the hardware's start, and exact: only the sleep that
/// waits for them is rounded up to the timer's millisecond.
struct Wire<'a> {
    bus: &'a Bus,
    busy_until: Duration,
    /// By time, then by order of planning.
    planned: BTreeMap<(Duration, u64), Step>,
    steps: u64,
}

enum Step {
    /// A device wants the bus for the first of these frames. It asks again for each.
    Transmit(VecDeque<Vec<u8>>),
    /// A frame has reached the BMC.
    Arrive(Vec<u8>),
}

impl Bus {
    /// Serves one connection from a BMC, until it closes.
    pub(crate) async fn serve(
        &self,
        mut stream: impl AsyncRead + AsyncWrite + Unpin,
        start: Instant,
    ) -> io::Result<()> {
        let mut wire = Wire { bus: self, busy_until: Duration::ZERO, planned: BTreeMap::new(), steps: 0 };
        let (mut deframer, mut buffer) = (Deframer::new(self.binding), Vec::with_capacity(1024));
        let mut next_tick = start.elapsed();
        loop {
            let wake = wire.planned.keys().next().map_or(next_tick, |(time, _)| next_tick.min(*time));
            buffer.clear();
            tokio::select! {
                biased;
                () = sleep_until(start + wake) => {}
                read = stream.read_buf(&mut buffer), if wire.busy_until < start.elapsed() + MAX_BACKLOG => {
                    if read? == 0 {
                        return Ok(());
                    }
                }
            }
            let now = start.elapsed();
            let arrived = wire.advance(now);
            deframer.push(&buffer);
            deframer.by_ref().flatten().for_each(|frame| wire.deliver(frame, now));
            if now >= next_tick {
                next_tick = now + TICK;
                wire.tick(now);
            }
            stream.write_all(&arrived).await?;
        }
    }
}

impl Wire<'_> {
    /// Takes the bus as soon as it is free, and says when the frame ends.
    fn occupy(&mut self, from: Duration, frame_size: usize) -> Duration {
        let bits = frame_size as u64 * self.bus.binding.bits_per_byte();
        let time =
            Duration::from_nanos(bits * 1_000_000_000 / u64::from(self.bus.settings.bits_per_second.max(1)));
        *lock(&self.bus.used) += time;
        self.busy_until = self.busy_until.max(from) + time;
        self.busy_until
    }

    fn plan(&mut self, time: Duration, step: Step) {
        self.steps += 1;
        self.planned.insert((time, self.steps), step);
    }

    /// Gives the bytes that have reached the BMC.
    fn advance(&mut self, now: Duration) -> Vec<u8> {
        let mut arrived = Vec::new();
        while let Some(entry) = self.planned.first_entry().filter(|entry| entry.key().0 <= now) {
            match entry.remove_entry() {
                (_, Step::Arrive(frame)) => arrived.extend(frame),
                ((time, _), Step::Transmit(mut frames)) => {
                    if let Some(frame) = frames.pop_front() {
                        let end = self.occupy(time, frame.len());
                        self.plan(end, Step::Arrive(frame));
                        self.plan(end, Step::Transmit(frames));
                    }
                }
            }
        }
        arrived
    }

    fn deliver(&mut self, frame: Frame, now: Duration) {
        let end = self.occupy(now, self.bus.binding.frame(&frame).len());
        let Frame { to, from, packet } = frame;
        let mut nodes = lock(&self.bus.nodes);
        let sent = nodes
            .iter_mut()
            .find(|(address, _)| *address == to)
            .and_then(|(_, node)| node.receive(packet, now));
        if let Some(sent) = sent {
            self.transmit(sent, to, from, end);
        }
    }

    fn tick(&mut self, now: Duration) {
        let bmc = if self.bus.binding == Binding::Smbus { self.bus.settings.local_address() } else { 0 };
        let mut external_eid = self.bus.external_eids;
        for (address, node) in lock(&self.bus.nodes).iter_mut() {
            if self.bus.settings.owner == BusOwner::External {
                node.assign(external_eid, Eid::NULL);
                external_eid.0 = external_eid.0.saturating_add(node.eids_needed());
            }
            let unasked = node.tick(now);
            // A device that floods loses what the bus cannot carry, so that nothing piles up.
            if self.busy_until < now + TICK {
                unasked.into_iter().for_each(|sent| self.transmit(sent, *address, bmc, now));
            }
        }
    }

    fn transmit(&mut self, Sent { delay, packets }: Sent, from: u8, to: u8, after: Duration) {
        let frames = packets.into_iter().map(|(packet, damaged)| {
            let mut frame = self.bus.binding.frame(&Frame { to, from, packet });
            // The check's last byte, which on a serial line is followed by the flag.
            let check = frame.iter_mut().rev().nth((self.bus.binding == Binding::Serial).into());
            check.into_iter().filter(|_| damaged).for_each(|byte| *byte ^= 0x55);
            frame
        });
        let frames = frames.collect();
        self.plan(after + delay, Step::Transmit(frames));
    }
}
