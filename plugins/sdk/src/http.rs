//! Requests to the hosts that the plugin was granted.

use serde::de::DeserializeOwned;

use crate::Result;
use crate::bindings::restage::plugin::http::send;
pub use crate::bindings::restage::plugin::http::{Request, Response};
use crate::data::quoted;

impl Request {
    pub fn get(url: &str) -> Request {
        Request { method: "GET".into(), url: url.into(), headers: Vec::new(), body: Vec::new() }
    }

    pub fn header(mut self, name: &str, value: &str) -> Request {
        self.headers.push((name.into(), value.into()));
        self
    }

    /// Any status is an answer.
    pub fn send(&self) -> Result<Response> {
        send(self)
    }
}

impl Response {
    /// The body of a successful answer.
    pub fn json<T: DeserializeOwned>(&self) -> Result<T> {
        if !(200..300).contains(&self.status) {
            let body = quoted(&String::from_utf8_lossy(&self.body));
            return Err(format!("the server answered with status {}: {body}", self.status));
        }
        serde_json::from_slice(&self.body)
            .map_err(|error| format!("the server's answer is not the JSON expected: {error}"))
    }
}
