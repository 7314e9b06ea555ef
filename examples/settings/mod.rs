//! Reads queue settings from a Java properties file or from Kafka Connect JSON.
//!
//! Such files hold passwords, so no message quotes anything but a queue setting.

use std::error::Error;
use std::fs::File;
use std::io::Read;
use std::path::Path;

use change_event_queue::Config;
use java_properties::{LineContent, PropertiesIter};
use serde_json::Value;

type Result<T> = std::result::Result<T, Box<dyn Error + Send + Sync>>;
type Pairs = Vec<(String, String)>;

/// A larger file was named by mistake.
const MAX_FILE_MIB: usize = 16;

/// Reads the file at `path`, whose content decides its format. Warnings go to standard error.
pub fn load(path: &Path) -> Result<Config> {
    let name = path.display();
    let config = read(path).map_err(|error| format!("{name}: {error}"))?;
    for warning in config.warnings() {
        eprintln!("warning: {name}: {warning}");
    }
    if config == Config::default() {
        eprintln!("warning: {name}: no queue setting, such as max.queue.size, was found");
    }
    Ok(config)
}

fn read(path: &Path) -> Result<Config> {
    let (mut bytes, most) = (Vec::new(), MAX_FILE_MIB << 20);
    let file = File::open(path)?;
    file.take(most as u64 + 1).read_to_end(&mut bytes)?;
    if bytes.len() > most {
        return Err(format!("not a settings file: it is larger than {MAX_FILE_MIB} MiB").into());
    }
    let text = decode(&bytes);
    let text = text.trim_start_matches('\u{feff}');
    if text.contains('\0') {
        return Err("not a settings file: it is binary, or UTF-32; save it as UTF-8".into());
    }
    let pairs = if is_json(text) {
        json(text)?
    } else {
        properties(text)?
    };
    let pairs = pairs.iter().map(|(key, value)| (key, first_word(value)));
    Ok(Config::from_properties(pairs)?)
}

/// Queue settings are ASCII, so what an unknown encoding garbles is of no concern.
fn decode(bytes: &[u8]) -> String {
    let utf16 = |unit: fn([u8; 2]) -> u16| {
        let units = bytes.chunks_exact(2).map(|pair| unit([pair[0], pair[1]]));
        String::from_utf16_lossy(&units.collect::<Vec<_>>())
    };
    match bytes {
        [0xff, 0xfe, ..] | [_, 0, ..] => utf16(u16::from_le_bytes),
        [0xfe, 0xff, ..] | [0, _, ..] => utf16(u16::from_be_bytes),
        _ => String::from_utf8_lossy(bytes).into_owned(),
    }
}

/// Looks past comments and code fences, so that JSON behind one is refused, not read as properties.
fn is_json(text: &str) -> bool {
    let mut lines = text.split(['\r', '\n']).map(str::trim);
    let first = lines.find(|line| !line.is_empty() && !line.starts_with(['#', '!', '/', '*', '`']));
    first.is_some_and(|line| line.starts_with(['{', '[']))
}

/// The members of the top object, and of its `config`.
fn json(text: &str) -> Result<Pairs> {
    // An error in parsing a `Value` gives a position and quotes nothing.
    let top: Value = serde_json::from_str(text).map_err(|error| format!("bad JSON: {error}"))?;
    let top = (top.as_object()).ok_or("the JSON must be one connector's object, not a list")?;
    let nested = top.get("config").and_then(Value::as_object);
    let members = top.iter().chain(nested.into_iter().flatten());
    let as_text = |value: &Value| match value {
        Value::String(text) => text.clone(),
        // Scripts write 250 as `250.0`, which an `f64` displays without its point.
        Value::Number(number) if number.is_f64() => number.as_f64().unwrap_or(f64::NAN).to_string(),
        Value::Array(_) => "[...]".to_owned(),
        Value::Object(_) => "{...}".to_owned(),
        scalar => scalar.to_string(),
    };
    let pairs = members.map(|(key, value)| (key.clone(), as_text(value)));
    Ok(pairs.collect())
}

fn properties(text: &str) -> Result<Pairs> {
    // The mark tells the parser that this is UTF-8. The blank line ends a dangling continuation,
    // whose setting it would drop.
    let text = format!("\u{feff}{text}\n\n");
    // It also refuses `\u` escapes that Java takes: a surrogate pair, or `C:\users` in a comment.
    // Such a line is read with its escapes turned off.
    let literal = text.replace(r"\u", r"\U");
    let lines = PropertiesIter::new(text.as_bytes()).zip(PropertiesIter::new(literal.as_bytes()));
    let mut pairs = Pairs::new();
    for (line, fallback) in lines {
        if let LineContent::KVPair(key, value) = line.or(fallback)?.consume_content() {
            pairs.push((key, value));
        }
    }
    Ok(pairs)
}

/// A queue setting is one word. If more follows, as after a stray `\`, it may be another key's
/// value, so the error shows an ellipsis in its place.
fn first_word(value: &str) -> String {
    let value = value.trim();
    match value.split_once(|c: char| c.is_whitespace() || c == '=' || c == ':') {
        Some((word, _)) => format!("{word} ..."),
        None => value.to_owned(),
    }
}
