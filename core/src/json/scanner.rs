use wide::u8x32;

use super::Field;
use super::syntax::{self, Extent, WINDOW, bits};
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
    /// For each hint, the last two keys that came after it.
    guesses: Box<[[Guess; 2]; HINTS]>,
    /// How many more guesses may fail before the order of keys is taken for random. Each line earns one.
    misses_left: isize,
    /// For each sample of a name, a bit for every field with such a name.
    candidates: [u32; HINTS],
    names: [&'static [u8]; N],
    /// The object that each field is in.
    scopes: [Scope; N],
}

/// A hash of what came before a key. It only chooses the guesses to try, so a collision costs time and nothing else.
type Hint = u8;
const HINTS: usize = 1 << Hint::BITS;

/// Enough to meet every key of a usual file for the first time.
const FIRST_MISSES: isize = 256;

/// A hint from the first letters of the key itself, for keys that come in no fixed order. It is slower than a hint from
/// the key before, since it has to wait until the end of the last value has been found.
#[inline(always)]
fn spelling(rest: &[u8]) -> Hint {
    let letters = rest.get(1..).and_then(<[u8]>::first_chunk).copied().unwrap_or_default();
    (u32::from_le_bytes(letters).wrapping_mul(0x9e37_79b1) >> 24) as Hint
}

/// Which object a key is in: that under a field, by its index, or one of the following.
type Scope = u8;
/// The line's own object. The next scopes are for objects with no wanted field, each within the one before.
const LINE: Scope = 32;
/// The recursion ends before this scope. So it also marks a guess that must never fit: an empty one, or a long key's.
const TOO_DEEP: Scope = LINE + 4;

/// The bytes between a comma or brace and the next value, such as `"model":`, and what they meant. Lines resemble
/// each other, so one comparison usually replaces the parsing and look-up of a key.
#[derive(Clone, Copy)]
struct Guess {
    /// Not a vector: glibc cannot reuse the holes that such alignment leaves, and each chunk would leak a table.
    bytes: [u8; WINDOW],
    /// A bit for each byte that counts.
    mask: u32,
    length: u8,
    scope: Scope,
    role: Role,
    /// The index of its field, or one past the last.
    field: u8,
    /// The hint for the key after it.
    next: Hint,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Role {
    Unwanted,
    Field,
    /// The field whose value tells which keys are likely to follow.
    Kind,
    /// A field that has wanted fields within.
    Parent,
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
        const { assert!(N <= LINE as usize, "a set of fields is a u32") };
        let never =
            Guess { bytes: [0; WINDOW], mask: 0, length: 0, scope: TOO_DEEP, role: Role::Unwanted, field: 0, next: 0 };
        let guesses = Box::new([[never; 2]; HINTS]);
        let mut scanner =
            Self { guesses, misses_left: FIRST_MISSES, candidates: [0; HINTS], names: [b""; N], scopes: [LINE; N] };
        for (field, path) in paths.into_iter().enumerate().filter(|&(field, _)| wanted(field)) {
            let (outer, name) = path.split_once('.').unzip();
            let parent = outer.and_then(|outer| paths.iter().position(|&path| path == outer));
            scanner.scopes[field] = parent.map_or(LINE, |parent| parent as Scope);
            scanner.names[field] = name.unwrap_or(path).as_bytes();
            scanner.candidates[usize::from(sample(scanner.names[field]))] |= 1 << field;
        }
        scanner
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
        if self.misses_left < 0 {
            return self.object::<true>(LINE, 0, inside, fields).map(past_space);
        }
        self.misses_left += 1;
        self.object::<false>(LINE, 0, inside, fields).map(past_space)
    }

    /// Takes the bytes after an opening brace, and gives those after the closing one. If the keys are `SHUFFLED`, their
    /// hints come from their [`spelling`].
    fn object<'a, const SHUFFLED: bool>(
        &mut self,
        scope: Scope,
        mut hint: Hint,
        mut rest: &'a [u8],
        out: &mut [Field<'a>; N],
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
                hint = spelling(rest) ^ scope;
            }
            let guess = match self.recall(scope, hint, rest) {
                Some(guess) => {
                    rest = &rest[guess.length.into()..];
                    guess
                }
                None => {
                    rest = self.learn(scope, hint, kind, rest)?;
                    &self.guesses[usize::from(hint)][0]
                }
            };
            let role = guess.role;
            let field = usize::from(guess.field);
            hint = guess.next;
            let place = out.get_mut(field).unwrap_or(&mut unwanted);
            // The usual values are read here, where they stay in registers.
            let end = match (*rest.first()?, role) {
                (b'"', Role::Unwanted | Role::Field) => syntax::string(rest, |text| *place = text)?,
                (b'"', Role::Kind) => {
                    let end = syntax::string(rest, |text| out[field] = text)?;
                    kind = sample(&rest[1..end - 1]);
                    hint = kind;
                    end
                }
                (b'0'..=b'9', Role::Unwanted) => syntax::magnitude::<false>(rest, drop)?,
                (b'0'..=b'9', Role::Field) => {
                    syntax::magnitude::<true>(rest, |number| out[field] = Field::Number(number))?
                }
                (b'n', Role::Unwanted | Role::Field) if rest.starts_with(b"null") => {
                    *place = Field::Null;
                    "null".len()
                }
                // The first key within a value needs another hint than the key after it.
                _ => rest.len() - self.any_value::<SHUFFLED>(scope, !hint, role, field, rest, out)?.len(),
            };
            match rest.split_at_checked(end)?.1 {
                [b',', more @ ..] => rest = more,
                [b'}', after @ ..] => return Some(after),
                other => match past_space(other) {
                    [b'}', after @ ..] => return Some(after),
                    spaced => rest = spaced.strip_prefix(b",")?,
                },
            }
        }
    }

    #[inline(never)]
    fn any_value<'a, const SHUFFLED: bool>(
        &mut self,
        scope: Scope,
        hint: Hint,
        role: Role,
        field: usize,
        rest: &'a [u8],
        out: &mut [Field<'a>; N],
    ) -> Option<&'a [u8]> {
        let rest = past_space(rest);
        if role == Role::Parent && !out[field].is_missing() {
            // A repeated key replaces the whole object.
            for (inner, &scope) in out.iter_mut().zip(&self.scopes) {
                if usize::from(scope) == field {
                    *inner = Field::Missing;
                }
            }
        }
        match (role, rest) {
            (Role::Unwanted, [b'{', inner @ ..]) if scope + 1 < TOO_DEEP => {
                self.object::<SHUFFLED>(scope.max(LINE) + 1, hint, inner, out)
            }
            (Role::Unwanted, _) => rest.get(syntax::value::<false>(rest, 0, Extent::Line)?.1..),
            (Role::Parent, [b'{', inner @ ..]) => {
                let after = self.object::<SHUFFLED>(field as Scope, hint, inner, out)?;
                out[field] = Field::Nested(&rest[..rest.len() - after.len()]);
                Some(after)
            }
            _ => {
                let end;
                (out[field], end) = syntax::value::<true>(rest, 0, Extent::Line)?;
                rest.get(end..)
            }
        }
    }

    #[inline(always)]
    fn recall(&self, scope: Scope, hint: Hint, rest: &[u8]) -> Option<&Guess> {
        let window = u8x32::from_array(*rest.first_chunk()?);
        self.guesses[usize::from(hint)].iter().find(|guess| {
            let same = window.simd_eq(u8x32::from_array(guess.bytes)).to_bitmask();
            same & guess.mask == guess.mask && guess.scope == scope
        })
    }

    /// Parses up to the next value, and makes that the first guess for the hint.
    #[inline(never)]
    fn learn<'a>(&mut self, scope: Scope, hint: Hint, kind: Hint, rest: &'a [u8]) -> Option<&'a [u8]> {
        let (name, length) = syntax::key(rest, syntax::space(rest, 0, Extent::Line), Extent::Line)?;
        let name = name.string()?;
        self.misses_left -= 1;
        let field = self.field(scope, &name).or_else(|| self.field(scope, b"*"));
        let role = match field {
            None => Role::Unwanted,
            Some(field) if self.scopes.contains(&(field as Scope)) => Role::Parent,
            Some(_) if *name == *b"type" => Role::Kind,
            Some(_) => Role::Field,
        };
        let fitting = rest.first_chunk().filter(|_| length <= WINDOW);
        let guess = Guess {
            bytes: fitting.copied().unwrap_or_default(),
            mask: u32::MAX >> WINDOW.saturating_sub(length),
            length: length as u8,
            scope: if fitting.is_some() { scope } else { TOO_DEEP },
            role,
            field: field.unwrap_or(N) as u8,
            next: sample(&name).wrapping_add(kind),
        };
        let [latest, older] = &mut self.guesses[usize::from(hint)];
        *older = std::mem::replace(latest, guess);
        Some(&rest[length..])
    }

    fn field(&self, scope: Scope, name: &[u8]) -> Option<usize> {
        let is_it = |&field: &usize| self.scopes[field] == scope && self.names[field] == name;
        bits(self.candidates[usize::from(sample(name))]).find(is_it)
    }
}
