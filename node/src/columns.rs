//! Many rows to JavaScript in one crossing. A loop on the other side makes the objects, far faster than Node-API can.

use std::{mem, slice};

use napi::bindgen_prelude::{Float64ArraySlice, Int32ArraySlice, ToNapiValue};
use napi::{Env, sys};
use runcore::json::Field;
use runcore::names::Names;
use runcore::{Text, text};

use crate::bridge::Str;

const MOST_ROWS: u32 = 1024;

/// Fewer groups than this cross sooner within their answer's JSON.
const MANY_GROUPS: usize = 500;

/// The values of some rows, each kind in the order in which it was added.
#[derive(Default)]
pub struct Columns {
    rows: u32,
    /// NaN stands for a number that is missing.
    numbers: Vec<f64>,
    /// For a name, its index in `names`. For a text, where it ends in `text`, or -1 if it is missing.
    /// For a count, its value, or -1 if it is the next of the `numbers` instead.
    integers: Vec<i32>,
    text: Vec<u16>,
    /// The strings that repeat. The first is `null`.
    names: Names,
}

impl Columns {
    /// With room for about this many rows, or for a full batch.
    pub fn with_capacity(rows: usize) -> Self {
        let rows = rows.min(MOST_ROWS as usize);
        Self {
            numbers: Vec::with_capacity(rows * 4),
            integers: Vec::with_capacity(rows * 12),
            text: Vec::with_capacity(rows * 112),
            ..Self::default()
        }
    }

    /// The items as rows, in as many batches as they need. `add` gives the values of one.
    pub fn batches<T>(items: impl Iterator<Item = T>, add: impl Fn(&mut Self, T)) -> Vec<Self> {
        let (likely_rows, _) = items.size_hint();
        let mut batches = Vec::new();
        let mut batch = Self::with_capacity(likely_rows);
        for item in items {
            if batch.is_full() {
                batches.push(mem::replace(&mut batch, Self::with_capacity(likely_rows)));
            }
            add(batch.row(), item);
        }
        batches.push(batch);
        batches
    }

    /// Takes an answer's groups out of it as batches, if they are many.
    pub fn take_groups<T>(groups: &mut Vec<T>, add: impl Fn(&mut Self, &T)) -> Vec<Self> {
        if groups.len() < MANY_GROUPS { Vec::new() } else { Self::batches(mem::take(groups).iter(), add) }
    }

    /// Starts the next row.
    #[inline]
    pub fn row(&mut self) -> &mut Self {
        self.rows += 1;
        self
    }

    /// Whether more rows should go into another batch, so that the text of each fits into a string.
    pub fn is_full(&self) -> bool {
        self.rows >= MOST_ROWS || self.text.len() > 16 << 20
    }

    #[inline]
    pub fn number(&mut self, value: Option<f64>) -> &mut Self {
        self.numbers.push(value.unwrap_or(f64::NAN));
        self
    }

    /// Adds a number that is most likely small and whole. V8 allocates for each double that it reads, and not for these.
    #[inline]
    pub fn count(&mut self, value: Option<f64>) -> &mut Self {
        let is_small = |&number: &f64| number.is_sign_positive() && f64::from(number as i32) == number;
        let small = value.filter(is_small);
        self.integers.push(small.map_or(-1, |number| number as i32));
        if small.is_none() { self.number(value) } else { self }
    }

    /// Adds counts that are never missing.
    pub fn counts(&mut self, counts: &[u64]) -> &mut Self {
        for &count in counts {
            self.count(Some(count as f64));
        }
        self
    }

    /// Adds a string that is unlikely to repeat.
    #[inline]
    pub fn text(&mut self, value: Field) -> &mut Self {
        match value.string() {
            None => self.integers.push(-1),
            Some(value) => {
                text::encode_utf16(&mut self.text, &value);
                self.integers.push(self.text.len() as i32);
            }
        }
        self
    }

    /// Adds a group's key: how many `keys` it has, and then those or, if there are none, its one `key`.
    pub fn group_key(&mut self, key: &Option<Text>, keys: &[Option<Text>]) -> &mut Self {
        self.count(Some(keys.len() as f64));
        for key in if keys.is_empty() { slice::from_ref(key) } else { keys } {
            self.text(key.into());
        }
        self
    }

    /// Adds a string that is likely to repeat.
    #[inline]
    pub fn name(&mut self, value: Option<&[u8]>) -> &mut Self {
        self.integers.push(self.names.add_some(value).index() as i32);
        self
    }
}

#[expect(unsafe_code, reason = "napi's conversions take raw handles")]
impl ToNapiValue for Columns {
    unsafe fn to_napi_value(raw: sys::napi_env, columns: Self) -> napi::Result<sys::napi_value> {
        let env = Env::from_raw(raw);
        let numbers = Float64ArraySlice::copy_from(&env, columns.numbers)?;
        let integers = Int32ArraySlice::copy_from(&env, columns.integers)?;
        let text = env.create_string_utf16(columns.text)?;
        let names: Vec<_> = columns.names.iter().map(|name| name.map(|name| Str(name.to_vec()))).collect();
        // SAFETY: the caller vouches for the handle.
        unsafe { ToNapiValue::to_napi_value(raw, (columns.rows, numbers, integers, text, names)) }
    }
}
