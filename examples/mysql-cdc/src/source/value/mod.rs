//! Column types, and the one JSON form of their values that the snapshot and the binlog share.

mod charset;
mod variants;

use anyhow::{Context, Result, bail};
use base64::prelude::{BASE64_STANDARD, Engine};
use jiff::Timestamp;
use mysql::Value;
use mysql::consts::ColumnType::{self, *};
use serde::{Serialize, Serializer};
use serde_json::{Value as Json, json};

pub use self::charset::Charset;
use crate::event::Row;
use crate::filter::EXCLUDE;

pub struct Column {
    pub name: String,
    pub kind: Kind,
}

pub enum Kind {
    Number,
    Decimal,
    Bit,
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
    Enum(Labels),
    /// The binlog has a bit for each label, where a query has text.
    Set(Labels),
    Geometry,
    Vector,
}

impl Column {
    pub fn of_result(column: &mysql::Column) -> Result<Self> {
        let name = column.name_str().into_owned();
        let kind = Kind::of(column.column_type(), column.character_set())
            .with_context(|| format!("column {name}"))?;
        Ok(Self { name, kind })
    }
}

pub fn encode(columns: &[Column], values: Vec<Value>) -> Result<Row> {
    struct Object<'a>(Vec<(&'a str, Json)>);

    impl Serialize for Object<'_> {
        fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
            serializer.collect_map(self.0.iter().map(|(name, value)| (name, value)))
        }
    }

    let mut row = Object(Vec::with_capacity(columns.len()));
    for (Column { name, kind }, value) in columns.iter().zip(values) {
        let json = kind.json(value).with_context(|| format!("column {name}"))?;
        row.0.push((name, json));
    }
    Ok(serde_json::value::to_raw_value(&row)?)
}

/// The context for an error that is about one table, with the way past it.
pub fn unreadable(table: &str) -> String {
    format!("a captured table cannot be read ({EXCLUDE} can leave it out): table {table}")
}

impl Kind {
    pub fn of(column_type: ColumnType, collation: u16) -> Result<Self> {
        Ok(match column_type {
            MYSQL_TYPE_TINY | MYSQL_TYPE_SHORT | MYSQL_TYPE_INT24 | MYSQL_TYPE_LONG
            | MYSQL_TYPE_LONGLONG | MYSQL_TYPE_FLOAT | MYSQL_TYPE_DOUBLE | MYSQL_TYPE_YEAR => {
                Self::Number
            }
            MYSQL_TYPE_NEWDECIMAL => Self::Decimal,
            MYSQL_TYPE_BIT => Self::Bit,
            MYSQL_TYPE_DATE | MYSQL_TYPE_NEWDATE => Self::Date,
            MYSQL_TYPE_DATETIME | MYSQL_TYPE_DATETIME2 => Self::DateTime,
            MYSQL_TYPE_TIMESTAMP | MYSQL_TYPE_TIMESTAMP2 => Self::Timestamp,
            MYSQL_TYPE_TIME | MYSQL_TYPE_TIME2 => Self::Time,
            MYSQL_TYPE_STRING | MYSQL_TYPE_VARCHAR | MYSQL_TYPE_VAR_STRING | MYSQL_TYPE_BLOB => {
                Self::string(collation, 0)?
            }
            // A document stays text, which keeps its numbers exact and its `null` apart from `NULL`.
            MYSQL_TYPE_JSON => Self::Text(Charset::UTF8),
            MYSQL_TYPE_GEOMETRY => Self::Geometry,
            MYSQL_TYPE_VECTOR => Self::Vector,
            other => {
                let name = format!("{other:?}").replace("MYSQL_TYPE_", "");
                bail!("the type {name} is not supported")
            }
        })
    }

    pub fn string(collation: u16, width: usize) -> Result<Self> {
        Ok(match collation {
            Charset::BINARY_COLLATION => Self::Binary { width },
            _ => Self::Text(Charset::of(collation)?),
        })
    }

    pub fn json(&self, value: Value) -> Result<Json> {
        Ok(match (self, value) {
            (_, Value::NULL) => Json::Null,
            (Self::Number, Value::Int(n)) => n.into(),
            (Self::Number, Value::UInt(n)) => n.into(),
            (Self::Number, Value::Float(x)) => float(x)?,
            (Self::Number, Value::Double(x)) => x.into(),
            (Self::Decimal, Value::Bytes(text)) => decimal(str::from_utf8(&text)?).into(),
            (Self::Bit, Value::Bytes(bytes)) => big_endian(bytes.iter()).into(),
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
            (Self::Text(charset), Value::Bytes(bytes)) => charset.decode(&bytes)?.into(),
            (Self::Binary { width }, Value::Bytes(mut bytes)) => {
                bytes.resize(bytes.len().max(*width), 0);
                BASE64_STANDARD.encode(bytes).into()
            }
            (Self::Enum(_), Value::Int(0)) => "".into(),
            (Self::Enum(labels), Value::Int(n)) => labels.join([n as usize - 1])?,
            (Self::Set(labels), Value::Bytes(bytes)) => {
                let bits = big_endian(bytes.iter().rev());
                labels.join((0..64).filter(|i| bits >> i & 1 == 1))?
            }
            // An empty value gets into a `NOT NULL` column that is added to a table with rows.
            (Self::Geometry, Value::Bytes(bytes)) => {
                let (srid, wkb) = bytes.split_first_chunk().unwrap_or((&[0; 4], &[]));
                json!({"wkb": BASE64_STANDARD.encode(wkb), "srid": u32::from_le_bytes(*srid)})
            }
            (Self::Vector, Value::Bytes(bytes)) => {
                let floats = bytes.as_chunks().0.iter().copied().map(f32::from_le_bytes);
                floats.map(float).collect::<Result<_>>()?
            }
            _ => bail!("a value does not match the column's type"),
        })
    }
}

/// The labels of an `ENUM` or a `SET`, as UTF-8 unless the column is binary.
pub struct Labels {
    labels: Vec<Vec<u8>>,
    kind: Box<Kind>,
}

impl Labels {
    pub fn new(mut labels: Vec<Vec<u8>>, collation: u16) -> Result<Self> {
        let mut kind = Box::new(Kind::string(collation, 0)?);
        if let Kind::Text(charset) = &mut *kind {
            for label in &mut labels {
                *label = charset.decode(label)?.into_owned().into_bytes();
            }
            *charset = Charset::UTF8;
        }
        Ok(Self { labels, kind })
    }

    /// Like the server, this puts no comma after an empty first label.
    fn join(&self, members: impl IntoIterator<Item = usize>) -> Result<Json> {
        let mut joined = Vec::new();
        for index in members {
            if !joined.is_empty() {
                joined.push(b',');
            }
            joined.extend(self.labels.get(index).context("a label is missing")?);
        }
        self.kind.json(Value::Bytes(joined))
    }
}

/// Goes by way of text, so that 0.1 does not widen to 0.10000000149011612.
fn float(x: f32) -> Result<Json> {
    Ok(match x.is_finite() {
        true => x.to_string().parse::<f64>()?.into(),
        // JSON has no such number, and only a vector can hold one.
        false => x.to_string().into(),
    })
}

/// Drops leading zeros, on which the two sources do not agree.
pub fn decimal(text: &str) -> String {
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
