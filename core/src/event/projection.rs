//! Cutting an event down to the fields that a query asks for.

use smallvec::{SmallVec, smallvec};

use super::Event;
use crate::Text;
use crate::json::{Raw, ToJson, skip_space, walk_members};

/// Some top-level keys, each once.
#[derive(Clone, Debug)]
pub(crate) struct Projection {
    keys: Vec<Key>,
}

#[derive(Clone, Debug)]
struct Key {
    name: Text,
    /// The name as JSON, with its colon.
    printed: Vec<u8>,
}

impl Projection {
    pub fn new(names: &[Text]) -> Self {
        let mut keys: Vec<Key> = Vec::new();
        for name in names {
            if keys.iter().all(|key| key.name != *name) {
                keys.push(Key { name: name.clone(), printed: [&name.to_json_bytes()[..], b":"].concat() });
            }
        }
        Self { keys }
    }

    /// An event with those of the keys that this JSON object has. Values are copied as they are written.
    pub fn of(&self, object: &[u8]) -> Event {
        let mut values: SmallVec<[Option<Raw>; 8]> = smallvec![None; self.keys.len()];
        walk_members(object, skip_space(object, 0), |name, start| {
            let (value, end) = Raw::at(object, start)?;
            if let Some(index) = self.keys.iter().position(|key| *key.name == *name) {
                values[index] = Some(value);
            }
            Some(end)
        });
        let present =
            || self.keys.iter().zip(&values).filter_map(|(key, value)| Some((&key.printed, value.as_ref()?.bytes())));

        // Room for the commas, the braces and the event's terminator too.
        let length: usize = present().map(|(key, value)| key.len() + value.len() + 1).sum();
        let mut json = Vec::with_capacity(length + 3);
        json.push(b'{');
        for (key, value) in present() {
            if json.len() > 1 {
                json.push(b',');
            }
            json.extend_from_slice(key);
            json.extend_from_slice(value);
        }
        json.push(b'}');
        Event::from_vec(json)
    }
}
