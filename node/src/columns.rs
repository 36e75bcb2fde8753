//! Many records to JavaScript in one crossing: two arrays of numbers, one string for their text, and a list of the
//! strings that repeat. A loop on the other side makes the objects, far faster than Node-API can.

use napi::bindgen_prelude::{Either, Float64ArraySlice, Int32ArraySlice, ToNapiValue};
use napi::{Env, sys};
use runcore::json::Field;
use runcore::names::Names;
use runcore::text;

use crate::bridge::Str;

/// Numbers that nearly always fit in 32 bits. V8 allocates for each double that it reads, and not for these.
enum Wholes {
    Narrow(Vec<i32>),
    Wide(Vec<f64>),
}

impl Wholes {
    /// What stands for a missing number in each form. The first, as a number, takes the wide form. The second is
    /// not for fields that can be both missing and that low.
    const NONE: (i32, f64) = (i32::MIN, f64::NEG_INFINITY);

    #[inline(always)]
    fn push(&mut self, number: Option<f64>) {
        let narrowed = number.map_or(Some(Self::NONE.0), |number| {
            Some(number as i32).filter(|&whole| f64::from(whole).to_bits() == number.to_bits() && whole != Self::NONE.0)
        });
        match (&mut *self, narrowed) {
            (Self::Narrow(all), Some(whole)) => all.push(whole),
            _ => self.push_wide(number.unwrap_or(Self::NONE.1)),
        }
    }

    #[cold]
    fn push_wide(&mut self, number: f64) {
        match self {
            Self::Wide(all) => all.push(number),
            Self::Narrow(all) => {
                let widen = |&whole: &i32| if whole == Self::NONE.0 { Self::NONE.1 } else { whole.into() };
                *self = Self::Wide(all.iter().map(widen).chain([number]).collect());
            }
        }
    }
}

pub struct Columns {
    wholes: Wholes,
    doubles: Vec<f64>,
    text: Vec<u16>,
    names: Names,
}

impl Columns {
    /// Room for this many records.
    pub fn with_capacity(records: usize) -> Self {
        Self {
            wholes: Wholes::Narrow(Vec::with_capacity(records * 11)),
            doubles: Vec::with_capacity(records * 2),
            text: Vec::with_capacity(records * 96),
            names: Names::default(),
        }
    }

    /// Records in batches, each with little enough text to be a string.
    pub fn of<T>(records: &[T], add: impl Fn(&mut Self, &T)) -> Vec<Self> {
        const RECORDS: usize = 1024;
        const UNITS: usize = 16 << 20;
        let mut batches: Vec<Self> = Vec::new();
        for (index, record) in records.iter().enumerate() {
            if index % RECORDS == 0 || batches.last().is_some_and(|batch| batch.text.len() > UNITS) {
                batches.push(Self::with_capacity(RECORDS.min(records.len() - index)));
            }
            batches.last_mut().into_iter().for_each(|batch| add(batch, record));
        }
        batches
    }

    /// Adds a number to the doubles, or NaN for anything else.
    #[inline(always)]
    pub fn double(&mut self, value: Field) -> &mut Self {
        self.doubles.push(value.number().unwrap_or(f64::NAN));
        self
    }

    /// Adds a number that is most likely small and whole, or `none` for anything else.
    #[inline(always)]
    pub fn whole(&mut self, value: Field) -> &mut Self {
        self.wholes.push(value.number());
        self
    }

    /// Adds a string as the offset at which it ends in the text, or `none` for anything else.
    #[inline(always)]
    pub fn text(&mut self, value: Field) -> &mut Self {
        let end = value.string().map(|value| text::encode_utf16(&mut self.text, &value)).map(|()| self.text.len());
        self.wholes.push(end.map(|end| end as f64));
        self
    }

    /// Adds a string as its index in the list, which begins with a `null` for anything else.
    #[inline(always)]
    pub fn name(&mut self, value: Field) -> &mut Self {
        self.wholes.push(Some(self.names.add_some(value.string()).index() as f64));
        self
    }
}

#[expect(unsafe_code, reason = "napi's conversions take raw handles")]
impl ToNapiValue for Columns {
    unsafe fn to_napi_value(raw: sys::napi_env, columns: Self) -> napi::Result<sys::napi_value> {
        let env = Env::from_raw(raw);
        let names: Vec<_> = columns.names.iter().map(|name| name.map(|name| Str(name.to_vec()))).collect();
        let (wholes, none) = match columns.wholes {
            Wholes::Narrow(all) => (Either::A(Int32ArraySlice::copy_from(&env, all)?), Wholes::NONE.0.into()),
            Wholes::Wide(all) => (Either::B(Float64ArraySlice::copy_from(&env, all)?), Wholes::NONE.1),
        };
        let (doubles, text) =
            (Float64ArraySlice::copy_from(&env, columns.doubles)?, env.create_string_utf16(columns.text)?);
        // SAFETY: the caller vouches for the handle.
        unsafe { ToNapiValue::to_napi_value(raw, (wholes, doubles, text, names, none)) }
    }
}
