//! Getting entries from the server.

use anyhow::Result;
use mysql::binlog::EventType;
use mysql::binlog::events::{Event as Entry, EventData};
use mysql::{BinlogDumpFlags, BinlogRequest, BinlogStream, Conn};

use crate::source::server::Server;

/// The offset of a file's first entry.
pub const START: u64 = 4;

pub fn request(file: &str, pos: u64) -> BinlogRequest<'_> {
    // Each replica of a server needs an id of its own, and people assign low ones.
    BinlogRequest::new(fastrand::u32(1 << 31..))
        .with_filename(file.as_bytes())
        .with_pos(pos)
}

pub fn stream(conn: Conn, request: BinlogRequest<'_>) -> Result<BinlogStream> {
    let mut stream = conn.get_binlog_stream(request)?;
    // The first entry repeats the request, and precedes the one that says how entries are encoded.
    stream.next().transpose()?;
    Ok(stream)
}

/// The entries that one file has now, from `pos` on.
pub fn of_file(
    server: &Server,
    file: &str,
    pos: u64,
) -> Result<impl Iterator<Item = mysql::Result<Entry>> + use<>> {
    let request = request(file, pos).with_flags(BinlogDumpFlags::BINLOG_DUMP_NON_BLOCK);
    let is_next_file = |entry: &Entry| entry.header().event_type() == Ok(EventType::ROTATE_EVENT);
    let stream = stream(server.second_connection()?, request)?;
    Ok(stream.take_while(move |entry| !entry.as_ref().is_ok_and(is_next_file)))
}

/// Shows `look` an entry, and then those inside it if it is a compressed transaction.
pub fn unpack(outer: &Entry, look: &mut dyn FnMut(&Entry) -> Result<()>) -> Result<()> {
    look(outer)?;
    if outer.header().event_type() == Ok(EventType::TRANSACTION_PAYLOAD_EVENT)
        && let Some(EventData::TransactionPayloadEvent(payload)) = outer.read_data()?
    {
        // They have no checksums.
        let mut footer = outer.footer();
        footer.set_checksum_enabled(false);
        let format = outer.fde().clone().with_footer(footer);
        let mut entries = payload.decompressed()?;
        while entries.has_data_left()? {
            look(&Entry::read(&format, &mut entries)?)?;
        }
    }
    Ok(())
}
