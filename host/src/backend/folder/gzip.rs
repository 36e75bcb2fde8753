//! Archives that are compressed with gzip. Scans go backwards and on several threads, so one is unpacked into memory.

use std::io::Read;
use std::path::Path;
use std::sync::{Arc, Mutex};

use flate2::bufread::MultiGzDecoder;
use runcore::Result;
use runcore::hash::Map;

use super::content::{OpenFile, unread_archive};
use crate::backend::cursor::WITNESS_BYTES;
use crate::backend::{Content, Segment, cut_short};
use crate::disk::{Disk, FileId};
use crate::mutex::locked;

/// An archive that unpacks to more is reported, and not read.
const MOST_BYTES: u64 = 256 << 20;

/// What a handle remembers of its compressed archives. Nothing waits for these locks, so a fork cannot hang on them.
#[derive(Default)]
pub(super) struct Unpacked {
    /// `None` for one that cannot be read.
    outlines: Mutex<Map<Version, Option<Arc<Outline>>>>,
    /// The archive that a follower is in the middle of.
    followed: Mutex<Followed>,
}

#[derive(Default)]
struct Followed {
    file: FileId,
    /// Set when the file is first unpacked.
    text: Option<(Version, Arc<Vec<u8>>)>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Version {
    file: FileId,
    size: u64,
    modified_ns: u64,
}

/// Enough of an archive's text to open it and to check a cursor at either end, without unpacking it again.
struct Outline {
    size: u64,
    head: Vec<u8>,
    tail: Vec<u8>,
}

impl Outline {
    fn of(text: &[u8]) -> Self {
        let edge = text.len().min(WITNESS_BYTES);
        Self { size: text.len() as u64, head: text[..edge].to_vec(), tail: text[text.len() - edge..].to_vec() }
    }

    fn get(&self, offset: u64, length: usize) -> Option<&[u8]> {
        let tail_start = self.size - self.tail.len() as u64;
        part_of(&self.head, offset, length).or_else(|| part_of(&self.tail, offset.checked_sub(tail_start)?, length))
    }
}

fn part_of(text: &[u8], offset: u64, length: usize) -> Option<&[u8]> {
    text.get(offset as usize..)?.get(..length)
}

impl Unpacked {
    /// The lines of an archive, or `None` if there is no such file.
    pub fn open(self: &Arc<Self>, disk: &dyn Disk, path: &Path) -> Result<Option<Segment>> {
        let Some((file, stat)) = OpenFile::open(disk, path)? else { return Ok(None) };
        let version = Version { file: stat.id, size: stat.size, modified_ns: stat.modified_ns };
        let known = self.outlines.try_lock().ok().and_then(|outlines| outlines.get(&version).cloned());
        let mut text = None;
        let outline = match known {
            Some(outline) => outline,
            None => {
                text = self.text_of(&file, version)?;
                text.as_ref().map(|text| Arc::new(Outline::of(text)))
            }
        };
        if let Ok(mut outlines) = self.outlines.try_lock() {
            outlines.insert(version, outline.clone());
        }
        let Some(outline) = outline else { return Ok(Some(unread_archive(path, stat.id))) };
        let size = outline.size;
        let content = Gzip { file, version, outline, text: Mutex::new(text), shared: self.clone() };
        Segment::new(Arc::new(content), stat.id, size).map(Some)
    }

    /// Says which file a follower is in. If that is compressed, it stays unpacked until the follower has left it.
    pub fn follow(&self, file: FileId) {
        if let Ok(mut followed) = self.followed.try_lock()
            && followed.file != file
        {
            *followed = Followed { file, text: None };
        }
    }

    fn text_of(&self, file: &OpenFile, version: Version) -> Result<Option<Arc<Vec<u8>>>> {
        let kept = self.followed.try_lock().ok().and_then(|followed| followed.text.clone());
        if let Some((_, text)) = kept.filter(|(kept, _)| *kept == version) {
            return Ok(Some(text));
        }
        let text = unpack(file, version.size)?.map(Arc::new);
        if let Ok(mut followed) = self.followed.try_lock()
            && followed.file == version.file
        {
            followed.text = text.clone().map(|text| (version, text));
        }
        Ok(text)
    }
}

/// An archive that is unpacked when more than its outline is read.
struct Gzip {
    file: OpenFile,
    version: Version,
    outline: Arc<Outline>,
    text: Mutex<Option<Arc<Vec<u8>>>>,
    shared: Arc<Unpacked>,
}

impl Content for Gzip {
    fn read(&self, buffer: &mut [u8], offset: u64) -> Result<()> {
        if let Some(bytes) = self.outline.get(offset, buffer.len()) {
            buffer.copy_from_slice(bytes);
            return Ok(());
        }
        let mut text = locked(&self.text);
        if text.is_none() {
            *text = self.shared.text_of(&self.file, self.version)?;
        }
        let bytes = text.as_ref().and_then(|text| part_of(text, offset, buffer.len()));
        buffer.copy_from_slice(bytes.ok_or_else(|| cut_short(&self.file.path))?);
        Ok(())
    }

    fn path(&self) -> Option<&Path> {
        Some(&self.file.path)
    }
}

/// The text, unless the file is damaged or too large.
fn unpack(file: &OpenFile, size: u64) -> Result<Option<Vec<u8>>> {
    if size > MOST_BYTES {
        return Ok(None);
    }
    let mut packed = vec![0; size as usize];
    file.read(&mut packed, 0)?;
    let mut text = Vec::new();
    let length = MultiGzDecoder::new(&packed[..]).take(MOST_BYTES + 1).read_to_end(&mut text);
    Ok(length.is_ok_and(|length| length as u64 <= MOST_BYTES).then_some(text))
}
