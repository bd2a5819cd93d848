//! Links to the simulated buses, for a daemon in the same process.

use std::convert::Infallible;
use std::sync::Arc;

use futures_util::future::join_all;
use sideband_bus::link::{ByteStream, Link, StreamLink};
use sideband_wire::mctp::Binding;
use tokio::sync::mpsc;

use crate::Hardware;

const STREAM_BUFFER: usize = 16 * 1024;

impl Hardware {
    /// One link for each of the SKU's buses, in order, and the future that is their far ends.
    pub fn links(self: &Arc<Self>) -> (Vec<Arc<dyn Link>>, impl Future<Output = Infallible> + Send + use<>) {
        let connect = |bus: &sideband_model::platform::Bus| {
            let (connections, mut accepted) = mpsc::unbounded_channel();
            let connector = Box::new(move || {
                let (near, far) = tokio::io::duplex(STREAM_BUFFER);
                let sent =
                    connections.send(far).map_err(|_| std::io::Error::other("the simulator has stopped"));
                Box::pin(std::future::ready(sent.map(|()| Box::new(near) as Box<dyn ByteStream>))) as _
            });
            let binding = self.binding(&bus.name).unwrap_or(Binding::Smbus);
            let (hardware, name) = (self.clone(), bus.name.clone());
            let far_end = async move {
                while let Some(stream) = accepted.recv().await {
                    // The link connects again by itself.
                    let _ = hardware.serve(&name, stream).await;
                }
            };
            (Arc::new(StreamLink::new(bus, binding, connector)) as Arc<dyn Link>, far_end)
        };
        let (links, far_ends): (_, Vec<_>) = self.sku.buses.iter().map(connect).unzip();
        (links, async {
            join_all(far_ends).await;
            std::future::pending().await
        })
    }
}
