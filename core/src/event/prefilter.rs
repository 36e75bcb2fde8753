//! Passing over the lines that cannot be from the sources that a query asks for, without parsing them.

use memchr::memmem::Finder;

use super::{legacy, likely_lines};
use crate::Text;

/// With more names than this, looking for each costs as much as parsing.
const MOST_SOURCES: usize = 6;

/// Texts of which every line from those sources has at least one.
#[derive(Clone, Debug)]
pub(crate) struct Prefilter {
    needles: Vec<Finder<'static>>,
}

/// The lines of a chunk that must be parsed, joined.
pub(super) struct Candidates {
    pub bytes: Vec<u8>,
    /// Where each line starts here, and where it does in the chunk.
    starts: Vec<(usize, usize)>,
}

impl Candidates {
    /// The offset in the chunk of an offset here.
    pub fn offset_in_chunk(&self, offset: usize) -> usize {
        let (start, start_in_chunk) = self.starts[self.starts.partition_point(|&(start, _)| start <= offset) - 1];
        start_in_chunk + (offset - start)
    }
}

impl Prefilter {
    /// There is none for a name that JSON can spell in several ways, other than with `\u00..`.
    pub fn new(sources: &[Text]) -> Option<Self> {
        let is_plain = |byte: &u8| matches!(byte, b' '..=b'~') && !matches!(byte, b'"' | b'\\' | b'/');
        if sources.len() > MOST_SOURCES || !sources.iter().all(|source| source.iter().all(is_plain)) {
            return None;
        }
        let names = sources.iter().flat_map(|source| legacy::old_sources(source).chain([&source[..]]));
        let quoted = names.map(|name| [b"\"", name, b"\""].concat());
        let needles = quoted.chain([b"\\u00".to_vec()]);
        Some(Self { needles: needles.map(|needle| Finder::new(&needle).into_owned()).collect() })
    }

    /// The lines that have one of the texts, and those that have a zero or do not start and end as an object does.
    pub(super) fn candidates(&self, chunk: &[u8]) -> Candidates {
        // Vectors that grow from nothing make the threads of a scan wait for each other in the allocator.
        let likely_lines = likely_lines(chunk);
        let mut hits = Vec::with_capacity(likely_lines);
        hits.extend(self.needles.iter().flat_map(|needle| needle.find_iter(chunk)));
        hits.sort_unstable();
        let mut hits = hits.into_iter().peekable();
        let mut candidates =
            Candidates { bytes: Vec::with_capacity(chunk.len() / 4), starts: Vec::with_capacity(likely_lines) };
        let mut start = 0;
        let mut has_zero = false;
        for at in memchr::memchr2_iter(b'\n', 0, chunk).chain([chunk.len()]) {
            if chunk.get(at) == Some(&0) {
                has_zero = true;
                continue;
            }
            let end = chunk.len().min(at + 1);
            let line = &chunk[start..end];
            let mut is_candidate = std::mem::take(&mut has_zero)
                || !matches!(line, [] | [b'{', b'"', .., b'}', b'\n'] | [b'{', b'"', .., b'}', b'\r', b'\n']);
            while hits.next_if(|&hit| hit < end).is_some() {
                is_candidate = true;
            }
            if is_candidate {
                candidates.starts.push((candidates.bytes.len(), start));
                candidates.bytes.extend_from_slice(line);
            }
            start = end;
        }
        // A line that was too long to read is reported at the end.
        candidates.starts.push((candidates.bytes.len(), chunk.len()));
        candidates
    }
}
