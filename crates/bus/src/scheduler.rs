//! Whose request goes next on a bus.
//!
//! The scheduler keeps an account of bus time, not of open requests. So requests to different devices
//! overlap, a dead device costs only the bytes sent to it, and it works where the kernel hides the queue.

use std::collections::{BTreeMap, VecDeque};
use std::convert::Infallible;
use std::sync::Mutex;
use std::time::Duration;

use tokio::sync::{Notify, oneshot};
use tokio::time::{Instant, sleep_until};

use crate::lock;

/// Timers tick once a millisecond, so this much work is let in early to keep the bus busy.
const LOOKAHEAD: Duration = Duration::from_millis(3);
/// On a bus that is asked for too much, each priority still gets one turn this often.
const STARVATION: Duration = Duration::from_millis(250);
/// While readings catch up, slow and bulk work get one part in so many of the bus. Not none, since a slow device
/// never catches up.
const CATCH_UP_SHARE: u32 = 3;
/// What devices send unasked is charged for up to one part in so many of the bus. A flood, on a link that is faster
/// than its stated speed, would otherwise run up a debt that lets no request through again.
const UNASKED_SHARE: u32 = 2;

/// Most urgent first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Priority {
    /// Thermal and power readings.
    Thermal,
    Control,
    /// Other sensors, and housekeeping.
    Slow,
    /// Certificates, descriptions and logs.
    Bulk,
    /// Firmware images, which take all that is left.
    Image,
}

#[derive(Debug)]
pub(crate) struct Scheduler {
    state: Mutex<State>,
    queued: Notify,
}

#[derive(Debug)]
struct State {
    busy_until: Instant,
    used: Duration,
    /// Holds no empty queue.
    waiting: BTreeMap<Priority, Queue>,
    catching_up: usize,
    /// Until when slow and bulk work has had its share, should anyone be catching up.
    share_spent_until: Instant,
    unasked_spent_until: Instant,
}

/// Keeps slow and bulk work back while it lives. Priority alone cannot: a device has one reading under way at a time,
/// and between any two of them a long transfer would slip in.
pub struct CatchUp<'a>(&'a Scheduler);

impl Drop for CatchUp<'_> {
    fn drop(&mut self) {
        lock(&self.0.state).catching_up -= 1;
        self.0.queued.notify_one();
    }
}

#[derive(Debug)]
struct Queue {
    unserved_since: Instant,
    tickets: VecDeque<(Duration, oneshot::Sender<()>)>,
}

impl Scheduler {
    pub(crate) fn new() -> Self {
        let state = State {
            busy_until: Instant::now(),
            used: Duration::ZERO,
            waiting: BTreeMap::new(),
            catching_up: 0,
            share_spent_until: Instant::now(),
            unasked_spent_until: Instant::now(),
        };
        Self { state: Mutex::new(state), queued: Notify::new() }
    }

    pub(crate) fn catch_up(&self) -> CatchUp<'_> {
        lock(&self.state).catching_up += 1;
        CatchUp(self)
    }

    /// Waits for a turn, and charges `cost` of bus time for it.
    pub(crate) async fn admit(&self, priority: Priority, cost: Duration) {
        let turn = {
            let (mut state, now) = (lock(&self.state), Instant::now());
            let is_first = state.waiting.first_key_value().is_none_or(|(first, _)| priority < *first);
            if is_first
                && state.has_room(now)
                && !state.keeps_back(priority, now)
                && state.starved(now).is_none()
            {
                return state.give_turn(priority, cost, now);
            }
            let (ticket, turn) = oneshot::channel();
            let empty = Queue { unserved_since: now, tickets: VecDeque::new() };
            state.waiting.entry(priority).or_insert(empty).tickets.push_back((cost, ticket));
            turn
        };
        self.queued.notify_one();
        let _ = turn.await;
    }

    /// Corrects the account when traffic took `actual` where `charged` was expected.
    pub(crate) fn settle(&self, charged: Duration, actual: Duration) {
        let (mut state, now) = (lock(&self.state), Instant::now());
        let refund = charged.saturating_sub(actual);
        state.busy_until = state.busy_until.checked_sub(refund).unwrap_or(now);
        state.used = state.used.saturating_sub(refund);
        state.charge(actual.saturating_sub(charged), now);
        if !refund.is_zero() && !state.waiting.is_empty() {
            self.queued.notify_one();
        }
    }

    /// Charges for traffic that a device started.
    pub(crate) fn overhear(&self, cost: Duration) {
        let (mut state, now) = (lock(&self.state), Instant::now());
        if state.unasked_spent_until < now + STARVATION {
            state.unasked_spent_until = state.unasked_spent_until.max(now) + cost * UNASKED_SHARE;
            state.charge(cost, now);
        } else {
            state.used += cost;
        }
    }

    /// All the bus time used so far.
    pub(crate) fn used(&self) -> Duration {
        lock(&self.state).used
    }

    pub(crate) async fn run(&self) -> Infallible {
        loop {
            let next_turn = lock(&self.state).give_turns(Instant::now());
            match next_turn {
                Some(at) => tokio::select! {
                    () = sleep_until(at) => {}
                    () = self.queued.notified() => {}
                },
                None => self.queued.notified().await,
            }
        }
    }
}

impl State {
    fn has_room(&self, now: Instant) -> bool {
        self.busy_until <= now + LOOKAHEAD
    }

    fn charge(&mut self, cost: Duration, now: Instant) {
        self.busy_until = self.busy_until.max(now) + cost;
        self.used += cost;
    }

    fn keeps_back(&self, priority: Priority, now: Instant) -> bool {
        priority >= Priority::Slow && self.catching_up > 0 && now < self.share_spent_until
    }

    fn starved(&self, now: Instant) -> Option<Priority> {
        let starved = self.waiting.iter().find(|(_, queue)| now - queue.unserved_since >= STARVATION);
        starved.map(|(priority, _)| *priority)
    }

    fn give_turn(&mut self, priority: Priority, cost: Duration, now: Instant) {
        self.charge(cost, now);
        if priority >= Priority::Slow {
            self.share_spent_until =
                (self.share_spent_until.max(now) + cost * CATCH_UP_SHARE).min(now + STARVATION);
        }
    }

    /// Says when to look again, if anyone is still waiting.
    fn give_turns(&mut self, now: Instant) -> Option<Instant> {
        while self.has_room(now) {
            let first = *self.waiting.first_key_value()?.0;
            let priority = match self.starved(now) {
                Some(starved) => starved,
                None if self.keeps_back(first, now) => return Some(self.share_spent_until),
                None => first,
            };
            let queue = self.waiting.get_mut(&priority)?;
            queue.unserved_since = now;
            let (cost, ticket) = queue.tickets.pop_front()?;
            if queue.tickets.is_empty() {
                self.waiting.remove(&priority);
            }
            if ticket.send(()).is_ok() {
                self.give_turn(priority, cost, now);
            }
        }
        (!self.waiting.is_empty()).then(|| self.busy_until - LOOKAHEAD)
    }
}

#[cfg(test)]
mod tests {
    use futures_util::future::join_all;

    use super::Priority::*;
    use super::*;

    const COST: Duration = Duration::from_millis(10);

    #[tokio::test(start_paused = true)]
    async fn turns_go_by_priority_whatever_the_order_of_asking() {
        let (scheduler, order) = (Scheduler::new(), Mutex::new(Vec::new()));
        scheduler.admit(Bulk, COST).await;
        let askers = join_all([Bulk, Slow, Thermal, Control, Thermal].map(async |priority| {
            scheduler.admit(priority, COST).await;
            lock(&order).push(priority);
        }));
        tokio::select! { biased; _ = askers => {}, never = scheduler.run() => match never {} }
        assert_eq!(*lock(&order), [Thermal, Thermal, Control, Slow, Bulk]);
        assert_eq!(scheduler.used(), 6 * COST);
    }

    #[tokio::test(start_paused = true)]
    async fn an_overloaded_bus_still_serves_the_lowest_priority() {
        let (scheduler, start) = (Scheduler::new(), Instant::now());
        let flood = join_all((0..4).map(async |_| {
            loop {
                scheduler.admit(Thermal, COST).await;
            }
        }));
        tokio::select! {
            biased;
            _ = flood => {}
            () = scheduler.admit(Bulk, COST) => {}
            never = scheduler.run() => match never {},
        }
        assert!((STARVATION..STARVATION + 2 * COST).contains(&start.elapsed()), "{:?}", start.elapsed());
    }

    #[tokio::test(start_paused = true)]
    async fn a_flood_of_unasked_messages_does_not_shut_requests_out() {
        let (scheduler, start) = (Scheduler::new(), Instant::now());
        let flood = async {
            while start.elapsed() < 4 * STARVATION {
                (0..10).for_each(|_| scheduler.overhear(COST));
                tokio::time::sleep(Duration::from_millis(1)).await;
            }
        };
        tokio::select! {
            biased;
            () = flood => panic!("the request never had its turn"),
            () = scheduler.admit(Control, COST) => {}
            never = scheduler.run() => match never {},
        }
    }

    #[tokio::test(start_paused = true)]
    async fn a_reader_that_never_catches_up_leaves_bulk_work_its_share() {
        let scheduler = Scheduler::new();
        let time_for_thirty = async || {
            let start = Instant::now();
            for _ in 0..30 {
                scheduler.admit(Bulk, COST).await;
            }
            start.elapsed().div_duration_f64(30 * COST).round()
        };
        let both_ways = async {
            let behind = scheduler.catch_up();
            let kept_back = time_for_thirty().await;
            drop(behind);
            (kept_back, time_for_thirty().await)
        };
        tokio::select! { times = both_ways => assert_eq!(times, (3.0, 1.0)), never = scheduler.run() => match never {} }
    }
}
