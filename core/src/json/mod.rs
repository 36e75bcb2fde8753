//! JSON as JavaScript reads and writes it.
//!
//! Everything here accepts exactly what `JSON.parse` accepts and prints what `JSON.stringify` prints: numbers are
//! doubles, half of a surrogate pair survives, a repeated key keeps its last value, and invalid UTF-8 in a string
//! becomes U+FFFD.

mod document;
mod field;
mod keys;
mod lines;
mod number;
mod print;
mod record;
mod scanner;
mod serializer;
mod skipped;
mod syntax;
mod value;

pub use document::from_slice;
#[doc(hidden)]
pub use document::{Raw, has_lone_surrogate, replace_lone_surrogates};
pub(crate) use document::{field_at, skip_space, walk, walk_members};
pub use field::Field;
#[doc(hidden)]
pub use lines::{BOM, Framing, Line, UNREAD_ARCHIVE, first_line_offset, is_utf16};
pub use lines::{Chunk, MAX_LINE_BYTES};
pub(crate) use number::{push_fixed, push_number, round};
pub use print::ToJson;
#[doc(hidden)]
pub use print::{Members, Printer};
pub(crate) use record::{end_line, object_argument, write_line};
#[doc(hidden)]
pub use scanner::Scanner;
#[doc(hidden)]
pub use serializer::serialize_printed;
pub(crate) use skipped::Faults;
pub use skipped::{Place, Reason, Skipped, SkippedLine};
pub(crate) use value::array_index;
pub use value::{MAX_DEPTH, Object, Value};
