//! Keeps the row objects that JavaScript has been given in step with the rows behind them.

use crate::Text;
use crate::hash::Map;
use crate::json::{Object, Printer, ToJson};
use crate::registry::{Row, write_row};

/// Numbers each row that is handed out, and collects what must be done to its object.
#[derive(Default)]
pub(super) struct Mirror {
    serials: Map<Text, u32>,
    next_serial: u32,
    updates: Vec<Update>,
}

/// Prints as `[serial, row]`, or as `[serial]` for a row that is no longer known.
struct Update {
    serial: u32,
    /// The schema's keys of the row, as JSON.
    row: Option<Vec<u8>>,
}

impl Update {
    fn to(serial: u32, row: &Row) -> Self {
        let mut out = Printer::default();
        write_row(&mut out, row, &Object::default());
        Self { serial, row: Some(out.finish()) }
    }
}

impl ToJson for Update {
    fn write_json(&self, out: &mut Printer) {
        out.verbatim(b"[");
        f64::from(self.serial).write_json(out);
        if let Some(row) = &self.row {
            out.verbatim(b",");
            out.verbatim(row);
        }
        out.verbatim(b"]");
    }
}

impl Mirror {
    pub(super) fn hand_out(&mut self, row: &Row) -> u32 {
        if let Some(&serial) = self.serials.get(&row.id) {
            return serial;
        }
        self.next_serial = self.next_serial.wrapping_add(1);
        self.serials.insert(row.id.clone(), self.next_serial);
        self.updates.push(Update::to(self.next_serial, row));
        self.next_serial
    }

    pub(super) fn changed(&mut self, row: &Row) {
        if let Some(&serial) = self.serials.get(&row.id) {
            self.updates.push(Update::to(serial, row));
        }
    }

    pub(super) fn dropped(&mut self, id: &Text) {
        if let Some(serial) = self.serials.remove(id) {
            self.updates.push(Update { serial, row: None });
        }
    }

    pub(super) fn take_updates(&mut self) -> Option<Vec<u8>> {
        (!self.updates.is_empty()).then(|| std::mem::take(&mut self.updates).to_json_bytes())
    }
}
