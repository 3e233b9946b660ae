//! Runs a query, and takes its rows off the wire undecoded.

use postgres_protocol::message::frontend;
use restage_data::{DataType, Field, NativeType};

use super::DIALECT;
use super::client::Client;
use super::decode::{self, RawRows};
use super::types::Type;
use super::wire::{self, Body, unsendable};
use crate::{Failure, Result, Statement};

const BATCH_BYTES: usize = 1 << 20;

pub(super) struct Query {
    statement: Statement,
    columns: Vec<(String, Type)>,
    natives: Vec<String>,
    state: State,
    /// The size of the largest batch so far, which the next is likely to have too.
    largest: usize,
}

#[derive(PartialEq)]
enum State {
    Prepared,
    Running,
    Done,
}

impl Query {
    /// The same text as the `last` query's, with other values, needs no asking, and starts at once.
    pub fn prepare(
        client: &mut Client,
        statement: &Statement,
        last: Option<Query>,
    ) -> Result<Query> {
        let statement = statement.clone();
        match last {
            Some(last) if last.statement.text == statement.text && last.statement != statement => {
                let mut query = Query { statement, ..last };
                query.run(client).map(|()| query)
            }
            _ => {
                let columns = columns_of(client, &statement.text)?;
                let natives = native_names(client, &columns)?;
                Ok(Query { statement, columns, natives, state: State::Prepared, largest: 0 })
            }
        }
    }

    pub fn fields(&self) -> Vec<Field> {
        let field = |((name, ty), native): (&(String, Type), &String)| Field {
            native: Some(NativeType { dialect: DIALECT.into(), name: native.clone() }),
            ..Field::new(name, ty.data_type().unwrap_or(DataType::TEXT))
        };
        self.columns.iter().zip(&self.natives).map(field).collect()
    }

    pub fn fetch(&mut self, client: &mut Client, types: &[DataType]) -> Result<Option<RawRows>> {
        if self.state == State::Prepared {
            self.run(client)?;
        }
        if self.state == State::Done {
            return Ok(None);
        }
        let (mut bytes, mut starts) =
            (Vec::with_capacity(self.largest + self.largest / 8), Vec::new());
        while self.state == State::Running && bytes.len() < BATCH_BYTES {
            client.wire.take_rows(&mut bytes, &mut starts, BATCH_BYTES)?;
            if bytes.len() >= BATCH_BYTES {
                break;
            }
            let outcome = client.step(|tag, body| match tag {
                b'T' if described(body)? != self.columns => {
                    Err(Failure::new("0A000", "the columns changed while they were being read"))
                }
                _ => Ok(()),
            })?;
            if outcome.is_err() || !client.busy {
                self.state = State::Done;
                outcome.and(client.finish(|_, _| Ok(())))?;
            }
        }
        self.largest = bytes.len().max(self.largest).min(BATCH_BYTES);
        let own = self.columns.iter().map(|(_, ty)| ty.data_type().unwrap_or(DataType::TEXT));
        let types = own.zip(types.iter().copied()).collect();
        Ok((!starts.is_empty()).then_some(RawRows { bytes, starts, types }))
    }

    fn run(&mut self, client: &mut Client) -> Result<()> {
        let binary =
            |(_, ty): &(String, Type)| ty.data_type().is_some_and(decode::is_binary).into();
        let formats: Vec<i16> = self.columns.iter().map(binary).collect();
        client.wire.parse("", &self.statement.text, &[])?;
        frontend::describe(b'S', "", &mut client.wire.out).map_err(unsendable)?;
        client.wire.bind("", &self.statement, &formats)?;
        self.state = State::Running;
        client.sync()
    }
}

/// The columns that a statement would give. It does not run.
pub(super) fn columns_of(client: &mut Client, sql: &str) -> Result<Vec<(String, Type)>> {
    client.wire.parse("", sql, &[])?;
    frontend::describe(b'S', "", &mut client.wire.out).map_err(unsendable)?;
    client.sync()?;
    let mut columns = Vec::new();
    client.finish(|tag, body| {
        if tag == b'T' {
            columns = described(body)?;
        }
        Ok(())
    })?;
    Ok(columns)
}

fn described(body: &[u8]) -> Result<Vec<(String, Type)>> {
    let mut body = Body(body);
    let columns = (0..u16::from_be_bytes(body.bytes()?)).map(|_| {
        let (name, _table_and_column) = (body.text(), body.bytes::<6>()?);
        let (oid, _size) = (body.int()? as u32, body.bytes::<2>()?);
        let (modifier, _format) = (body.int()?, body.bytes::<2>()?);
        Ok((name, Type { oid, modifier }))
    });
    columns.collect()
}

fn native_names(client: &mut Client, columns: &[(String, Type)]) -> Result<Vec<String>> {
    let unknown = columns.iter().filter(|(_, ty)| ty.name().is_none());
    let calls: Vec<_> = unknown
        .map(|(_, ty)| format!("pg_catalog.format_type({}, {})", ty.oid, ty.modifier))
        .collect();
    let mut asked = Vec::new().into_iter();
    if !calls.is_empty() {
        client.queue(&format!("SELECT {}", calls.join(", ")).as_str().into(), &[])?;
        asked = client.rows()?.pop().unwrap_or_default().into_iter();
    }
    let name = |(_, ty): &(String, Type)| ty.name().or_else(|| asked.next().flatten());
    columns.iter().map(name).collect::<Option<_>>().ok_or_else(wire::garbled)
}
