//! `runcore/dsh`. The other side is in `lib/dsh/`.

mod io;
mod plane;
mod write;

use napi_derive::napi;
use runcore::dialect::dsh;
use runcore::registry::{DEFAULT_MAX_RECORDS, Index, SCHEMA_VERSION};
use runcore::{Error, ErrorCode};

use crate::bridge::{Answer, Str, answer, guarded};

/// The numbers and words that JavaScript needs.
#[napi(object, object_from_js = false)]
pub struct DshConstants {
    pub schema_version: u32,
    pub default_records: u32,
    pub not_an_index: &'static str,
    pub end_states: Vec<&'static str>,
}

/// The constants of the drop-in.
#[napi]
pub fn dsh_constants() -> Answer<DshConstants> {
    guarded(|| DshConstants {
        schema_version: SCHEMA_VERSION,
        default_records: DEFAULT_MAX_RECORDS as u32,
        not_an_index: dsh::NOT_AN_INDEX,
        end_states: dsh::END_STATES.map(|state| state.as_str()).into(),
    })
}

/// Whether `clampedNumber` takes this value.
#[napi]
pub fn dsh_is_within(value: f64, min: Option<f64>, max: Option<f64>) -> Answer<bool> {
    guarded(|| dsh::is_within(value, min, max))
}

/// `isProcessAlive`.
#[napi]
pub fn dsh_is_process_alive(pid: f64) -> Answer<bool> {
    guarded(|| runcore_host::dialect::dsh::is_process_alive(pid))
}

/// `parseRunIndexDocument`, as JSON. It is `null` for text that is not an index.
#[napi]
pub fn dsh_document(text: Option<String>) -> Answer<Option<Str>> {
    answer(|| match text.map_or(Ok(Index::default()), |text| Index::parse(text.as_bytes())) {
        Ok(index) => Ok(Some(Str(dsh::document(&index)))),
        Err(fault) if dsh::damage_warning(fault).is_some() => Ok(None),
        Err(fault) => Err(Error::new(ErrorCode::TooLarge, fault.to_string())),
    })
}
