//! Connects, encrypts and logs in.

use std::io::ErrorKind;
use std::sync::Arc;
use std::time::{Duration, Instant};

use postgres_protocol::authentication::md5_hash;
use postgres_protocol::authentication::sasl::{ChannelBinding, SCRAM_SHA_256, ScramSha256};
use postgres_protocol::message::frontend;
use rustls::ClientConnection;

use super::settings::{Encryption, Settings};
use super::socket::Socket;
use super::wire::{Body, Wire, failure, garbled, unsendable};
use crate::{Failure, Interrupt, Result};

/// What lets another connection cancel this one's statement.
#[derive(Clone, Copy, Default)]
pub(super) struct CancelKey(i32, i32);

/// The wire keeps the deadline for connecting.
pub(super) fn log_in(settings: &Settings, interrupt: &Interrupt) -> Result<(Wire, CancelKey)> {
    const TURNED_AWAY: &str = "28000";
    let mut first_refusal = None;
    for encryption in settings.encryption {
        let attempt = open(settings, *encryption, settings.connect_timeout, interrupt)
            .and_then(|mut wire| authenticate(&mut wire, settings).map(|key| (wire, key)));
        match attempt {
            Err(refusal) if refusal.state == TURNED_AWAY => first_refusal.get_or_insert(refusal),
            Err(failure) if failure.state == "08001" => {
                return Err(first_refusal.unwrap_or(failure));
            }
            other => return other,
        };
    }
    Err(first_refusal.unwrap_or_else(garbled))
}

/// Asks the server to stop a statement, which it would otherwise run on with its locks held.
pub(super) fn cancel(settings: &Settings, encrypted: bool, key: CancelKey) -> Result<()> {
    let encryption = if encrypted { Encryption::Always } else { Encryption::Never };
    let mut wire = open(settings, encryption, Duration::from_secs(2), &Interrupt::never())?;
    frontend::cancel_request(key.0, key.1, &mut wire.out);
    wire.flush()
}

fn open(
    settings: &Settings,
    encryption: Encryption,
    timeout: Duration,
    interrupt: &Interrupt,
) -> Result<Wire> {
    let (deadline, own) = (Instant::now() + timeout, settings.clone());
    let socket = interrupt.abandoning(move || {
        Socket::open(&own, timeout).map_err(|error| Failure::cannot_connect(error.to_string()))
    })?;
    let mut wire = Wire::new(socket, interrupt.clone(), Some(deadline));
    if encryption == Encryption::Never || settings.socket_file().is_some() {
        return Ok(wire);
    }
    frontend::ssl_request(&mut wire.out);
    wire.flush()?;
    match wire.lone_byte()? {
        Some(b'S') => shake_hands(&mut wire, settings)?,
        Some(b'N') if encryption == Encryption::IfOffered => {}
        Some(b'N') => {
            return Err(Failure::cannot_connect("the server has no TLS, which sslmode asks for"));
        }
        _ => return Err(garbled()),
    }
    Ok(wire)
}

fn shake_hands(wire: &mut Wire, settings: &Settings) -> Result<()> {
    let refused = |error: &dyn std::error::Error| Failure::cannot_connect(format!("TLS: {error}"));
    let name = settings.host.clone().try_into().map_err(|error| refused(&error))?;
    let tls = ClientConnection::new(Arc::new(settings.tls.config()?), name);
    wire.socket.tls = Some(Box::new(tls.map_err(|error| refused(&error))?));
    let is_shaking = |wire: &Wire| wire.socket.tls.as_ref().is_some_and(|tls| tls.is_handshaking());
    while is_shaking(wire) {
        wire.flush()?;
        wire.wait(false)?;
        match wire.socket.read(&mut [0]) {
            Err(error) if error.kind() == ErrorKind::WouldBlock => {}
            Err(error) => return Err(refused(&error)),
            Ok(_) => return Err(garbled()),
        }
    }
    Ok(())
}

fn authenticate(wire: &mut Wire, settings: &Settings) -> Result<CancelKey> {
    let parameters = [
        ("user", settings.user.as_str()),
        ("database", &settings.database),
        ("application_name", &settings.application),
        ("options", &settings.options),
        ("client_encoding", "UTF8"),
        ("DateStyle", "ISO"),
        ("standard_conforming_strings", "on"),
    ];
    let parameters = parameters.into_iter().filter(|(_, value)| !value.is_empty());
    frontend::startup_message(parameters, &mut wire.out).map_err(unsendable)?;
    let (mut key, mut scram) = (CancelKey::default(), None);
    loop {
        wire.flush()?;
        match wire.next()? {
            (b'R', request) => {
                let request = request.to_vec();
                answer(wire, settings, Body(&request), &mut scram)?;
            }
            (b'K', body) => {
                let mut body = Body(body);
                key = CancelKey(body.int()?, body.int()?);
            }
            (b'E', body) => return Err(failure(body)),
            (b'Z', _) => return Ok(key),
            _ => {}
        }
    }
}

fn answer(
    wire: &mut Wire,
    settings: &Settings,
    mut request: Body,
    scram: &mut Option<ScramSha256>,
) -> Result<()> {
    let missing = || Failure::new("28P01", "the server wants a password, and none is set");
    let password = || settings.password.as_deref().map(str::as_bytes).ok_or_else(missing);
    let out = &mut wire.out;
    match (request.int()?, scram.take()) {
        (0, None) => Ok(()),
        (3, None) => frontend::password_message(password()?, out),
        (5, None) => {
            let hash = md5_hash(settings.user.as_bytes(), password()?, request.bytes()?);
            frontend::password_message(hash.as_bytes(), out)
        }
        (10, None) => {
            let exchange =
                scram.insert(ScramSha256::new(password()?, ChannelBinding::unsupported()));
            frontend::sasl_initial_response(SCRAM_SHA_256, exchange.message(), out)
        }
        (11, Some(exchange)) => {
            let exchange = scram.insert(exchange);
            exchange
                .update(request.0)
                .and_then(|()| frontend::sasl_response(exchange.message(), out))
        }
        (12, Some(mut exchange)) => exchange.finish(request.0),
        _ => {
            let message = "the server wants a login other than by password or certificate";
            return Err(Failure::cannot_connect(message));
        }
    }
    .map_err(|error| Failure::cannot_connect(format!("cannot log in: {error}")))
}
