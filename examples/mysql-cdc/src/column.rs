//! Column types, and the one JSON form of their values that the snapshot and the binlog share.

use anyhow::{Context, Result, bail, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use jiff::Timestamp;
use mysql::Value;
use mysql::consts::ColumnType::{self, *};
use mysql_common::collations::{Collation, CollationId};
use serde_json::{Map, Value as Json};

use crate::event::Row;

pub struct Column {
    pub name: String,
    pub kind: Kind,
}

pub enum Kind {
    Number,
    /// The driver reads a signed `MEDIUMINT` from the binlog without extending its sign.
    SignedMedium,
    Decimal,
    Bit,
    Year,
    Date,
    DateTime,
    Timestamp,
    Time,
    Text(Charset),
    /// The binlog drops the zeros that fill a `BINARY` up to its width.
    Binary {
        width: usize,
    },
    /// The binlog has an index into the labels, where a query has text.
    Enum(Vec<String>),
    /// The binlog has a bit for each label, where a query has text.
    Set(Vec<String>),
}

impl Column {
    pub fn of_result(column: &mysql::Column) -> Result<Self> {
        let name = column.name_str().into_owned();
        let (collation, digits) = (column.character_set(), column.decimals());
        let kind = Kind::of(column.column_type(), collation, digits)
            .with_context(|| format!("column {name}"))?;
        Ok(Self { name, kind })
    }
}

pub fn encode(columns: &[Column], values: Vec<Value>) -> Result<Row> {
    ensure!(
        values.len() == columns.len(),
        "a row lacks columns: binlog_row_image must be FULL in every session"
    );
    let mut row = Map::new();
    for (Column { name, kind }, value) in columns.iter().zip(values) {
        let json = kind.json(value).with_context(|| format!("column {name}"))?;
        row.insert(name.clone(), json);
    }
    Ok(serde_json::value::to_raw_value(&row)?)
}

impl Kind {
    /// `digits` is the precision of a `TIME`'s fraction.
    pub fn of(column_type: ColumnType, collation: u16, digits: u8) -> Result<Self> {
        Ok(match column_type {
            MYSQL_TYPE_TINY | MYSQL_TYPE_SHORT | MYSQL_TYPE_INT24 | MYSQL_TYPE_LONG
            | MYSQL_TYPE_LONGLONG | MYSQL_TYPE_FLOAT | MYSQL_TYPE_DOUBLE => Self::Number,
            MYSQL_TYPE_NEWDECIMAL => Self::Decimal,
            MYSQL_TYPE_BIT => Self::Bit,
            MYSQL_TYPE_YEAR => Self::Year,
            MYSQL_TYPE_DATE | MYSQL_TYPE_NEWDATE => Self::Date,
            MYSQL_TYPE_DATETIME | MYSQL_TYPE_DATETIME2 => Self::DateTime,
            MYSQL_TYPE_TIMESTAMP | MYSQL_TYPE_TIMESTAMP2 => Self::Timestamp,
            // At these two precisions the driver misreads negative times in the binlog.
            MYSQL_TYPE_TIME | MYSQL_TYPE_TIME2 if matches!(digits, 1 | 2) => {
                bail!("the type TIME({digits}) is not supported")
            }
            MYSQL_TYPE_TIME | MYSQL_TYPE_TIME2 => Self::Time,
            MYSQL_TYPE_STRING | MYSQL_TYPE_VARCHAR | MYSQL_TYPE_VAR_STRING | MYSQL_TYPE_BLOB => {
                match CollationId::from(collation) {
                    CollationId::BINARY => Self::Binary { width: 0 },
                    _ => Self::Text(Charset::of(collation)?),
                }
            }
            other => {
                let name = format!("{other:?}").replace("MYSQL_TYPE_", "");
                bail!("the type {name} is not supported")
            }
        })
    }

    fn json(&self, value: Value) -> Result<Json> {
        Ok(match (self, value) {
            (_, Value::NULL) => Json::Null,
            (Self::Number | Self::Year, Value::Int(n)) => n.into(),
            (Self::Number | Self::Year, Value::UInt(n)) => n.into(),
            // By way of text, so that 0.1 does not widen to 0.10000000149011612.
            (Self::Number, Value::Float(x)) => x.to_string().parse::<f64>()?.into(),
            (Self::Number, Value::Double(x)) => x.into(),
            (Self::SignedMedium, Value::Int(n)) => (n << 40 >> 40).into(),
            (Self::Decimal, Value::Bytes(text)) => decimal(str::from_utf8(&text)?).into(),
            (Self::Bit, Value::Bytes(bytes)) => big_endian(bytes.iter()).into(),
            (Self::Year, Value::Bytes(text)) => match str::from_utf8(&text)? {
                // The driver adds 1900 to the zero year too.
                "1900" => 0.into(),
                year => year.parse::<u16>()?.into(),
            },
            (_, Value::Date(year, month, day, hour, minute, second, micros)) => {
                let date = format!("{year:04}-{month:02}-{day:02}");
                let time = clock(hour.into(), minute, second, micros);
                match self {
                    Self::Date => date.into(),
                    Self::Timestamp => format!("{date}T{time}Z").into(),
                    _ => format!("{date}T{time}").into(),
                }
            }
            (Self::Timestamp, Value::Bytes(text)) => unix_time(str::from_utf8(&text)?)?.into(),
            (Self::Time, Value::Time(negative, days, hours, minutes, seconds, micros)) => {
                let time = clock(days * 24 + u32::from(hours), minutes, seconds, micros);
                format!("{}{time}", if negative { "-" } else { "" }).into()
            }
            (Self::Text(charset), Value::Bytes(bytes)) => charset.decode(bytes)?.into(),
            (Self::Binary { width }, Value::Bytes(mut bytes)) => {
                bytes.resize(bytes.len().max(*width), 0);
                BASE64_STANDARD.encode(bytes).into()
            }
            (Self::Enum(_), Value::Int(0)) => "".into(),
            (Self::Enum(labels), Value::Int(n)) => {
                let label = labels.get(n as usize - 1).context("a label is missing")?;
                label.as_str().into()
            }
            (Self::Set(labels), Value::Bytes(bytes)) => {
                let bits = big_endian(bytes.iter().rev());
                let members = (0..labels.len()).filter(|i| bits >> i & 1 == 1);
                let members: Vec<_> = members.map(|i| labels[i].as_str()).collect();
                members.join(",").into()
            }
            _ => bail!("a value does not match the column's type"),
        })
    }
}

pub enum Charset {
    Utf8,
    Latin1,
}

impl Charset {
    pub fn of(collation: u16) -> Result<Self> {
        match Collation::resolve(collation.into()).charset() {
            "utf8mb4" | "utf8mb3" | "ascii" => Ok(Self::Utf8),
            "latin1" => Ok(Self::Latin1),
            other => bail!("the character set {other} is not supported"),
        }
    }

    pub fn decode(&self, bytes: Vec<u8>) -> Result<String> {
        Ok(match self {
            Self::Utf8 => String::from_utf8(bytes)?,
            // MySQL's latin1 is Windows-1252.
            Self::Latin1 => {
                let (text, _) = encoding_rs::WINDOWS_1252.decode_without_bom_handling(&bytes);
                text.into_owned()
            }
        })
    }
}

/// Drops leading zeros, on which the two sources do not agree.
fn decimal(text: &str) -> String {
    let (sign, digits) = text.split_at(text.starts_with('-').into());
    let digits = digits.trim_start_matches('0');
    let below_one = digits.is_empty() || digits.starts_with('.');
    format!("{sign}{}{digits}", if below_one { "0" } else { "" })
}

fn big_endian<'a>(bytes: impl Iterator<Item = &'a u8>) -> u64 {
    bytes.fold(0, |n, &byte| n << 8 | u64::from(byte))
}

fn clock(hours: u32, minutes: u8, seconds: u8, micros: u32) -> String {
    format!("{hours:02}:{minutes:02}:{seconds:02}.{micros:06}")
}

/// The driver gives a binlog's `TIMESTAMP` as `SECONDS` or `SECONDS.MICROS`.
fn unix_time(text: &str) -> Result<String> {
    let (seconds, micros) = text.split_once('.').unwrap_or((text, "0"));
    Ok(match (seconds.parse()?, micros.parse::<i32>()?) {
        (0, 0) => "0000-00-00T00:00:00.000000Z".to_owned(),
        (seconds, micros) => format!("{:.6}", Timestamp::new(seconds, micros * 1000)?),
    })
}
