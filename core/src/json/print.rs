use super::{Field, Object, push_number};
use crate::text::{self, Text};

/// Something that prints as `JSON.stringify` would print it.
pub trait ToJson {
    /// Prints the value.
    fn write_json(&self, out: &mut Printer);

    /// The value on one line, as UTF-8.
    fn to_json_bytes(&self) -> Vec<u8> {
        let mut out = Printer::default();
        self.write_json(&mut out);
        out.finish()
    }

    /// The value on one line.
    fn to_json(&self) -> String {
        String::from_utf8(self.to_json_bytes()).unwrap_or_else(|error| text::lossy(error.as_bytes()).into_owned())
    }
}

/// JSON text in the making. By default it is on one line.
#[derive(Default)]
pub struct Printer {
    out: Vec<u8>,
    /// The current depth, if the text is indented.
    indent: Option<usize>,
}

impl Printer {
    /// A printer that indents by two spaces, for a value that will stand at this depth.
    pub fn indented(depth: usize) -> Self {
        Self { out: Vec::new(), indent: Some(depth) }
    }

    /// The same printer, with the memory of a buffer whose contents are no longer needed.
    pub(crate) fn reusing(self, mut buffer: Vec<u8>) -> Self {
        buffer.clear();
        Self { out: buffer, ..self }
    }

    /// Makes room for this many more bytes.
    pub fn reserve(&mut self, bytes: usize) {
        self.out.reserve(bytes);
    }

    /// The text.
    pub fn finish(self) -> Vec<u8> {
        self.out
    }

    /// Adds text that is JSON already.
    #[inline]
    pub fn verbatim(&mut self, json: &[u8]) {
        self.out.extend_from_slice(json);
    }

    /// Adds a string that needs no escapes, such as the name of a field.
    #[inline]
    pub(super) fn name(&mut self, name: &'static str) {
        self.verbatim(b"\"");
        self.verbatim(name.as_bytes());
        self.verbatim(b"\"");
    }

    /// Adds a string, given as WTF-8.
    pub fn string(&mut self, mut text: &[u8]) {
        const SURROGATE_LEAD_BYTE: u8 = 0xed;
        self.out.push(b'"');
        let special = |byte| (byte < 0x20) | (byte == b'"') | (byte == b'\\') | (byte == SURROGATE_LEAD_BYTE);
        while let at = text::prefix_without(text, special)
            && let Some((point, length)) = text::first_code_point(&text[at..])
        {
            self.verbatim(&text[..at]);
            match point {
                0x08 => self.verbatim(b"\\b"),
                0x09 => self.verbatim(b"\\t"),
                0x0a => self.verbatim(b"\\n"),
                0x0c => self.verbatim(b"\\f"),
                0x0d => self.verbatim(b"\\r"),
                0x22 => self.verbatim(b"\\\""),
                0x5c => self.verbatim(b"\\\\"),
                ..0x20 | 0xd800..0xe000 => text::push_escape(&mut self.out, point as u16),
                _ => self.verbatim(&text[at..at + length]),
            }
            text = &text[at + length..];
        }
        self.verbatim(text);
        self.out.push(b'"');
    }

    /// Adds an object, whose members `fill` gives.
    #[inline]
    pub fn object(&mut self, fill: impl FnOnce(&mut Members)) {
        self.container(*b"{}", fill);
    }

    /// Adds an array.
    pub fn array<T: ToJson>(&mut self, items: impl IntoIterator<Item = T>) {
        self.container(*b"[]", |members| {
            for item in items {
                item.write_json(members.next());
            }
        });
    }

    #[inline]
    fn container(&mut self, [opener, closer]: [u8; 2], fill: impl FnOnce(&mut Members)) {
        let outer = self.indent;
        self.out.push(opener);
        self.indent = outer.map(|depth| depth + 1);
        let mut members = Members { out: self, empty: true };
        fill(&mut members);
        let empty = members.empty;
        self.indent = outer;
        if !empty {
            self.new_line();
        }
        self.out.push(closer);
    }

    #[inline]
    fn new_line(&mut self) {
        if let Some(depth) = self.indent {
            self.out.push(b'\n');
            self.out.resize(self.out.len() + 2 * depth, b' ');
        }
    }
}

/// The members of an object that is being printed.
pub struct Members<'a> {
    out: &'a mut Printer,
    empty: bool,
}

impl Members<'_> {
    #[inline]
    fn next(&mut self) -> &mut Printer {
        if !std::mem::take(&mut self.empty) {
            self.out.verbatim(b",");
        }
        self.out.new_line();
        self.out
    }

    /// Adds any key, given as WTF-8. The caller prints its value.
    pub fn key(&mut self, key: &[u8]) -> &mut Printer {
        self.next().string(key);
        self.colon()
    }

    #[inline]
    fn colon(&mut self) -> &mut Printer {
        self.out.verbatim(b":");
        if self.out.indent.is_some() {
            self.out.verbatim(b" ");
        }
        self.out
    }

    /// Adds a member whose key needs no escapes.
    #[inline]
    pub fn field(&mut self, key: &'static str, value: &(impl ToJson + ?Sized)) -> &mut Self {
        self.next().name(key);
        value.write_json(self.colon());
        self
    }

    /// Adds a member, unless it is `None`.
    #[inline]
    pub fn optional(&mut self, key: &'static str, value: &Option<impl ToJson>) -> &mut Self {
        match value {
            Some(value) => self.field(key, value),
            None => self,
        }
    }

    /// Adds each key with its value, unless that is missing.
    pub fn present<const N: usize>(&mut self, keys: [&'static str; N], values: [Field; N]) -> &mut Self {
        for (key, value) in keys.into_iter().zip(values).filter(|(_, value)| *value != Field::Missing) {
            self.field(key, &value);
        }
        self
    }

    /// Adds every member of another object.
    pub fn all(&mut self, object: &Object<impl ToJson>) -> &mut Self {
        for (key, value) in object.iter() {
            value.write_json(self.key(key));
        }
        self
    }
}

impl ToJson for f64 {
    #[inline]
    fn write_json(&self, out: &mut Printer) {
        if self.is_finite() { push_number(&mut out.out, *self) } else { out.verbatim(b"null") }
    }
}

impl ToJson for u64 {
    #[inline]
    fn write_json(&self, out: &mut Printer) {
        (*self as f64).write_json(out);
    }
}

impl ToJson for bool {
    fn write_json(&self, out: &mut Printer) {
        out.verbatim(if *self { b"true" } else { b"false" });
    }
}

impl ToJson for str {
    fn write_json(&self, out: &mut Printer) {
        out.string(self.as_bytes());
    }
}

impl ToJson for String {
    fn write_json(&self, out: &mut Printer) {
        out.string(self.as_bytes());
    }
}

impl ToJson for Text {
    fn write_json(&self, out: &mut Printer) {
        out.string(self);
    }
}

impl<T: ToJson> ToJson for Option<T> {
    fn write_json(&self, out: &mut Printer) {
        match self {
            Some(value) => value.write_json(out),
            None => out.verbatim(b"null"),
        }
    }
}

impl<T: ToJson> ToJson for [T] {
    fn write_json(&self, out: &mut Printer) {
        out.array(self);
    }
}

impl<T: ToJson> ToJson for Vec<T> {
    fn write_json(&self, out: &mut Printer) {
        out.array(self);
    }
}

impl<T: ToJson + ?Sized> ToJson for &T {
    fn write_json(&self, out: &mut Printer) {
        (**self).write_json(out);
    }
}
