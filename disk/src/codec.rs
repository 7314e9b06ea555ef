//! Records to bytes, and back.

use std::error::Error;

/// Why a record cannot be encoded or decoded.
pub type CodecError = Box<dyn Error + Send + Sync>;

/// Turns records into bytes and back. A later version of your program will be given the bytes that
/// this one wrote.
///
/// # Examples
///
/// ```
/// use change_event_queue_disk::{Codec, CodecError};
///
/// struct Ids;
///
/// impl Codec<u64> for Ids {
///     fn encode(&self, id: &u64, bytes: &mut Vec<u8>) -> Result<(), CodecError> {
///         bytes.extend(id.to_le_bytes());
///         Ok(())
///     }
///
///     fn decode(&self, bytes: &[u8]) -> Result<u64, CodecError> {
///         Ok(u64::from_le_bytes(bytes.try_into()?))
///     }
/// }
///
/// assert_eq!(Ids.encoded_len(&7), 8);
/// ```
pub trait Codec<T>: Send + Sync + 'static {
    /// Writes a record into `bytes`, which is empty.
    ///
    /// # Errors
    ///
    /// The record is then rejected: its ticket and the next flush report the error.
    fn encode(&self, record: &T, bytes: &mut Vec<u8>) -> Result<(), CodecError>;

    /// Reads a record that `encode` has written.
    ///
    /// # Errors
    ///
    /// The record is then skipped, counted and kept aside. A panic has the same effect.
    fn decode(&self, bytes: &[u8]) -> Result<T, CodecError>;

    /// How many bytes `encode` writes, or somewhat more. It runs on the producer's thread, so that
    /// no record is accepted for which the folder has no room. By default it encodes the record.
    fn encoded_len(&self, record: &T) -> usize {
        let mut bytes = Vec::new();
        self.encode(record, &mut bytes).map_or(0, |()| bytes.len())
    }
}

/// Stores a `Vec<u8>` or a `String` as it is.
#[derive(Clone, Copy, Debug, Default)]
pub struct Bytes;

impl Codec<Vec<u8>> for Bytes {
    fn encode(&self, record: &Vec<u8>, bytes: &mut Vec<u8>) -> Result<(), CodecError> {
        bytes.extend_from_slice(record);
        Ok(())
    }

    fn decode(&self, bytes: &[u8]) -> Result<Vec<u8>, CodecError> {
        Ok(bytes.to_vec())
    }

    fn encoded_len(&self, record: &Vec<u8>) -> usize {
        record.len()
    }
}

impl Codec<String> for Bytes {
    fn encode(&self, record: &String, bytes: &mut Vec<u8>) -> Result<(), CodecError> {
        bytes.extend_from_slice(record.as_bytes());
        Ok(())
    }

    fn decode(&self, bytes: &[u8]) -> Result<String, CodecError> {
        Ok(std::str::from_utf8(bytes)?.to_owned())
    }

    fn encoded_len(&self, record: &String) -> usize {
        record.len()
    }
}

/// Stores any type that serde can write and read, in the format of the crate `postcard`.
///
/// That format has no names of fields. To change a record's type later, make it an enum with a
/// variant for each version, and add variants only at the end.
#[cfg(feature = "serde")]
#[derive(Clone, Copy, Debug, Default)]
pub struct Postcard;

#[cfg(feature = "serde")]
impl<T: serde::Serialize + serde::de::DeserializeOwned> Codec<T> for Postcard {
    fn encode(&self, record: &T, bytes: &mut Vec<u8>) -> Result<(), CodecError> {
        *bytes = postcard::to_extend(record, std::mem::take(bytes))?;
        Ok(())
    }

    fn decode(&self, bytes: &[u8]) -> Result<T, CodecError> {
        match postcard::take_from_bytes(bytes)? {
            (record, []) => Ok(record),
            _ => Err("the record has more bytes than its type".into()),
        }
    }

    fn encoded_len(&self, record: &T) -> usize {
        postcard::serialize_with_flavor(record, postcard::ser_flavors::Size::default()).unwrap_or(0)
    }
}
