use super::Field;
use super::keys::{Hint, Key, Keys, LINE, MOST_FIELDS, Role, Scope, TOO_DEEP, spelling};
use super::syntax::{self, Extent};
use crate::hash::sample;

/// Checks the syntax of a line and picks a few fields out of it, building nothing else.
///
/// ```
/// use runcore::json::{Field, Scanner};
///
/// let mut scanner = Scanner::new(["model", "cost", "cost.amount"]);
/// let [model, _, amount] = scanner.fields(br#"{"cost":{"amount":0.25},"other":[1,2]}"#).unwrap();
/// assert_eq!((model, amount), (Field::Missing, Field::Number(0.25)));
/// assert!(scanner.fields(br#"{"other":[1,]}"#).is_none());
/// ```
pub struct Scanner<const N: usize> {
    keys: Box<Keys>,
}

#[inline(always)]
fn past_space(rest: &[u8]) -> &[u8] {
    &rest[syntax::space(rest, 0, Extent::Line)..]
}

impl<const N: usize> Scanner<N> {
    /// A scanner for these keys. `"a.b"` is a key of the object under `"a"`, which must be listed as well, and `"a.*"`
    /// is any other key of that object.
    pub fn new(paths: [&'static str; N]) -> Self {
        Self::picking(paths, |_| true)
    }

    /// The same, but the fields that are not `wanted` always read as missing, and cost less.
    pub fn picking(paths: [&'static str; N], wanted: impl Fn(usize) -> bool) -> Self {
        const { assert!(N <= MOST_FIELDS) };
        Self { keys: Keys::new(&paths, &wanted) }
    }

    /// The fields of one line, if it is a JSON object.
    pub fn fields<'a>(&mut self, line: &'a [u8]) -> Option<[Field<'a>; N]> {
        let mut fields = [Field::Missing; N];
        self.scan(past_space(line), &mut fields)?.is_empty().then_some(fields)
    }

    /// Scans the object that the bytes start with, and gives what comes after it and any white space.
    #[inline]
    pub(super) fn scan<'a>(&mut self, bytes: &'a [u8], fields: &mut [Field<'a>; N]) -> Option<&'a [u8]> {
        fields.fill(Field::Missing);
        let inside = bytes.strip_prefix(b"{")?;
        let after = match self.keys.start_line() {
            true => object::<true>(&mut self.keys, LINE, 0, inside, fields),
            false => object::<false>(&mut self.keys, LINE, 0, inside, fields),
        };
        after.map(past_space)
    }
}

/// Takes the bytes after an opening brace, and gives those after the closing one. If the keys are `SHUFFLED`, their
/// hints come from their [`spelling`].
fn object<'a, const SHUFFLED: bool>(
    keys: &mut Keys,
    scope: Scope,
    mut hint: Hint,
    mut rest: &'a [u8],
    out: &mut [Field<'a>],
) -> Option<&'a [u8]> {
    if rest.first() != Some(&b'"')
        && let [b'}', after @ ..] = past_space(rest)
    {
        return Some(after);
    }
    let mut kind = hint;
    let mut unwanted = Field::Missing;
    loop {
        if SHUFFLED {
            hint = spelling(rest, scope);
        }
        let (&Key { role, field, next, .. }, value) = keys.take(rest, scope, hint, kind)?;
        hint = next;
        let place = out.get_mut(usize::from(field)).unwrap_or(&mut unwanted);
        // The usual values are read here, where they stay in registers.
        let end = match (*value.first()?, role) {
            (b'"', Role::Unwanted | Role::Field) => syntax::string(value, |text| *place = text)?,
            (b'"', Role::Kind) => {
                let end = syntax::string(value, |text| *place = text)?;
                kind = sample(&value[1..end - 1]);
                hint = kind;
                end
            }
            (b'0'..=b'9', Role::Unwanted) => syntax::magnitude::<false>(value, drop)?,
            (b'0'..=b'9', Role::Field) => syntax::magnitude::<true>(value, |number| *place = Field::Number(number))?,
            (b'n', Role::Unwanted | Role::Field) if value.starts_with(b"null") => {
                *place = Field::Null;
                "null".len()
            }
            // The first key within a value needs another hint than the key after it.
            _ => value.len() - any_value::<SHUFFLED>(keys, scope, !hint, role, field.into(), value, out)?.len(),
        };
        match value.get(end..)? {
            [b',', more @ ..] => rest = more,
            [b'}', after @ ..] => return Some(after),
            other => match past_space(other) {
                [b'}', after @ ..] => return Some(after),
                spaced => rest = spaced.strip_prefix(b",")?,
            },
        }
    }
}

#[cold]
#[inline(never)]
fn any_value<'a, const SHUFFLED: bool>(
    keys: &mut Keys,
    scope: Scope,
    hint: Hint,
    role: Role,
    field: usize,
    rest: &'a [u8],
    out: &mut [Field<'a>],
) -> Option<&'a [u8]> {
    let rest = past_space(rest);
    if role == Role::Parent && !out[field].is_missing() {
        // A repeated key replaces the whole object.
        for (inner, &scope) in out.iter_mut().zip(&keys.scopes) {
            if usize::from(scope) == field {
                *inner = Field::Missing;
            }
        }
    }
    match (role, rest) {
        (Role::Unwanted, [b'{', inner @ ..]) if scope + 1 < TOO_DEEP => {
            object::<SHUFFLED>(keys, scope.max(LINE) + 1, hint, inner, out)
        }
        (Role::Unwanted, _) => rest.get(syntax::value::<false>(rest, 0, Extent::Line)?.1..),
        (Role::Parent, [b'{', inner @ ..]) => {
            let after = object::<SHUFFLED>(keys, field as Scope, hint, inner, out)?;
            out[field] = Field::Nested(&rest[..rest.len() - after.len()]);
            Some(after)
        }
        _ => {
            let (value, end) = syntax::value::<true>(rest, 0, Extent::Line)?;
            out[field] = value;
            rest.get(end..)
        }
    }
}
