//! Messages to and from the server.
//!
//! The driver speaks the protocol itself, over `postgres-protocol`, because it takes rows off the
//! socket by the thousand, chooses each column's format and sends statements without waiting.

use std::io::{self, ErrorKind};
use std::ops::Range;
use std::thread;
use std::time::{Duration, Instant};

use bytes::BytesMut;
use postgres_protocol::IsNull;
use postgres_protocol::message::frontend;

use super::socket::Socket;
use crate::{Failure, Interrupt, Result, Statement};

/// A message's tag and length.
pub(super) const HEADER: usize = 5;
const READ_AT_ONCE: usize = 256 << 10;
/// The server sends 8 KB at a time. Waking for each costs it a third more CPU than leaving it to
/// run for this long.
const NAP: Duration = Duration::from_micros(400);

pub(super) struct Wire {
    pub socket: Socket,
    /// Messages that `flush` will send.
    pub out: BytesMut,
    pub interrupt: Interrupt,
    pub deadline: Option<Instant>,
    inbox: Vec<u8>,
    unread: Range<usize>,
}

impl Wire {
    pub fn new(socket: Socket, interrupt: Interrupt, deadline: Option<Instant>) -> Wire {
        Wire { socket, out: BytesMut::new(), interrupt, deadline, inbox: Vec::new(), unread: 0..0 }
    }

    pub fn parse(&mut self, name: &str, sql: &str, types: &[u32]) -> Result<()> {
        frontend::parse(name, sql, types.iter().copied(), &mut self.out).map_err(unsendable)
    }

    /// Queues a parsed statement with its values as text. A format is 0 for text, 1 for binary.
    pub fn bind(&mut self, name: &str, statement: &Statement, formats: &[i16]) -> Result<()> {
        let values = statement.values.iter().map(restage_data::Value::to_text);
        bind(&mut self.out, name, values, formats)
    }

    pub fn flush(&mut self) -> Result<()> {
        let out = std::mem::take(&mut self.out);
        let sent = self.send(&out);
        self.out = out;
        self.out.clear();
        sent
    }

    /// Keeps reading meanwhile, since a server whose answers are not read stops reading too.
    pub fn send(&mut self, mut bytes: &[u8]) -> Result<()> {
        while !bytes.is_empty() || !self.socket.is_flushed() {
            match self.socket.write(bytes) {
                Ok(count) => bytes = &bytes[count..],
                Err(error) if error.kind() == ErrorKind::WouldBlock => {
                    if !self.receive()? {
                        self.wait(true)?;
                    }
                }
                Err(error) => {
                    while self.receive()? {}
                    return Err(self.lost(error));
                }
            }
        }
        Ok(())
    }

    /// Reads what has arrived, and says whether there was anything.
    pub fn receive(&mut self) -> Result<bool> {
        if self.unread.is_empty() {
            self.unread = 0..0;
        }
        if self.inbox.len() - self.unread.end < READ_AT_ONCE / 32 {
            self.inbox.copy_within(self.unread.clone(), 0);
            self.unread = 0..self.unread.len();
            let room = (2 * self.unread.end + READ_AT_ONCE / 8).max(self.inbox.len());
            self.inbox.resize(room, 0);
        }
        match self.socket.read(&mut self.inbox[self.unread.end..]) {
            Ok(0) => Err(self.lost("the server closed it")),
            Ok(count) => {
                self.unread.end += count;
                Ok(true)
            }
            Err(error) if error.kind() == ErrorKind::WouldBlock => Ok(false),
            Err(error) => Err(self.lost(error)),
        }
    }

    /// The server's last word, if it had one.
    fn lost(&mut self, cause: impl std::fmt::Display) -> Failure {
        while let Some((tag, body)) = self.arrived() {
            if tag == b'E' {
                return failure(body);
            }
        }
        Failure::connection_lost(cause)
    }

    pub fn wait(&mut self, to_write: bool) -> Result<()> {
        self.interrupt.check()?;
        if self.deadline.is_some_and(|deadline| Instant::now() > deadline) {
            return Err(Failure::cannot_connect("the server did not answer in time"));
        }
        self.socket.wait(to_write, Interrupt::TICK).map_err(Failure::connection_lost)
    }

    /// The tag and whole size of the message at this offset among the unread bytes, if all of it is here.
    #[inline]
    fn peek(&self, offset: usize) -> Option<(u8, usize)> {
        let rest = &self.inbox[self.unread.start + offset..self.unread.end];
        let [tag, length @ ..] = *rest.first_chunk::<HEADER>()?;
        let size = (u32::from_be_bytes(length) as usize + 1).max(HEADER);
        (size <= rest.len()).then_some((tag, size))
    }

    fn consume(&mut self, size: usize) -> &[u8] {
        self.unread.start += size;
        &self.inbox[self.unread.start - size..self.unread.start]
    }

    /// The next message, if it has been received.
    pub fn arrived(&mut self) -> Option<(u8, &[u8])> {
        let (tag, size) = self.peek(0)?;
        Some((tag, &self.consume(size)[HEADER..]))
    }

    pub fn next(&mut self) -> Result<(u8, &[u8])> {
        loop {
            if let Some((tag, size)) = self.peek(0) {
                return Ok((tag, &self.consume(size)[HEADER..]));
            }
            if !self.receive()? {
                self.wait(false)?;
            }
        }
    }

    /// The one byte that answers a request for TLS. Anything after it would be unprotected.
    pub fn lone_byte(&mut self) -> Result<Option<u8>> {
        while !self.receive()? {
            self.wait(false)?;
        }
        let answer = self.consume(self.unread.len());
        Ok(answer.first().copied().filter(|_| answer.len() == 1))
    }

    /// Appends whole row messages to `rows`, and where each one's values start to `starts`, until
    /// it has `most` bytes or another kind of message comes next.
    pub fn take_rows(
        &mut self,
        rows: &mut Vec<u8>,
        starts: &mut Vec<u32>,
        most: usize,
    ) -> Result<()> {
        let mut rested = true;
        loop {
            let mut size = 0;
            let ended = loop {
                match self.peek(size) {
                    _ if rows.len() + size >= most => break true,
                    Some((b'D', next)) => {
                        starts.push((rows.len() + size + HEADER + 2) as u32);
                        size += next;
                    }
                    other => break other.is_some(),
                }
            };
            rows.extend_from_slice(self.consume(size));
            if ended {
                return self.interrupt.check();
            }
            if rows.len() >= READ_AT_ONCE / 16 && self.inbox.len() < READ_AT_ONCE {
                self.inbox.resize(READ_AT_ONCE, 0);
            }
            if self.receive()? {
                rested = false;
            } else if rested || rows.len() < READ_AT_ONCE / 16 {
                self.wait(false)?;
            } else {
                thread::sleep(NAP);
                rested = true;
            }
        }
    }
}

/// Queues Bind and Execute.
pub(super) fn bind(
    out: &mut BytesMut,
    name: &str,
    values: impl Iterator<Item = Option<String>>,
    formats: &[i16],
) -> Result<()> {
    let write = |value: Option<String>, out: &mut BytesMut| {
        Ok(value.map_or(IsNull::Yes, |text| {
            out.extend_from_slice(text.as_bytes());
            IsNull::No
        }))
    };
    frontend::bind("", name, [], values, write, formats.iter().copied(), out)
        .map_err(|_| Failure::general("the statement has too many values, or too long a one"))?;
    frontend::execute("", 0, out).map_err(unsendable)
}

pub(super) fn unsendable(error: io::Error) -> Failure {
    Failure::general(format!("this cannot be sent to PostgreSQL: {error}"))
}

/// Takes a message's body apart.
pub(super) struct Body<'a>(pub &'a [u8]);

impl<'a> Body<'a> {
    pub fn bytes<const N: usize>(&mut self) -> Result<[u8; N]> {
        let (bytes, rest) = self.0.split_first_chunk().ok_or_else(garbled)?;
        self.0 = rest;
        Ok(*bytes)
    }

    pub fn int(&mut self) -> Result<i32> {
        self.bytes().map(i32::from_be_bytes)
    }

    /// Text that ends with a NUL.
    pub fn text(&mut self) -> String {
        let text = self.0.split(|byte| *byte == 0).next().unwrap_or_default();
        self.0 = self.0.get(text.len() + 1..).unwrap_or_default();
        String::from_utf8_lossy(text).into_owned()
    }

    /// One value of a row; nothing for NULL.
    #[inline(always)]
    pub fn value(&mut self) -> Result<Option<&'a [u8]>> {
        let Ok(length) = usize::try_from(self.int()?) else { return Ok(None) };
        let (value, rest) = self.0.split_at_checked(length).ok_or_else(garbled)?;
        self.0 = rest;
        Ok(Some(value))
    }
}

#[cold]
pub(super) fn garbled() -> Failure {
    Failure::new("08P01", "the server's answer is not PostgreSQL's protocol")
}

/// An error message's fields as one sentence.
pub(super) fn failure(body: &[u8]) -> Failure {
    let fields: Vec<_> = body.split(|byte| *byte == 0).filter_map(<[u8]>::split_first).collect();
    let field = |code: u8| {
        fields.iter().find(|(own, _)| **own == code).map(|(_, text)| String::from_utf8_lossy(text))
    };
    let mut failure = Failure::new(&field(b'C').unwrap_or_default(), "");
    let mut parts: Vec<_> = [b'M', b'D'].into_iter().filter_map(field).collect();
    // Following this hint would lose other tables' rows, or views.
    parts.extend(field(b'H').filter(|hint| !hint.contains("CASCADE")));
    if let Some(context) = field(b'W') {
        let copy = context.lines().find(|line| line.starts_with("COPY "));
        match copy.and_then(|line| line.split_once(", line ")) {
            Some((_, place)) => {
                let digits = place.bytes().take_while(u8::is_ascii_digit).count();
                failure.row =
                    place[..digits].parse::<u64>().ok().and_then(|line| line.checked_sub(1));
                let column = place[digits..].strip_prefix(", column ");
                parts.extend(column.map(|column| format!("in column {column}").into()));
            }
            None => parts.push(context),
        }
    }
    let parts: Vec<_> =
        parts.iter().map(|part| part.trim_end_matches('.').replace('\n', ", ")).collect();
    Failure { message: parts.join("; "), ..failure }
}
