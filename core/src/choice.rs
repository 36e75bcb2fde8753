//! Arguments that are one of a few words.

use crate::{Error, Result, text};

/// The value that goes with a word. The error lists the words, and suggests the nearest.
pub(crate) fn choose<T: Copy>(word: &str, choices: &[(&str, T)]) -> Result<T> {
    let found = choices.iter().find(|(name, _)| *name == word).map(|&(_, value)| value);
    found.ok_or_else(|| {
        let names: Vec<&str> = choices.iter().map(|&(name, _)| name).collect();
        let hint = text::nearest(word, &names).map(|name| format!("; did you mean {name}?")).unwrap_or_default();
        Error::invalid(format!("{word:?} is not one of {}{hint}", names.join(", ")))
    })
}

/// Gives an enum its words: `as_str`, `FromStr`, `Display`, serde and `ToJson`. A value's first word is the one printed.
macro_rules! words {
    ($type:ident { $($word:literal => $value:ident),+ $(,)? }) => {
        impl $type {
            const WORDS: &[(&str, Self)] = &[$(($word, Self::$value)),+];

            /// The word for it in JSON and on the command line.
            pub fn as_str(self) -> &'static str {
                Self::WORDS.iter().find(|(_, value)| *value == self).map_or("", |(word, _)| word)
            }
        }

        impl std::str::FromStr for $type {
            type Err = $crate::Error;

            fn from_str(word: &str) -> $crate::Result<Self> {
                $crate::choice::choose(word, Self::WORDS)
            }
        }

        impl std::fmt::Display for $type {
            fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
                f.pad(self.as_str())
            }
        }

        impl serde::Serialize for $type {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.serialize_str(self.as_str())
            }
        }

        impl<'de> serde::Deserialize<'de> for $type {
            fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                String::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
            }
        }

        impl $crate::json::ToJson for $type {
            fn write_json(&self, out: &mut $crate::json::Printer) {
                self.as_str().write_json(out);
            }
        }
    };
}
pub(crate) use words;
