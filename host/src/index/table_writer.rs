//! Writing a table from entries that come in order.

use runcore::Result;
use runcore::index::encode;

use super::filter::{self, KeyHash};
use super::page::{PageBuilder, PageRef, checksum};
use super::table::TableInfo;

/// A page is ended once it has this many bytes. A lookup reads one page of each level, and searches it from its start.
const PAGE_BYTES: usize = 2048;

/// How much is handed to the output at a time.
const WRITE_BYTES: usize = 256 << 10;

/// What takes the bytes of a table, with the table's id.
pub(super) type Output<'a> = &'a mut dyn FnMut(u64, &[u8]) -> Result<()>;

pub(super) struct TableWriter<'a> {
    id: u64,
    output: Output<'a>,
    buffer: Vec<u8>,
    /// The size of the table so far.
    offset: u64,
    /// The unfinished page of each level, the leaves first.
    levels: Vec<PageBuilder>,
    filter: Vec<u8>,
    keys: u64,
}

impl<'a> TableWriter<'a> {
    pub fn new(most_keys: u64, output: Output<'a>) -> Self {
        Self {
            id: uuid::Uuid::new_v4().as_u64_pair().0,
            output,
            buffer: Vec::new(),
            offset: 0,
            levels: vec![PageBuilder::default()],
            filter: vec![0; filter::pages_for(most_keys) as usize * filter::PAGE_BYTES],
            keys: 0,
        }
    }

    /// Adds a key that is above all earlier ones, with its value unless it is deleted.
    pub fn push(&mut self, key: &[u8], value: Option<&[u8]>) -> Result<()> {
        let hash = KeyHash::of(key);
        let page = hash.page(self.filter_pages());
        hash.add_to(&mut self.filter[page * filter::PAGE_BYTES..]);
        self.keys += 1;
        self.push_at(0, key, value)
    }

    fn filter_pages(&self) -> u64 {
        (self.filter.len() / filter::PAGE_BYTES) as u64
    }

    fn push_at(&mut self, level: usize, key: &[u8], value: Option<&[u8]>) -> Result<()> {
        if level == self.levels.len() {
            self.levels.push(PageBuilder::default());
        }
        // An inner page must hold two keys however long they are, or the tree would have no root.
        let page = &self.levels[level];
        if page.bytes.len() >= PAGE_BYTES.max(4 * page.last_key.len()) {
            self.end_page(level)?;
        }
        self.levels[level].push(key, value);
        Ok(())
    }

    fn end_page(&mut self, level: usize) -> Result<()> {
        let mut page = std::mem::take(&mut self.levels[level]);
        let written = self.write_page(&page.bytes)?;
        self.push_at(level + 1, &page.last_key, Some(&encode(&written)))?;
        page.clear();
        self.levels[level] = page;
        Ok(())
    }

    fn write_page(&mut self, page: &[u8]) -> Result<PageRef> {
        let written = PageRef { offset: self.offset, length: page.len() as u64 };
        let checksum = checksum(page, self.id, self.offset);
        self.buffer.extend_from_slice(page);
        self.buffer.extend(checksum);
        self.offset += (page.len() + checksum.len()) as u64;
        if self.buffer.len() >= WRITE_BYTES {
            (self.output)(self.id, &self.buffer)?;
            self.buffer.clear();
        }
        Ok(written)
    }

    pub fn finish(mut self) -> Result<TableInfo> {
        let mut height = 0;
        while height + 1 < self.levels.len() {
            self.end_page(height)?;
            height += 1;
        }
        let root = std::mem::take(&mut self.levels[height]);
        let root = self.write_page(&root.bytes)?;
        let filter_pages = self.filter_pages();
        for page in std::mem::take(&mut self.filter).chunks(filter::PAGE_BYTES) {
            self.write_page(page)?;
        }
        (self.output)(self.id, &self.buffer)?;
        Ok(TableInfo { id: self.id, keys: self.keys, root, height: height as u8, filter_pages })
    }
}
