//! Cutting a stream into JSON objects.

use std::io::{self, BufRead, Read};

/// As for a line of the ledger.
const MOST_BYTES: usize = 64 << 20;

const UTF8_MARK: &[u8] = b"\xef\xbb\xbf";

/// A line, or the lines of an object that was printed with indentation, as some APIs answer.
pub struct Item {
    /// The number of its first line.
    pub line: u64,
    pub text: Result<Vec<u8>, &'static str>,
}

/// The items of a stream, each as soon as it is whole.
pub struct Items<R> {
    input: R,
    lines_read: u64,
    /// A line that began the next item while the last was still open.
    ahead: Option<Item>,
}

impl<R: BufRead> Items<R> {
    pub fn new(input: R) -> Self {
        Self { input, lines_read: 0, ahead: None }
    }

    pub fn next(&mut self) -> io::Result<Option<Item>> {
        while let Some(line) = self.next_line()? {
            match line.text.as_ref().map(|text| text.trim_ascii()) {
                Ok(b"") => {}
                Ok(b"{") => return self.rest_of_object(line.line).map(Some),
                _ => return Ok(Some(line)),
            }
        }
        Ok(None)
    }

    /// Reads on to the closing brace, which is the next line that is not indented.
    fn rest_of_object(&mut self, first_line: u64) -> io::Result<Item> {
        let mut object = b"{".to_vec();
        while let Some(line) = self.next_line()? {
            let Some(text) = line.text.as_ref().ok().filter(|text| text[0] == b'}' || text[0].is_ascii_whitespace())
            else {
                self.ahead = Some(line);
                break;
            };
            if object.len() + text.len() > MOST_BYTES {
                return Ok(Item { line: first_line, text: Err("longer than 64 MiB") });
            }
            object.extend_from_slice(text);
            if text[0] == b'}' {
                break;
            }
        }
        Ok(Item { line: first_line, text: Ok(object) })
    }

    /// The next line with its line feed, which is never empty.
    fn next_line(&mut self) -> io::Result<Option<Item>> {
        if self.ahead.is_some() {
            return Ok(self.ahead.take());
        }
        let mut text = Vec::new();
        self.input.by_ref().take(MOST_BYTES as u64).read_until(b'\n', &mut text)?;
        self.lines_read += 1;
        if text.len() == MOST_BYTES && !text.ends_with(b"\n") {
            self.input.skip_until(b'\n')?;
            return Ok(Some(Item { line: self.lines_read, text: Err("longer than 64 MiB") }));
        }
        if self.lines_read == 1 && matches!(text[..], [0xff, 0xfe, ..] | [0xfe, 0xff, ..] | [b'{', 0, ..]) {
            return Err(io::Error::new(io::ErrorKind::InvalidData, "it is UTF-16, and must be UTF-8"));
        }
        // Files that were joined by `cat` may each have a mark.
        if text.starts_with(UTF8_MARK) {
            text.drain(..UTF8_MARK.len());
        }
        Ok((!text.is_empty()).then_some(Item { line: self.lines_read, text: Ok(text) }))
    }
}
