//! Many values from JavaScript in one crossing: two doubles for each, and one array of UTF-16 for their text.
//!
//! The first double is a tag, 0 being `undefined`. The second is the number, or where the value's text ends. A last
//! cell, with a higher tag, says where all text ends. `lib/cells.js` is the other side.

use runcore::json::Field;
use runcore::text;

const NULL: u8 = 1;
const BOOLEAN: u8 = 2;
const NUMBER: u8 = 3;
const STRING: u8 = 4;
const JSON: u8 = 5;

/// Reads the cells that JavaScript wrote.
pub fn read<T>(cells: &[f64], text: &[u16], body: impl FnOnce(&[Field]) -> T) -> T {
    let cells: &[[f64; 2]] = cells.as_chunks().0;
    let count = cells.iter().take_while(|&&[tag, _]| tag <= JSON.into()).count();
    let text = cells.get(count).and_then(|&[_, units]| text.get(..units as usize)).unwrap_or_default();
    let cells = &cells[..count];

    let (wtf8, converted_ends) = to_wtf8(cells, text);
    let mut converted_ends = converted_ends.into_iter();
    let mut start = 0;
    let mut next_text = |end: f64| {
        let end = converted_ends.next().unwrap_or(end as usize);
        let text = wtf8.get(start..end).unwrap_or_default();
        start = end;
        text
    };
    let field = |&[tag, number]: &[f64; 2]| match tag as u8 {
        NULL => Field::Null,
        BOOLEAN => Field::Bool(number != 0.0),
        NUMBER => Field::Number(number),
        STRING => Field::Text(next_text(number)),
        JSON => Field::Nested(next_text(number)),
        _ => Field::Missing,
    };
    body(&Vec::from_iter(cells.iter().map(field)))
}

/// The text as WTF-8, and where each string ends in that. ASCII needs no such list, since its offsets do not change.
fn to_wtf8(cells: &[[f64; 2]], text: &[u16]) -> (Vec<u8>, Vec<usize>) {
    if text.iter().fold(0, |all, unit| all | unit) < 0x80 {
        return (text.iter().map(|&unit| unit as u8).collect(), Vec::new());
    }
    let mut wtf8 = Vec::with_capacity(text.len());
    let mut ends = Vec::new();
    let mut start = 0;
    // Each string is converted by itself, since the last unit of one and the first of the next could look like a pair.
    for &[_, end] in cells.iter().filter(|&&[tag, _]| tag >= STRING.into()) {
        text::push_utf16(&mut wtf8, text.get(start..end as usize).unwrap_or_default());
        start = end as usize;
        ends.push(wtf8.len());
    }
    (wtf8, ends)
}
