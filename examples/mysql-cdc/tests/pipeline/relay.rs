//! A connection to the server that stalls at a chosen byte, so a test knows where the program is.

use std::io::{self, Read};
use std::net::Shutdown;
use std::os::unix::net::{UnixListener, UnixStream};
use std::{fs, thread};

use crate::fixture::{Fixture, socket};
use crate::process::Process;
use crate::wait_until;

/// Dropping it breaks the connection.
pub struct Relay([UnixStream; 2]);

impl Relay {
    /// Starts the program, lets it receive `bytes`, and waits until it has written a part of them
    /// that it cannot checkpoint.
    pub fn stall(fixture: &Fixture, bytes: u64) -> (Process, Self) {
        let path = fixture.path("relay");
        let listener = UnixListener::bind(&path).unwrap();
        listener.set_nonblocking(true).unwrap();
        let mut process = fixture.start_with(&fixture.url("root", &path), &["--sink-delay-ms=20"]);
        let mut accepted = None;
        wait_until("a connection", || {
            process.assert_running();
            accepted = listener.accept().ok();
            accepted.is_some()
        });
        fs::remove_file(path).unwrap();

        let (client, _) = accepted.unwrap();
        client.set_nonblocking(false).unwrap();
        let server = UnixStream::connect(socket()).unwrap();
        for (from, to, limit) in [(&client, &server, u64::MAX), (&server, &client, bytes)] {
            let (from, mut to) = (from.try_clone().unwrap(), to.try_clone().unwrap());
            thread::spawn(move || io::copy(&mut from.take(limit), &mut to));
        }
        // The program has cut off what an earlier run left by the time that it reads.
        wait_until("the reader", || process.is_reading());
        wait_until("half a transaction", || {
            process.assert_running();
            fixture.uncommitted_bytes() > bytes / 2
        });
        (process, Self([client, server]))
    }
}

impl Drop for Relay {
    fn drop(&mut self) {
        for stream in &self.0 {
            _ = stream.shutdown(Shutdown::Both);
        }
    }
}
