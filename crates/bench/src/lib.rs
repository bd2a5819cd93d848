//! The commands for a bench. The workstation tool has them, and so has `sideband-bench`, which is small enough
//! for any BMC: it never links `board`, `image` or `sim`.

pub mod conform;
pub mod files;
pub mod output;
pub mod probe;
pub mod provision;

/// Runs `work` on one thread, with a link's warnings on standard error.
fn block_on<T>(work: impl Future<Output = anyhow::Result<T>>) -> anyhow::Result<T> {
    let log = tracing_subscriber::fmt().with_writer(std::io::stderr).with_max_level(tracing::Level::WARN);
    log.with_target(false).without_time().init();
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(work)
}
