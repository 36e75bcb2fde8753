use std::fmt;

use clap::Args;
use runcore_host::log::{Event, Query, Start};
use serde::de::{Deserialize, Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;

use super::{DEFAULT_ROWS, FOLLOWER_PAUSE};
use crate::args::{self, JsonFlag, ZoneFlag};
use crate::calendar::Calendar;
use crate::exit::{Result, Status};
use crate::output::{self, ACCENT, FAINT, Format, HEADING, Screen};
use crate::records::PathOperand;
use crate::table::Value;
use crate::text::{self, DASH};

const BYTES_AT_ONCE: u64 = 1 << 20;

/// Events as they arrive
#[derive(Args)]
#[command(after_help = "With --json, each event is one line.

Examples:
  runcore follow
  runcore follow ~/project --from start --json")]
pub struct Follow {
    #[command(flatten)]
    path: PathOperand,
    /// Begin with the last N events [default: 20]
    #[arg(short = 'n', long, value_name = "N", value_parser = args::at_least::<0>)]
    last: Option<usize>,
    /// Or begin at start, end or a saved cursor
    #[arg(long, value_name = "PLACE", conflicts_with = "last")]
    from: Option<Start>,
    #[command(flatten)]
    zone: ZoneFlag,
    #[command(flatten)]
    output: JsonFlag,
}

impl Follow {
    pub fn run(&self) -> Result<Status> {
        let log = self.path.records()?.log()?;
        let calendar = self.zone.calendar()?;
        let start = match self.from {
            Some(start) => start,
            None => {
                let past = log.read(&Query { last: self.last.or(Some(DEFAULT_ROWS)), ..Query::default() })?;
                self.print(&past.events, &calendar)?;
                output::report_skipped(&past.skipped);
                Start::At(past.cursor)
            }
        };
        let mut follower = log.follow(start)?;
        loop {
            let batch = follower.poll(Some(BYTES_AT_ONCE))?;
            self.print(&batch.events, &calendar)?;
            output::report_skipped(&batch.skipped);
            if !batch.more {
                std::thread::sleep(FOLLOWER_PAUSE);
            }
        }
    }

    fn print(&self, events: &[Event], calendar: &Calendar) -> Result<()> {
        if self.output.format() == Format::Json {
            return output::print_json_lines(events);
        }
        let screen = Screen::detect();
        output::print(&events.iter().map(|event| line(event, calendar, &screen)).collect::<String>())
    }
}

/// The local time, the source and the type, and then `key=value` for the rest.
fn line(event: &Event, calendar: &Calendar, screen: &Screen) -> String {
    let Fields(fields) = event.parse().unwrap_or_default();
    let head = |key: &str| match fields.iter().rfind(|(name, _)| name == key) {
        Some((_, json)) => serde_json::from_str(json.get()).unwrap_or_else(|_| json.get().to_owned()),
        None => DASH.to_owned(),
    };
    let mut parts = vec![
        screen.paint(FAINT, &event.ts().map_or(Value::Unknown, Value::Time).for_people(calendar)),
        screen.paint(ACCENT, &text::clean(&head("source"))),
        screen.paint(HEADING, &text::clean(&head("type"))),
    ];
    for (key, json) in fields.iter().filter(|(key, _)| !matches!(key.as_str(), "ts" | "source" | "type")) {
        parts.push(text::clean(&format!("{key}={json}")).into_owned());
    }
    parts.join("  ") + "\n"
}

/// An event's fields as JSON text, in the order in which they were written.
#[derive(Default)]
struct Fields(Vec<(String, Box<RawValue>)>);

impl<'de> Deserialize<'de> for Fields {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Self::default())
    }
}

impl<'de> Visitor<'de> for Fields {
    type Value = Self;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut object: A) -> Result<Self, A::Error> {
        while let Some(field) = object.next_entry()? {
            self.0.push(field);
        }
        Ok(self)
    }
}
