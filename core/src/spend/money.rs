//! Dollars that add up exactly.

use std::fmt;
use std::iter::Sum;
use std::ops::{Add, AddAssign, Sub, SubAssign};

const PICOS_IN_A_DOLLAR: i128 = 1_000_000_000_000;
const DECIMALS: usize = 12;

/// An amount in whole pico-dollars, so that no order or grouping of its terms can change a sum.
///
/// ```
/// use runcore::spend::Money;
///
/// let dime = Money::from_dollars(0.1).unwrap();
/// assert_eq!([dime; 10].into_iter().sum::<Money>().dollars(), 1.0);
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Money(i128);

impl Money {
    /// No money.
    pub const ZERO: Self = Self(0);

    /// The largest amount that [`Money::from_dollars`] takes. A hundred billion of them still fit in a sum.
    pub const MAX_DOLLARS: f64 = 1e15;

    /// The amount that a number is written as, to the nearest pico-dollar. It is `None` if the number is not finite,
    /// or further from zero than [`Money::MAX_DOLLARS`].
    #[inline]
    pub fn from_dollars(dollars: f64) -> Option<Self> {
        // Below this, the product is within a quarter of a pico-dollar of the decimal that was written.
        const EXACT_PRODUCT: f64 = 1000.0;
        if dollars.abs() < EXACT_PRODUCT {
            let picos = dollars * PICOS_IN_A_DOLLAR as f64;
            return Some(Self(i128::from((picos + 0.5f64.copysign(picos)) as i64)));
        }
        (dollars.abs() <= Self::MAX_DOLLARS).then(|| Self::from_digits(dollars))
    }

    /// Goes by the shortest decimal that reads as this number, which is the one that was written.
    #[cold]
    fn from_digits(dollars: f64) -> Self {
        let decimal = dollars.abs().to_string();
        let (whole, fraction) = decimal.split_once('.').unwrap_or((&decimal, ""));
        let digits = format!("{whole}{fraction:0<width$.width$}", width = DECIMALS + 1);
        let tenths: i128 = digits.parse().expect("at most 29 digits");
        let picos = (tenths + 5) / 10;
        Self(if dollars < 0.0 { -picos } else { picos })
    }

    /// An amount in pico-dollars.
    pub const fn from_picos(picos: i128) -> Self {
        Self(picos)
    }

    /// The amount in pico-dollars.
    pub const fn picos(self) -> i128 {
        self.0
    }

    /// The nearest number of dollars.
    pub fn dollars(self) -> f64 {
        if self.0.unsigned_abs() < 1 << f64::MANTISSA_DIGITS {
            // Both numbers are exact, so the quotient is rounded only once.
            return self.0 as i64 as f64 / PICOS_IN_A_DOLLAR as f64;
        }
        self.to_string().parse().expect("a decimal")
    }
}

/// All of its digits, without a currency sign: `0.036`.
impl fmt::Display for Money {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let sign = if self.0 < 0 { "-" } else { "" };
        let whole = (self.0 / PICOS_IN_A_DOLLAR).unsigned_abs();
        let fraction = (self.0 % PICOS_IN_A_DOLLAR).unsigned_abs();
        let decimal = format!("{sign}{whole}.{fraction:0DECIMALS$}");
        f.pad(decimal.trim_end_matches('0').trim_end_matches('.'))
    }
}

impl Add for Money {
    type Output = Self;

    #[inline]
    fn add(self, other: Self) -> Self {
        Self(self.0 + other.0)
    }
}

impl Sub for Money {
    type Output = Self;

    #[inline]
    fn sub(self, other: Self) -> Self {
        Self(self.0 - other.0)
    }
}

impl AddAssign for Money {
    #[inline]
    fn add_assign(&mut self, other: Self) {
        self.0 += other.0;
    }
}

impl SubAssign for Money {
    #[inline]
    fn sub_assign(&mut self, other: Self) {
        self.0 -= other.0;
    }
}

impl Sum for Money {
    fn sum<I: Iterator<Item = Self>>(amounts: I) -> Self {
        amounts.fold(Self::ZERO, Add::add)
    }
}

#[cfg(test)]
mod tests {
    use super::Money;

    #[test]
    fn an_amount_is_the_decimal_that_was_written() {
        for (dollars, digits) in [
            (0.1, "0.1"),
            (0.000_191_999_999_999_999_98, "0.000192"),
            (-2.5, "-2.5"),
            (12_345.1, "12345.1"),
            (1e15, "1000000000000000"),
            (4e-13, "0"),
        ] {
            assert_eq!(Money::from_dollars(dollars).unwrap().to_string(), digits);
        }
        assert_eq!(Money::from_dollars(987_654.321).unwrap().dollars(), 987_654.321);
    }

    #[test]
    fn what_is_no_amount_is_refused() {
        for dollars in [f64::NAN, f64::INFINITY, -2e15] {
            assert_eq!(Money::from_dollars(dollars), None);
        }
    }
}
