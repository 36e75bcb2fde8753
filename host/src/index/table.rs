//! Reading a table: an immutable B+ tree of checksummed pages, and a Bloom filter of its keys.

use std::cell::{OnceCell, RefCell};
use std::rc::Rc;
use std::sync::Arc;

use runcore::Result;
use runcore::hash::Map;
use runcore::index::{damaged, decode};
use serde::{Deserialize, Serialize};

use super::filter::{self, KeyHash};
use super::page::{CHECKSUM_BYTES, PageCursor, PageRef, read_page};
use crate::backend::Content;

/// What the manifest says of a table.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct TableInfo {
    pub id: u64,
    pub keys: u64,
    pub root: PageRef,
    /// How many levels of inner pages there are. In those, a child's last key leads to that child.
    pub height: u8,
    /// The filter comes after the root, and ends the table.
    pub filter_pages: u64,
}

impl TableInfo {
    fn filter_page(&self, number: u64) -> PageRef {
        let start = self.root.offset + self.root.length + CHECKSUM_BYTES as u64;
        let offset = start + number * (filter::PAGE_BYTES + CHECKSUM_BYTES) as u64;
        PageRef { offset, length: filter::PAGE_BYTES as u64 }
    }

    pub fn bytes(&self) -> u64 {
        self.filter_page(self.filter_pages).offset
    }
}

/// A table that is open for one query or one round of upkeep. It remembers the inner and filter pages that it reads.
pub(super) struct Table {
    pub info: TableInfo,
    pub content: Arc<dyn Content>,
    inner_pages: RefCell<Map<u64, Rc<Vec<u8>>>>,
    filter_pages: RefCell<Map<usize, Vec<u8>>>,
    /// All of the filter, once a fair part of it has been asked for.
    whole_filter: OnceCell<Vec<u8>>,
}

impl Table {
    pub fn new(info: TableInfo, content: Arc<dyn Content>) -> Self {
        let (inner_pages, filter_pages, whole_filter) = Default::default();
        Self { info, content, inner_pages, filter_pages, whole_filter }
    }

    fn read(&self, page: PageRef) -> Result<Vec<u8>> {
        read_page(&*self.content, self.info.id, page)
    }

    /// Whether the table may have a key.
    pub fn may_have(&self, hash: KeyHash) -> Result<bool> {
        let number = hash.page(self.info.filter_pages);
        if let Some(filter) = self.whole_filter.get() {
            return Ok(hash.may_be_in(&filter[number * filter::PAGE_BYTES..]));
        }
        let mut pages = self.filter_pages.borrow_mut();
        if let Some(page) = pages.get(&number) {
            return Ok(hash.may_be_in(page));
        }
        let page = self.read(self.info.filter_page(number as u64))?;
        let answer = hash.may_be_in(&page);
        pages.insert(number, page);
        if pages.len() as u64 > self.info.filter_pages.max(512) / 2 {
            pages.clear();
            let filter = self.read_filter()?;
            self.whole_filter.get_or_init(|| filter);
        }
        Ok(answer)
    }

    fn read_filter(&self) -> Result<Vec<u8>> {
        let mut filter = Vec::with_capacity(self.info.filter_pages as usize * filter::PAGE_BYTES);
        for number in 0..self.info.filter_pages {
            filter.extend(self.read(self.info.filter_page(number))?);
        }
        Ok(filter)
    }

    /// A cursor at the first entry whose key is not below this one, if there is one.
    pub fn seek(&self, key: &[u8]) -> Result<Option<TableCursor<'_>>> {
        let mut parents = Vec::new();
        let leaf = self.descend(self.info.root, key, &mut parents)?;
        Ok(leaf.map(|leaf| TableCursor { table: self, parents, leaf }))
    }

    fn descend(&self, mut page: PageRef, key: &[u8], parents: &mut Vec<PageCursor>) -> Result<Option<PageCursor>> {
        while parents.len() < self.info.height.into() {
            let mut inner = PageCursor::new(self.inner_page(page)?);
            if !inner.seek(key)? {
                return Ok(None);
            }
            page = child_of(&inner)?;
            parents.push(inner);
        }
        let mut leaf = PageCursor::new(Rc::new(self.read(page)?));
        Ok(leaf.seek(key)?.then_some(leaf))
    }

    fn inner_page(&self, page: PageRef) -> Result<Rc<Vec<u8>>> {
        let mut pages = self.inner_pages.borrow_mut();
        if let Some(known) = pages.get(&page.offset) {
            return Ok(Rc::clone(known));
        }
        let bytes = Rc::new(self.read(page)?);
        pages.insert(page.offset, Rc::clone(&bytes));
        Ok(bytes)
    }

    /// Fails if the table was not written to its end.
    pub fn check_last_page(&self) -> Result<()> {
        self.read(self.info.filter_page(self.info.filter_pages - 1)).map(drop)
    }

    /// Fails if any page is damaged.
    pub fn check_every_page(&self) -> Result<()> {
        self.read_filter()?;
        let Some(mut cursor) = self.seek(&[])? else { return Ok(()) };
        while cursor.next_leaf()? {}
        Ok(())
    }
}

fn child_of(inner: &PageCursor) -> Result<PageRef> {
    decode(inner.value().ok_or_else(damaged)?)
}

/// Goes through the entries of a table.
pub(super) struct TableCursor<'a> {
    table: &'a Table,
    parents: Vec<PageCursor>,
    leaf: PageCursor,
}

impl TableCursor<'_> {
    pub fn key(&self) -> &[u8] {
        &self.leaf.key
    }

    /// `None` if the key is deleted.
    pub fn value(&self) -> Option<&[u8]> {
        self.leaf.value()
    }

    /// Moves to the next entry, and says whether there is one.
    pub fn advance(&mut self) -> Result<bool> {
        Ok(self.leaf.advance()? || self.next_leaf()?)
    }

    fn next_leaf(&mut self) -> Result<bool> {
        while let Some(parent) = self.parents.last_mut() {
            if parent.advance()? {
                let child = child_of(parent)?;
                self.leaf = self.table.descend(child, &[], &mut self.parents)?.ok_or_else(damaged)?;
                return Ok(true);
            }
            self.parents.pop();
        }
        Ok(false)
    }
}

/// Visits each key of some tables once, in order from `start`, with its value in the latest table that has it. The
/// tables come oldest first. `visit` says whether to go on.
pub(super) fn merge<'a>(
    tables: impl Iterator<Item = &'a Table>,
    start: &[u8],
    mut visit: impl FnMut(&[u8], Option<&[u8]>) -> Result<bool>,
) -> Result<()> {
    // The cursor to take next is the last: it has the least key and, of those with that key, the latest table.
    let mut cursors = Vec::new();
    for (age, table) in tables.enumerate() {
        cursors.extend(table.seek(start)?.map(|cursor| Box::new((cursor, age))));
    }
    let order = |a: &(TableCursor, usize), b: &(TableCursor, usize)| b.0.key().cmp(a.0.key()).then(a.1.cmp(&b.1));
    cursors.sort_by(|a, b| order(a, b));
    let mut is_shadowed = false;
    while let Some(mut next) = cursors.pop() {
        let (cursor, _) = &mut *next;
        if !is_shadowed && !visit(cursor.key(), cursor.value())? {
            break;
        }
        is_shadowed = cursors.last().is_some_and(|older| older.0.key() == cursor.key());
        if cursor.advance()? {
            let place = cursors.iter().rposition(|other| order(other, &next).is_lt()).map_or(0, |place| place + 1);
            cursors.insert(place, next);
        }
    }
    Ok(())
}
