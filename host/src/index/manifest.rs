//! The manifest: which tables make up an index, and which records they sum up.

use runcore::Result;
use runcore::hash::Digest;
use runcore::index::{Position, decode, encode};
use serde::{Deserialize, Serialize};

use super::table::TableInfo;
use crate::backend::IndexStore;

/// The version of the manifest, the tables and the checks of blocks.
const FORMAT: u32 = 1;

/// A table, and how far each input is indexed by it and the tables before it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Layer {
    pub table: TableInfo,
    pub covers: Vec<Position>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Manifest {
    /// The lineage that each input had when the tables were last known to match it.
    pub lineages: Vec<u64>,
    /// Oldest first.
    pub layers: Vec<Layer>,
}

#[derive(Serialize, Deserialize)]
struct Envelope<'a> {
    format: u32,
    /// The version of the indexer's entries.
    version: u32,
    checksum: u64,
    body: &'a [u8],
}

impl Manifest {
    /// The stored manifest, unless it is missing, damaged or from another version.
    pub fn read(store: &dyn IndexStore, version: u32) -> Result<Option<Self>> {
        // A read that overlaps a write may see parts of both.
        for _ in 0..3 {
            let Some(bytes) = store.manifest()?.filter(|bytes| !bytes.is_empty()) else { break };
            if let Some(manifest) = Self::parse(&bytes, version) {
                return Ok(Some(manifest));
            }
        }
        Ok(None)
    }

    fn parse(bytes: &[u8], version: u32) -> Option<Self> {
        let envelope: Envelope = decode(bytes).ok()?;
        let is_ours = envelope.format == FORMAT && envelope.version == version;
        if !is_ours || envelope.checksum != Digest::of(envelope.body).short() {
            return None;
        }
        decode(envelope.body).ok()
    }

    pub fn to_bytes(&self, version: u32) -> Vec<u8> {
        let body = encode(self);
        encode(&Envelope { format: FORMAT, version, checksum: Digest::of(&body).short(), body: &body })
    }

    pub fn table_ids(&self) -> Vec<u64> {
        self.layers.iter().map(|layer| layer.table.id).collect()
    }
}
