//! Bodies that are too large to hold: an upload as it arrives, and a file as it is sent.

use std::fs::File;
use std::io::Read;
use std::path::PathBuf;
use std::sync::Arc;

use http_body_util::BodyExt;
use hyper::body::{Body, Bytes, Incoming};
use hyper::header::{self, HeaderMap};
use sideband_service::{ServiceError, off_thread};
use tokio::sync::mpsc;

use super::response::{self, Response, with_headers};
use crate::connection::Client;
use crate::failure::Failure;
use crate::messages;
use crate::resources::Site;
use crate::router::Work;

const CHUNK_BYTES: u64 = 64 * 1024;

/// A body that nothing has read or limited. Its handler must limit it.
pub(crate) struct Upload {
    pub(crate) headers: HeaderMap,
    pub(super) body: Incoming,
    pub(super) client: Arc<Client>,
}

pub(crate) struct Download {
    pub(crate) origin: Origin,
    pub(crate) media_type: &'static str,
    /// For the client to save it under: ASCII, with no quotes.
    pub(crate) name: String,
}

pub(crate) enum Origin {
    File(PathBuf),
    /// Asks another service for it.
    Remote(Work<Result<sideband_client::http::Response, Failure>>),
}

impl Upload {
    /// What is left of it, if the client said.
    pub(crate) fn length(&self) -> Option<u64> {
        self.body.size_hint().exact()
    }

    /// `None` at its end. A client that hangs up or stalls gives an error.
    pub(crate) async fn chunk(&mut self) -> Result<Option<Bytes>, Failure> {
        while let Some(frame) = self.body.frame().await {
            self.client.note_progress();
            let frame = frame.map_err(|_| {
                Failure::bad_request(&messages::UNRECOGNIZED_BODY, &[]).with_detail("It was cut short.")
            })?;
            if let Ok(data) = frame.into_data() {
                return Ok(Some(data));
            }
        }
        Ok(None)
    }
}

impl Download {
    /// A read that fails ends the connection short of the announced length.
    pub(super) async fn respond(self, site: &Site, client: Arc<Client>) -> Result<Response, Failure> {
        let (sender, chunks) = mpsc::channel(1);
        let length = match self.origin {
            Origin::File(path) => Some(send_file(site, path, sender).await?),
            Origin::Remote(asking) => {
                let mut remote = asking.await?;
                let length = remote.length();
                site.detach(async move {
                    let relay = async {
                        while let Ok(Some(chunk)) = remote.chunk().await
                            && sender.send(chunk).await.is_ok()
                        {}
                    };
                    tokio::select! {
                        () = relay => {}
                        () = sender.closed() => {}
                    }
                });
                length
            }
        };
        let length = length.map(|length| (header::CONTENT_LENGTH, length.to_string()));
        let name = (header::CONTENT_DISPOSITION, format!("attachment; filename=\"{}\"", self.name));
        Ok(with_headers(
            response::streamed(self.media_type, chunks, client),
            length.into_iter().chain([name]),
        ))
    }
}

/// Gives its length.
async fn send_file(site: &Site, path: PathBuf, sender: mpsc::Sender<Bytes>) -> Result<u64, ServiceError> {
    let open = move || {
        File::open(&path)
            .and_then(|file| Ok((file.metadata()?.len(), Arc::new(file))))
            .map_err(|why| ServiceError::Internal(format!("cannot read {}: {why}", path.display())))
    };
    let (length, file) = off_thread(open).await?;
    site.detach(async move {
        while let Some(chunk) = next_chunk(file.clone()).await
            && sender.send(chunk).await.is_ok()
        {}
    });
    Ok(length)
}

async fn next_chunk(file: Arc<File>) -> Option<Bytes> {
    let read = move || {
        let mut chunk = Vec::new();
        let length = (&*file).take(CHUNK_BYTES).read_to_end(&mut chunk).ok()?;
        (length > 0).then(|| chunk.into())
    };
    tokio::task::spawn_blocking(read).await.ok()?
}
