//! One input of an index as it is at one moment, addressed by position.

use std::ops::Range;

use runcore::Result;
use runcore::index::{Input, Position, damaged};
use runcore::json::Place;

use crate::backend::{Segment, Stream};

/// With more segments than this, none is left open between reads.
const MOST_OPEN_SEGMENTS: usize = 8;

pub(super) struct Records {
    pub input: Input,
    pub lineage: u64,
    /// Oldest first.
    segments: Vec<Segment>,
    /// The position at which each segment starts.
    starts: Vec<Position>,
    /// The position after the last byte.
    pub end: Position,
    /// The position after the last line that cannot grow any more.
    pub sealed_end: Position,
}

impl Records {
    pub fn open(input: Input, stream: &Stream) -> Result<Self> {
        let segments = stream.oldest_first(stream.lines.newest()?.as_ref())?;
        let lineage = stream.lines.lineage(&segments)?;
        let mut starts = Vec::new();
        let mut end = 0;
        for segment in &segments {
            starts.push(end);
            end += segment.end - segment.start;
        }
        let unterminated = match segments.last() {
            Some(newest) => newest.end - newest.whole_lines()?.end,
            None => 0,
        };
        Ok(Self { input, lineage, segments, starts, end, sealed_end: end - unterminated })
    }

    /// Stands for an input that a question does not depend on. It has nothing new to index.
    pub fn unopened(input: Input) -> Self {
        Self { input, lineage: 0, segments: Vec::new(), starts: Vec::new(), end: 0, sealed_end: 0 }
    }

    pub fn newest(&self) -> Option<&Segment> {
        self.segments.last()
    }

    /// The segment that a position is in, from that position on.
    pub fn rest_of_segment(&self, position: Position) -> Result<Segment> {
        let number = self.starts.partition_point(|&start| start <= position).checked_sub(1).ok_or_else(damaged)?;
        let segment = &self.segments[number];
        let offset = segment.start + (position - self.starts[number]);
        if offset > segment.end { Err(damaged()) } else { Ok(segment.part(offset..segment.end)) }
    }

    /// The parts of segments between two positions, oldest first.
    pub fn parts(&self, positions: Range<Position>) -> Result<Vec<Segment>> {
        if positions.end > self.end {
            return Err(damaged());
        }
        let mut parts = Vec::new();
        let mut position = positions.start;
        while position < positions.end {
            let mut part = self.rest_of_segment(position)?;
            part.end = part.end.min(part.start + (positions.end - position));
            position += part.end - part.start;
            parts.push(part);
        }
        Ok(parts)
    }

    /// Closes a segment that has been read, if there are too many to keep open.
    pub fn done_with(&self, segment: &Segment) {
        if self.segments.len() > MOST_OPEN_SEGMENTS {
            segment.release();
        }
    }

    pub fn read(&self, positions: Range<Position>) -> Result<Vec<u8>> {
        let parts = self.parts(positions.clone())?;
        let mut bytes = vec![0; positions.end.saturating_sub(positions.start) as usize];
        let mut rest = &mut bytes[..];
        for part in parts {
            let (own, later) = rest.split_at_mut((part.end - part.start) as usize);
            part.read(own, part.start)?;
            self.done_with(&part);
            rest = later;
        }
        Ok(bytes)
    }

    pub fn line_at(&self, position: Position) -> Result<Vec<u8>> {
        let rest = self.rest_of_segment(position)?;
        let mut line = Vec::new();
        let mut offset = rest.start;
        while offset < rest.end {
            let known = line.len();
            let more = (rest.end - offset).min(known.max(1024) as u64);
            line.resize(known + more as usize, 0);
            rest.read(&mut line[known..], offset)?;
            if let Some(length) = memchr::memchr(b'\n', &line[known..]) {
                line.truncate(known + length);
                break;
            }
            offset += more;
        }
        self.done_with(&rest);
        Ok(line)
    }

    /// The position after the line that a position is in.
    pub fn next_line_start(&self, position: Position) -> Result<Position> {
        let rest = self.rest_of_segment(position)?;
        let next = rest.next_line_start(rest.start)?;
        self.done_with(&rest);
        Ok(position + (next - rest.start))
    }

    pub fn place(&self, position: Position) -> Place<'_> {
        let Some(number) = self.starts.partition_point(|&start| start <= position).checked_sub(1) else {
            return Place::default();
        };
        let segment = &self.segments[number];
        Place { file: segment.path(), offset: segment.start + (position - self.starts[number]) }
    }
}
