//! Prints the last runs of a log: `cargo run -p runcore-host --example history -- examples/sample/events.jsonl`

use runcore_host::history::{History, Query};
use runcore_host::{Error, Result};

fn main() -> Result<()> {
    let log = std::env::args().nth(1).ok_or_else(|| Error::invalid("usage: history LOG_FILE"))?;
    for row in History::new(log)?.rows(&Query { last: Some(20), ..Query::default() })?.rows {
        let role = row.role.unwrap_or("-".into());
        let result = row.result.unwrap_or("-".into());
        let commit = row.commit.unwrap_or("-".into());
        println!("{role} #{} {result} {commit} ${:.2}", row.run.unwrap_or(0), row.cost_usd.unwrap_or(0.0));
    }
    Ok(())
}
