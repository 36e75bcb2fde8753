//! A log or ledger in a database. It is one segment, whose id changes when it is rewritten.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::task::Waker;

use runcore::{Error, ErrorCode, Result};
use runcore_postgres::{Database, Head, Stream, Topic};

use crate::backend::{
    Content, Cuts, Durability, Editor, IndexStore, Later, Lines, Relocation, Segment, Subscription, cut_short,
};
use crate::disk::FileId;

#[derive(Clone, Debug)]
pub(super) struct DatabaseLines {
    pub database: Arc<Database>,
    pub stream: Stream,
    pub queues_appends: bool,
}

struct Generation {
    database: Arc<Database>,
    number: i64,
    name: PathBuf,
}

impl Content for Generation {
    fn read(&self, buffer: &mut [u8], offset: u64) -> Result<()> {
        if self.database.read_lines(self.number, buffer, offset)? { Ok(()) } else { Err(cut_short(&self.name)) }
    }

    fn path(&self) -> Option<&Path> {
        Some(&self.name)
    }
}

impl DatabaseLines {
    fn segment(&self, head: Head) -> Result<Segment> {
        let name = format!("{}#{}", self.database.name().display(), self.stream.name()).into();
        let content = Generation { database: Arc::clone(&self.database), number: head.generation, name };
        let id = FileId { number: head.generation.cast_unsigned(), ..FileId::default() };
        Segment::new(Arc::new(content), id, head.length)
    }
}

impl Lines for DatabaseLines {
    fn append(&self, lines: &[u8], durability: Durability) -> Result<()> {
        match durability {
            _ if lines.is_empty() => self.sync(),
            Durability::Crash if self.queues_appends => self.database.enqueue(self.stream, lines),
            Durability::Crash | Durability::PowerLoss => self.database.append(self.stream, lines),
        }
    }

    fn queues_appends(&self) -> bool {
        self.queues_appends
    }

    fn sync(&self) -> Result<()> {
        self.database.sync(self.stream)
    }

    fn newest(&self) -> Result<Option<Segment>> {
        self.segment(self.database.head(self.stream)?).map(Some)
    }

    fn newest_later(&self) -> Result<Later<Option<Segment>>> {
        let head = self.database.head_later(self.stream)?;
        let lines = self.clone();
        Ok(Box::new(move || lines.segment(head()?).map(Some)))
    }

    fn subscribe(&self, waker: Waker) -> Option<Subscription> {
        let topic = (self.stream == Stream::Log).then_some(Topic::Log)?;
        Some(Box::new(self.database.watch(topic, waker).ok()?))
    }

    fn index_store(&self) -> &dyn IndexStore {
        self
    }

    fn epoch(&self) -> Result<u64> {
        self.database.epoch()
    }

    fn rewrite(&self, editor: &mut dyn Editor) -> Result<()> {
        let mut rewrite = self.database.start_rewrite(self.stream)?;
        let head = self.database.head(self.stream)?;
        let old = self.segment(head)?;
        let cuts = Cuts::find(&old, editor)?;
        if cuts.is_empty() {
            return Ok(());
        }
        cuts.apply(&old, &mut |bytes| rewrite.write(bytes))?;
        let new = self.segment(rewrite.finish()?)?;
        let relocation = serde_json::to_vec(&cuts.relocation(&old, &new)?).expect("it is made of numbers and strings");
        editor.before_commit()?;
        rewrite.commit(head, &relocation)
    }

    fn relocations(&self) -> Result<Vec<Relocation>> {
        let damaged = |_| Error::in_file(ErrorCode::Corrupt, self.database.name(), "runcore.relocations is damaged");
        let stored = self.database.relocations(self.stream)?;
        stored.iter().map(|json| serde_json::from_slice(json).map_err(damaged)).collect()
    }
}
