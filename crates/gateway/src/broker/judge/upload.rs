//! A request's body, of which the start can be read before any of it is sent on.

use std::pin::Pin;
use std::task::{Context, Poll};

use http_body_util::BodyExt;
use hyper::body::{Body, Bytes, Frame, Incoming};
use tokio::time::timeout;

use crate::broker::exchange::IDLE_TIMEOUT;

pub(crate) struct Upload {
    /// What has been read. It is sent first, as it came.
    held: Option<Bytes>,
    rest: Incoming,
}

impl Upload {
    pub(crate) fn new(body: Incoming) -> Self {
        Self { held: None, rest: body }
    }

    /// Reads on, and adds to `seen`, which may hold `limit` bytes. Returns false at the end.
    pub(super) async fn read(
        &mut self,
        seen: &mut Vec<u8>,
        limit: usize,
    ) -> Result<bool, &'static str> {
        let next = timeout(IDLE_TIMEOUT, self.rest.frame())
            .await
            .ok()
            .and_then(|own| own.transpose().ok());
        let Some(frame) = next.ok_or("its body did not arrive")? else { return Ok(false) };
        seen.extend_from_slice(frame.data_ref().ok_or("it has trailers")?);
        if seen.len() > limit {
            return Err("its body must be read before it is sent on, and is too large for that");
        }
        Ok(true)
    }

    /// Gives back all that was read.
    pub(super) fn put_back(&mut self, seen: Vec<u8>) {
        self.held = (!seen.is_empty()).then(|| seen.into());
    }

    /// Reads all the rest, and keeps none.
    pub(crate) async fn discard(mut self) {
        while let Ok(Some(Ok(_))) = timeout(IDLE_TIMEOUT, self.rest.frame()).await {}
    }
}

impl Body for Upload {
    type Data = Bytes;
    type Error = hyper::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<hyper::Result<Frame<Bytes>>>> {
        match self.held.take() {
            Some(bytes) => Poll::Ready(Some(Ok(Frame::data(bytes)))),
            None => Pin::new(&mut self.rest).poll_frame(context),
        }
    }

    fn is_end_stream(&self) -> bool {
        self.held.is_none() && self.rest.is_end_stream()
    }
}
