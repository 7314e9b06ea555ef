//! The columns of a table as the binlog describes them, so no history of schemas is needed.

use std::collections::VecDeque;

use anyhow::{Context, Result};
use mysql::binlog::events::{OptionalMetaExtractor, OptionalMetadataField, TableMapEvent};
use mysql::consts::ColumnType::*;

use crate::column::{Charset, Column, Kind};

const INCOMPLETE: &str = "the binlog does not describe it: binlog_row_metadata must be FULL";

/// The labels of one `ENUM` or `SET`, in its character set.
type Labels = Vec<Vec<u8>>;

pub fn columns(table: &TableMapEvent<'_>) -> Result<Vec<Column>> {
    // Each of these lists has entries only for the columns that it applies to.
    let metadata = OptionalMetaExtractor::new(table.iter_optional_meta())?;
    let mut names = metadata.iter_column_name();
    let mut unsigned = metadata.iter_signedness();
    let mut collations = metadata.iter_charset();
    let mut label_collations = metadata.iter_enum_and_set_charset();
    let (mut enums, mut sets) = labels(table)?;

    let mut decode = |labels: Option<Labels>| -> Result<Vec<String>> {
        let charset = Charset::of(label_collations.next().context(INCOMPLETE)??)?;
        let labels = labels.context(INCOMPLETE)?.into_iter();
        labels.map(|label| charset.decode(label)).collect()
    };
    let mut kind = |index| -> Result<Kind> {
        let column_type = table.get_column_type(index)?.context(INCOMPLETE)?;
        let details = table.get_column_metadata(index).unwrap_or_default();
        let signed = column_type.is_numeric_type() && unsigned.next() == Some(false);
        let collation = match column_type.is_character_type() {
            true => collations.next().context(INCOMPLETE)??,
            false => 0,
        };
        let digits = details.first().copied().unwrap_or(0);
        let kind = match column_type {
            MYSQL_TYPE_ENUM => Kind::Enum(decode(enums.pop_front())?),
            MYSQL_TYPE_SET => Kind::Set(decode(sets.pop_front())?),
            MYSQL_TYPE_INT24 if signed => Kind::SignedMedium,
            _ => Kind::of(column_type, collation, digits)?,
        };
        Ok(match (kind, column_type, details) {
            (Kind::Binary { .. }, MYSQL_TYPE_STRING, &[_, width]) => Kind::Binary {
                width: width.into(),
            },
            (kind, ..) => kind,
        })
    };
    let columns = (0..table.columns_count() as usize).map(|index| {
        let name = names.next().context(INCOMPLETE)??.name().into_owned();
        let kind = kind(index).with_context(|| format!("column {name}"))?;
        Ok(Column { name, kind })
    });
    columns.collect()
}

/// Those of the `ENUM` columns, and those of the `SET` columns.
fn labels(table: &TableMapEvent<'_>) -> Result<(VecDeque<Labels>, VecDeque<Labels>)> {
    let (mut enums, mut sets) = (VecDeque::new(), VecDeque::new());
    for field in table.iter_optional_meta() {
        match field? {
            OptionalMetadataField::EnumStrValue(columns) => {
                for column in columns.iter_values() {
                    enums.push_back(
                        column?
                            .values()
                            .iter()
                            .map(|v| v.value_raw().into())
                            .collect(),
                    );
                }
            }
            OptionalMetadataField::SetStrValue(columns) => {
                for column in columns.iter_values() {
                    sets.push_back(
                        column?
                            .values()
                            .iter()
                            .map(|v| v.value_raw().into())
                            .collect(),
                    );
                }
            }
            _ => {}
        }
    }
    Ok((enums, sets))
}
