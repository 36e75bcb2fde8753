//! Many values from JavaScript in one crossing: two doubles for each, and one array of UTF-16 for their text.
//!
//! The first double is a tag, 0 being `undefined`. The second is the number, or where the value's text ends. A last
//! cell, with a higher tag, says where all text ends. `lib/cells.js` is the other side.

use std::mem::replace;
use std::slice;

use napi::bindgen_prelude::Float64ArraySlice;
use runcore::json::Field;
use runcore::text;

const NULL: u8 = 1;
const BOOLEAN: u8 = 2;
const NUMBER: u8 = 3;
const STRING: u8 = 4;
const JSON: u8 = 5;

/// The values in some cells.
struct Fields<'a> {
    cells: slice::Iter<'a, [f64; 2]>,
    wtf8: &'a [u8],
    /// Where each text ends in `wtf8`, unless that is where the cells say.
    ends: slice::Iter<'a, usize>,
    start: usize,
}

impl<'a> Fields<'a> {
    #[inline(always)]
    fn with<T>(cells: &[f64], text: &[u16], body: impl FnOnce(Fields) -> T) -> T {
        let cells = cells.as_chunks().0;
        let (cells, rest) = cells.split_at(cells.iter().take_while(|&&[tag, _]| tag <= JSON.into()).count());
        let text = rest.first().and_then(|&[_, units]| text.get(..units as usize)).unwrap_or_default();
        let (wtf8, ends) = if text.is_empty() { Default::default() } else { to_wtf8(cells, text) };
        body(Fields { cells: cells.iter(), wtf8: &wtf8, ends: ends.iter(), start: 0 })
    }

    #[inline(always)]
    fn text_to(&mut self, end: f64) -> &'a [u8] {
        let end = self.ends.next().map_or(end as usize, |&end| end);
        self.wtf8.get(replace(&mut self.start, end)..end).unwrap_or_default()
    }

    #[inline(always)]
    fn next(&mut self) -> Field<'a> {
        let &[tag, number] = self.cells.next().unwrap_or(&[0.0; 2]);
        match tag as u8 {
            NULL => Field::Null,
            BOOLEAN => Field::Bool(number != 0.0),
            NUMBER => Field::Number(number),
            STRING => Field::Text(self.text_to(number)),
            JSON => Field::Nested(self.text_to(number)),
            _ => Field::Missing,
        }
    }
}

/// In ASCII a string ends at the same offset in both encodings. Otherwise each is converted by itself, since the
/// last unit of one and the first of the next could look like a pair.
fn to_wtf8(cells: &[[f64; 2]], text: &[u16]) -> (Vec<u8>, Vec<usize>) {
    if text.iter().fold(0, |all, unit| all | unit) < 0x80 {
        return (text.iter().map(|&unit| unit as u8).collect(), Vec::new());
    }
    let (mut wtf8, mut start) = (Vec::with_capacity(text.len()), 0);
    let ends = cells.iter().filter(|&&[tag, _]| tag >= STRING.into()).map(|&[_, end]| {
        text::push_utf16(&mut wtf8, text.get(replace(&mut start, end as usize)..end as usize).unwrap_or_default());
        wtf8.len()
    });
    let ends = ends.collect();
    (wtf8, ends)
}

/// Reads the cells that JavaScript wrote.
pub fn read<T>(cells: &[f64], text: &[u16], body: impl FnOnce(&[Field]) -> T) -> T {
    Fields::with(cells, text, |mut fields| body(&Vec::from_iter((0..fields.cells.len()).map(|_| fields.next()))))
}

/// The same, for a fixed number of cells.
#[inline]
pub fn read_array<const N: usize, T>(cells: &[f64], text: &[u16], body: impl FnOnce(&[Field; N]) -> T) -> T {
    Fields::with(cells, text, |mut fields| body(&std::array::from_fn(|_| fields.next())))
}

/// Gives a few numbers back in the array that the arguments came in, which costs far less than making another.
#[expect(unsafe_code, reason = "JavaScript shares the array")]
pub fn overwrite(array: &mut Float64ArraySlice, numbers: &[f64]) {
    // SAFETY: no JavaScript runs during a call, and this is the call's only view of the array.
    unsafe { array.as_mut() }.iter_mut().zip(numbers).for_each(|(cell, number)| *cell = *number);
}
