//! Switching the host. Its state is only ever what the power-good line says.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};
use std::time::Duration;

use sideband_model::board::{BoardEvent, BoardRefusal, PowerAction};
use sideband_model::inventory::{BootOverride, HostReport};
use sideband_model::platform::{GpioRole, Power, RestorePolicy};
use tokio::sync::{Mutex, MutexGuard, Notify, watch};
use tokio::time::{sleep, timeout};

use crate::{Shared, failed};

const RESET_PULSE: Duration = Duration::from_millis(500);
const NMI_PULSE: Duration = Duration::from_millis(200);
/// A line that is held is first let go, so that a sequencer that has tripped sees an edge.
const REARM: Duration = Duration::from_millis(100);
/// How long the host stays off in a cycle.
const OFF_TIME: Duration = Duration::from_secs(3);
const SHUTDOWN_LIMIT: Duration = Duration::from_secs(300);
/// When AC fails, the host's power goes just before the BMC's. That must not be remembered as its last state.
const HOLD_UP: Duration = Duration::from_secs(3);

pub(crate) struct Switch {
    is_on: watch::Sender<Option<bool>>,
    devices: watch::Sender<bool>,
    turn: Mutex<()>,
    /// Those that a graceful restart must not undo.
    turns_taken: AtomicU32,
    /// Each ends the wait of the one before, so that waits cannot pile up and keep `ForceOff` out.
    shutdown_asked: Notify,
    has_restored: AtomicBool,
}

/// The right to move the host's lines.
pub(crate) struct Turn<'a> {
    shared: &'a Shared,
    power: &'a Power,
    _held: MutexGuard<'a, ()>,
}

impl Switch {
    pub(crate) fn new(devices: watch::Sender<bool>) -> Self {
        Self {
            is_on: watch::Sender::new(None),
            devices,
            turn: Mutex::new(()),
            turns_taken: AtomicU32::new(0),
            shutdown_asked: Notify::new(),
            has_restored: AtomicBool::new(false),
        }
    }

    /// Until then, a stop of the daemon must not hide the return of AC power from its next start.
    pub(crate) fn has_restored(&self) -> bool {
        self.has_restored.load(Ordering::Relaxed)
    }

    async fn until(&self, is_on: bool, limit: Duration) -> bool {
        let mut state = self.is_on.subscribe();
        timeout(limit, state.wait_for(|state| *state == Some(is_on))).await.is_ok()
    }
}

pub(crate) fn describe(shared: &Shared) {
    use PowerAction::*;
    let wiring = &shared.wiring;
    let Some(power) = &wiring.sku.power else { return };
    let mut actions = vec![On, ForceOff, ForceRestart, Cycle];
    // Only a button can ask the host's software to shut down.
    actions.extend(power.pulse_ms.iter().flat_map(|_| [GracefulShutdown, GracefulRestart, PushButton]));
    actions.extend(wiring.has(GpioRole::NmiControl).then_some(Nmi));
    let (restore, boot) = (power.restore, BootOverride::default());
    let host = HostReport { is_on: None, turning_on: None, post_complete: None, actions, restore, boot };
    shared.inventory.update_board(|board| board.host = Some(host));
    let good = wiring.sense(GpioRole::PowerGood);
    observe(shared, good.inspect_err(|error| tracing::warn!("the host's power is unknown: {error}")).ok());
}

fn report(shared: &Shared, change: impl FnOnce(&mut HostReport)) {
    shared.inventory.update_board(|board| _ = board.host.as_mut().map(change));
}

pub(crate) fn observe(shared: &Shared, is_on: Option<bool>) {
    let (switch, before) = (&shared.switch, *shared.switch.is_on.borrow());
    if before == is_on {
        return;
    }
    report(shared, |host| host.is_on = is_on);
    switch.is_on.send_replace(is_on);
    // While it is unknown, the devices are looked for.
    let has_power = is_on != Some(false);
    switch.devices.send_if_modified(|known| std::mem::replace(known, has_power) != has_power);
    if let (Some(_), Some(is_on)) = (before, is_on) {
        shared.raise_for_system(BoardEvent::Powered(is_on));
    }
}

/// By the line itself, which is a moment ahead of the inventory.
pub(crate) async fn is_still_on(shared: &Shared) -> bool {
    shared.wiring.read(|wiring| wiring.sense(GpioRole::PowerGood)).await.unwrap_or(true)
}

/// Keeps the host's last state, for the restore policy.
pub(crate) async fn remember(shared: Arc<Shared>) {
    let mut state = shared.switch.is_on.subscribe();
    // Off at the start may be the AC loss itself, which the restore policy has yet to answer.
    let _ = state.wait_for(|state| *state == Some(true)).await.map(drop);
    loop {
        let now = *state.borrow_and_update();
        if now == Some(false) && timeout(HOLD_UP, state.changed()).await.is_ok() {
            continue;
        }
        if let Some(is_on) = now {
            shared.settings.note(|settings| settings.host_was_on = is_on).await;
        }
        let _ = state.changed().await;
    }
}

/// Follows the restore policy if AC power has just come back, which can only switch the host on.
pub(crate) async fn restore(shared: &Shared) {
    let (wiring, settings) = (&shared.wiring, shared.settings.get());
    if wiring.has(GpioRole::BmcReady)
        && let Err(error) = wiring.drive(GpioRole::BmcReady, true).await
    {
        tracing::warn!("the board cannot be told that the BMC is ready: {error}");
    }
    shared.switch.has_restored.store(true, Ordering::Relaxed);
    let Some(host) = shared.inventory.board().host.clone().filter(|host| host.is_on.is_some()) else {
        return;
    };
    let is_first = wiring.read(|it| Ok(it.drivers.system.take_first_start())).await.unwrap_or(false);
    let wants_on = match host.restore {
        RestorePolicy::AlwaysOn => true,
        RestorePolicy::AlwaysOff => false,
        RestorePolicy::LastState => settings.host_was_on,
    };
    let is_due = is_first && !settings.stopped_in_order && wants_on && host.is_on == Some(false);
    let was_on = is_due || host.is_on == Some(true);
    shared
        .settings
        .note(|it| (it.stopped_in_order, it.host_was_on) = (false, it.host_was_on && was_on))
        .await;
    if is_due {
        tracing::info!("AC power has come back, and the restore policy switches the host on");
        // A failure has raised its own event.
        let _ = act(shared, PowerAction::On).await;
    }
}

pub(crate) async fn act(shared: &Shared, action: PowerAction) -> Result<(), BoardRefusal> {
    use PowerAction::*;
    if !shared.inventory.board().host.as_ref().is_some_and(|host| host.actions.contains(&action)) {
        return Err(BoardRefusal::Unsupported);
    }
    let turn = if matches!(action, On | Nmi) { Turn::borrow(shared) } else { Turn::take(shared) }?;
    match (action, turn.is_on()?) {
        (On, true) | (ForceOff | GracefulShutdown, false) => Ok(()),
        (On | ForceRestart | GracefulRestart | Cycle | PushButton, false) => turn.switch_on().await,
        (ForceOff, true) => turn.force_off().await,
        (ForceRestart, true) if shared.wiring.has(GpioRole::ResetControl) => {
            turn.hold(GpioRole::ResetControl, sleep(RESET_PULSE)).await
        }
        (ForceRestart | Cycle, true) => {
            turn.force_off().await?;
            sleep(OFF_TIME).await;
            turn.switch_on().await
        }
        (PushButton, true) => turn.press().await,
        (GracefulShutdown | GracefulRestart, true) => {
            shut_down(shared, turn, action == GracefulRestart).await
        }
        (Nmi, true) => turn.hold(GpioRole::NmiControl, sleep(NMI_PULSE)).await,
        (Nmi, false) => Err(BoardRefusal::NotNow("the host is off".into())),
    }
}

/// The wait gives the turn up, so that a host that does not listen can be forced off.
async fn shut_down(shared: &Shared, turn: Turn<'_>, is_restart: bool) -> Result<(), BoardRefusal> {
    turn.press().await?;
    let taken = shared.switch.turns_taken.load(Ordering::Relaxed);
    drop(turn);
    shared.switch.shutdown_asked.notify_waiters();
    let is_off = tokio::select! {
        is_off = shared.switch.until(false, SHUTDOWN_LIMIT) => is_off,
        () = shared.switch.shutdown_asked.notified() => return Err(failed("a later request took its place")),
    };
    if !is_off {
        return Err(failed(format!("the host did not shut down in {} s", SHUTDOWN_LIMIT.as_secs())));
    }
    if !is_restart {
        return Ok(());
    }
    sleep(OFF_TIME).await;
    if shared.switch.turns_taken.load(Ordering::Relaxed) != taken {
        return Err(failed("another power action came before the restart"));
    }
    let turn = Turn::take(shared)?;
    if turn.is_on()? { Ok(()) } else { turn.switch_on().await }
}

impl<'a> Turn<'a> {
    pub(crate) fn take(shared: &'a Shared) -> Result<Self, BoardRefusal> {
        Self::borrow(shared).inspect(|_| _ = shared.switch.turns_taken.fetch_add(1, Ordering::Relaxed))
    }

    /// For what never means that the host should stay off.
    fn borrow(shared: &'a Shared) -> Result<Self, BoardRefusal> {
        let power = shared.wiring.sku.power.as_ref().ok_or(BoardRefusal::Unsupported)?;
        let busy = |_| BoardRefusal::NotNow("a power action or a firmware update is under way".into());
        let held = shared.switch.turn.try_lock().map_err(busy)?;
        Ok(Self { shared, power, _held: held })
    }

    pub(crate) fn is_on(&self) -> Result<bool, BoardRefusal> {
        self.shared.switch.is_on.borrow().ok_or_else(|| failed("the power-good line cannot be read"))
    }

    async fn drive(&self, role: GpioRole, is_active: bool) -> Result<(), BoardRefusal> {
        self.shared.wiring.drive(role, is_active).await.map_err(failed)
    }

    /// Keeps a line active for as long as `wait` takes.
    pub(crate) async fn hold(&self, role: GpioRole, wait: impl Future) -> Result<(), BoardRefusal> {
        // A write that reports a failure may have landed.
        let pressed = self.drive(role, true).await;
        if pressed.is_ok() {
            wait.await;
        }
        pressed.and(self.shared.wiring.release(role).await.map_err(failed))
    }

    async fn press(&self) -> Result<(), BoardRefusal> {
        self.hold(GpioRole::PowerControl, sleep(millis(self.power.pulse_ms.unwrap_or(0)))).await
    }

    pub(crate) async fn switch_on(&self) -> Result<(), BoardRefusal> {
        let is_held = self.power.pulse_ms.is_none();
        let done = self.reach(true, async {
            if !is_held {
                return self.press().await;
            }
            self.drive(GpioRole::PowerControl, false).await?;
            sleep(REARM).await;
            self.drive(GpioRole::PowerControl, true).await
        });
        let done = done.await;
        if done.is_err() && is_held {
            self.shared.wiring.release(GpioRole::PowerControl).await.map_err(failed)?;
        }
        done
    }

    pub(crate) async fn force_off(&self) -> Result<(), BoardRefusal> {
        let off = self.reach(false, async {
            match self.power.pulse_ms {
                Some(_) => {
                    let off = self.shared.switch.until(false, millis(self.power.force_off_ms));
                    self.hold(GpioRole::PowerControl, off).await
                }
                None => self.drive(GpioRole::PowerControl, false).await,
            }
        });
        off.await?;
        self.shared.settings.note(|settings| settings.host_was_on = false).await;
        Ok(())
    }

    async fn reach(
        &self,
        is_on: bool,
        signal: impl Future<Output = Result<(), BoardRefusal>>,
    ) -> Result<(), BoardRefusal> {
        let (shared, limit) = (self.shared, self.power.good_timeout_ms);
        report(shared, |host| host.turning_on = Some(is_on));
        let mut done = signal.await;
        if done.is_ok() && !shared.switch.until(is_on, millis(limit)).await {
            let edge = if is_on { "come" } else { "go" };
            done = Err(failed(format!("power-good did not {edge} within {limit} ms")));
        }
        report(shared, |host| host.turning_on = None);
        done.inspect_err(|error| shared.raise_for_system(BoardEvent::PowerFailed(error.to_string())))
    }
}

fn millis(count: u32) -> Duration {
    Duration::from_millis(count.into())
}
