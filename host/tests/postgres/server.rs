//! The server of `scripts/postgres.js`, which stops when this process ends.

use std::io::{BufRead, BufReader, Lines, Write};
use std::process::{Child, ChildStdout, Command, Stdio};
use std::sync::{LazyLock, Mutex};

struct Server {
    script: Child,
    answers: Lines<BufReader<ChildStdout>>,
}

impl Server {
    fn start() -> Option<Self> {
        let mut script = Command::new("node")
            .args([concat!(env!("CARGO_MANIFEST_DIR"), "/../scripts/postgres.js"), "--on-demand"])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .expect("these tests need Node");
        let answers = BufReader::new(script.stdout.take().unwrap()).lines();
        let mut server = Self { script, answers };
        (server.answer() == "ready").then_some(server)
    }

    fn answer(&mut self) -> String {
        self.answers.next().expect("the server's script has failed").unwrap()
    }
}

/// The URL of an empty database. It is `None` only where no server can be had, which the script has then said.
pub fn new_database() -> Option<String> {
    static SERVER: LazyLock<Mutex<Option<Server>>> = LazyLock::new(|| Mutex::new(Server::start()));
    let mut server = SERVER.lock().unwrap();
    let server = server.as_mut()?;
    writeln!(server.script.stdin.as_ref().unwrap()).unwrap();
    Some(server.answer())
}
