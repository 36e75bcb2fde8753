//! Printing a serde type as `JSON.stringify` would. serde_json cannot: it has no way to write half of a surrogate pair.

use serde::ser::{self, Impossible, Serialize};
use serde_json::Error;
use serde_json::value::RawValue;

use super::{Printer, ToJson, replace_lone_surrogates};

/// The name of a newtype whose bytes are JSON text already.
const VERBATIM: &str = "runcore::Verbatim";

/// Gives serde types their [`ToJson`].
#[doc(hidden)]
#[macro_export]
macro_rules! prints_as_serialized {
    ($($type:ty),+ $(,)?) => {$(
        impl $crate::json::ToJson for $type {
            fn write_json(&self, out: &mut $crate::json::Printer) {
                out.serialize(self);
            }
        }
    )+};
}

/// The `Serialize` of a type that prints itself. Other serializers get U+FFFD for half of a surrogate pair.
#[doc(hidden)]
pub fn serialize_printed<S: ser::Serializer>(value: &impl ToJson, serializer: S) -> Result<S::Ok, S::Error> {
    let mut json = value.to_json_bytes();
    if !serializer.is_human_readable() {
        return serializer.serialize_newtype_struct(VERBATIM, &String::from_utf8_lossy(&json));
    }
    replace_lone_surrogates(&mut json);
    let raw: &RawValue = serde_json::from_slice(&json).map_err(ser::Error::custom)?;
    raw.serialize(serializer)
}

impl Printer {
    /// Adds a serde value, on one line.
    pub fn serialize(&mut self, value: &(impl Serialize + ?Sized)) {
        let serializer = Serializer { out: self, is_verbatim: false };
        value.serialize(serializer).expect("runcore's answers hold only what JSON can");
    }
}

struct Serializer<'a> {
    out: &'a mut Printer,
    /// Whether the next string is JSON text.
    is_verbatim: bool,
}

/// An array or object that is still open.
struct Container<'a> {
    out: &'a mut Printer,
    is_empty: bool,
    closer: &'static [u8],
}

impl<'a> Serializer<'a> {
    fn print(self, value: &(impl ToJson + ?Sized)) -> Result<(), Error> {
        value.write_json(self.out);
        Ok(())
    }

    fn open(self, opener: &[u8], closer: &'static [u8]) -> Result<Container<'a>, Error> {
        self.out.verbatim(opener);
        Ok(Container { out: self.out, is_empty: true, closer })
    }
}

impl Container<'_> {
    fn separate(&mut self) {
        if !self.is_empty {
            self.out.verbatim(b",");
        }
        self.is_empty = false;
    }

    fn item(&mut self, value: &(impl Serialize + ?Sized)) -> Result<(), Error> {
        self.separate();
        value.serialize(Serializer { out: self.out, is_verbatim: false })
    }

    fn member_value(&mut self, value: &(impl Serialize + ?Sized)) -> Result<(), Error> {
        self.out.verbatim(b":");
        value.serialize(Serializer { out: self.out, is_verbatim: false })
    }

    fn close(self) -> Result<(), Error> {
        self.out.verbatim(self.closer);
        Ok(())
    }
}

fn unsupported<T>() -> Result<T, Error> {
    Err(ser::Error::custom("an enum with fields must be untagged or internally tagged"))
}

macro_rules! numbers {
    ($($method:ident: $type:ty),+) => {$(
        fn $method(self, number: $type) -> Result<(), Error> {
            self.print(&(number as f64))
        }
    )+};
}

impl<'a> ser::Serializer for Serializer<'a> {
    type Ok = ();
    type Error = Error;
    type SerializeSeq = Container<'a>;
    type SerializeTuple = Container<'a>;
    type SerializeMap = Container<'a>;
    type SerializeStruct = Container<'a>;
    type SerializeTupleStruct = Impossible<(), Error>;
    type SerializeTupleVariant = Impossible<(), Error>;
    type SerializeStructVariant = Impossible<(), Error>;

    numbers!(serialize_i8: i8, serialize_i16: i16, serialize_i32: i32, serialize_i64: i64, serialize_f32: f32);
    numbers!(serialize_u8: u8, serialize_u16: u16, serialize_u32: u32, serialize_u64: u64, serialize_f64: f64);

    /// This asks a [`Text`](crate::Text) for its exact bytes.
    fn is_human_readable(&self) -> bool {
        false
    }

    fn serialize_bool(self, value: bool) -> Result<(), Error> {
        self.print(&value)
    }

    fn serialize_char(self, letter: char) -> Result<(), Error> {
        self.print(&letter.to_string())
    }

    fn serialize_str(self, text: &str) -> Result<(), Error> {
        self.serialize_bytes(text.as_bytes())
    }

    fn serialize_bytes(self, wtf8: &[u8]) -> Result<(), Error> {
        match self.is_verbatim {
            true => self.out.verbatim(wtf8),
            false => self.out.string(wtf8),
        }
        Ok(())
    }

    fn serialize_none(self) -> Result<(), Error> {
        self.print(&None::<bool>)
    }

    fn serialize_some<T: Serialize + ?Sized>(self, value: &T) -> Result<(), Error> {
        value.serialize(self)
    }

    fn serialize_unit(self) -> Result<(), Error> {
        self.serialize_none()
    }

    fn serialize_unit_struct(self, _: &str) -> Result<(), Error> {
        self.serialize_none()
    }

    fn serialize_unit_variant(self, _: &str, _: u32, variant: &str) -> Result<(), Error> {
        self.print(variant)
    }

    fn serialize_newtype_struct<T: Serialize + ?Sized>(self, name: &str, value: &T) -> Result<(), Error> {
        value.serialize(Self { is_verbatim: name == VERBATIM, ..self })
    }

    fn serialize_newtype_variant<T: Serialize + ?Sized>(self, _: &str, _: u32, _: &str, _: &T) -> Result<(), Error> {
        unsupported()
    }

    fn serialize_seq(self, _: Option<usize>) -> Result<Container<'a>, Error> {
        self.open(b"[", b"]")
    }

    fn serialize_tuple(self, _: usize) -> Result<Container<'a>, Error> {
        self.open(b"[", b"]")
    }

    fn serialize_map(self, _: Option<usize>) -> Result<Container<'a>, Error> {
        self.open(b"{", b"}")
    }

    fn serialize_struct(self, _: &str, _: usize) -> Result<Container<'a>, Error> {
        self.open(b"{", b"}")
    }

    fn serialize_tuple_struct(self, _: &str, _: usize) -> Result<Impossible<(), Error>, Error> {
        unsupported()
    }

    fn serialize_tuple_variant(self, _: &str, _: u32, _: &str, _: usize) -> Result<Impossible<(), Error>, Error> {
        unsupported()
    }

    fn serialize_struct_variant(self, _: &str, _: u32, _: &str, _: usize) -> Result<Impossible<(), Error>, Error> {
        unsupported()
    }
}

impl ser::SerializeSeq for Container<'_> {
    type Ok = ();
    type Error = Error;

    fn serialize_element<T: Serialize + ?Sized>(&mut self, value: &T) -> Result<(), Error> {
        self.item(value)
    }

    fn end(self) -> Result<(), Error> {
        self.close()
    }
}

impl ser::SerializeTuple for Container<'_> {
    type Ok = ();
    type Error = Error;

    fn serialize_element<T: Serialize + ?Sized>(&mut self, value: &T) -> Result<(), Error> {
        self.item(value)
    }

    fn end(self) -> Result<(), Error> {
        self.close()
    }
}

impl ser::SerializeMap for Container<'_> {
    type Ok = ();
    type Error = Error;

    fn serialize_key<T: Serialize + ?Sized>(&mut self, key: &T) -> Result<(), Error> {
        self.item(key)
    }

    fn serialize_value<T: Serialize + ?Sized>(&mut self, value: &T) -> Result<(), Error> {
        self.member_value(value)
    }

    fn end(self) -> Result<(), Error> {
        self.close()
    }
}

impl ser::SerializeStruct for Container<'_> {
    type Ok = ();
    type Error = Error;

    #[inline]
    fn serialize_field<T: Serialize + ?Sized>(&mut self, key: &'static str, value: &T) -> Result<(), Error> {
        self.separate();
        self.out.name(key);
        self.member_value(value)
    }

    fn end(self) -> Result<(), Error> {
        self.close()
    }
}
