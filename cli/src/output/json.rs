//! Answers as JSON.

use runcore_host::ToJson;

use super::print;
use crate::exit::Result;
use crate::text;

/// Prints an answer as indented JSON.
pub fn print_json(answer: &impl ToJson) -> Result<()> {
    print_json_text(&answer.to_json())
}

/// The same for an answer that is compact JSON already.
pub fn print_json_text(json: &str) -> Result<()> {
    print(&escaped_lines(indented(json).lines()))
}

/// Prints each item as a line of JSON.
pub fn print_json_lines<'a, T: ToJson + 'a>(items: impl IntoIterator<Item = &'a T>) -> Result<()> {
    print(&escaped_lines(items.into_iter().map(ToJson::to_json)))
}

/// Compact JSON, laid out as `JSON.stringify` does with two spaces. Parsing it instead would lose half surrogates.
fn indented(json: &str) -> String {
    let mut text = String::with_capacity(json.len() * 2);
    let mut depth = 0;
    let new_line = |text: &mut String, depth: usize| {
        text.push('\n');
        text.extend(std::iter::repeat_n("  ", depth));
    };
    let mut characters = json.chars().peekable();
    while let Some(character) = characters.next() {
        if matches!(character, '}' | ']') {
            depth -= 1;
            new_line(&mut text, depth);
        }
        text.push(character);
        match character {
            '"' => copy_rest_of_string(&mut characters, &mut text),
            '{' | '[' if matches!(characters.peek(), Some('}' | ']')) => text.extend(characters.next()),
            '{' | '[' => {
                depth += 1;
                new_line(&mut text, depth);
            }
            ',' => new_line(&mut text, depth),
            ':' => text.push(' '),
            _ => {}
        }
    }
    text
}

fn copy_rest_of_string(characters: &mut impl Iterator<Item = char>, text: &mut String) {
    while let Some(character) = characters.next() {
        text.push(character);
        match character {
            '\\' => text.extend(characters.next()),
            '"' => return,
            _ => {}
        }
    }
}

/// JSON leaves some control characters as they are. Escaping them does not change its meaning.
fn escaped_lines(lines: impl Iterator<Item = impl AsRef<str>>) -> String {
    let mut json = String::new();
    for line in lines {
        json.push_str(&text::escape(line.as_ref()));
        json.push('\n');
    }
    json
}
