//! Errands that read a device's logs, or test it.

mod logs;
mod self_test;

use std::convert::Infallible;

use sideband_model::diagnostics::{Errand, Work};
use tokio::sync::oneshot;

pub(crate) use logs::listed;

use crate::session::Session;

pub(crate) async fn serve(session: &Session<'_>) -> Infallible {
    let mut errands = session.slot.errands.lock().await;
    while let Some(Errand { taken_up, work }) = errands.recv().await {
        if taken_up.send(()).is_ok() {
            match work {
                Work::ReadLog(file, reply) => answer(reply, logs::read(session, file)).await,
                Work::SelfTest(reply) => answer(reply, self_test::run(session)).await,
            }
        }
    }
    std::future::pending().await
}

async fn answer<T>(mut reply: oneshot::Sender<T>, work: impl Future<Output = T>) {
    tokio::select! {
        () = reply.closed() => {}
        outcome = work => drop(reply.send(outcome)),
    }
}
