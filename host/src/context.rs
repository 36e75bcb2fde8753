use std::sync::Arc;

use crate::disk::{Disk, RealDisk};

/// How a handle reaches its files. The default is right for programs; tests change it.
#[derive(Clone)]
pub struct Context {
    /// The disk.
    pub disk: Arc<dyn Disk>,
    /// The size of a scan's blocks, in place of the one that suits each kind of scan.
    pub block_bytes: Option<usize>,
    /// The most threads that one scan uses, in place of the number of cores.
    pub threads: Option<usize>,
    /// The most memory that a handle spends on remembering blocks.
    pub cache_bytes: usize,
    /// How many bytes of records the side index must lack for a writer to extend it.
    pub index_step_bytes: u64,
    /// Whether appends and spends to a database only queue their lines, for a host that must not block its event loop.
    pub queues_appends: bool,
}

impl Default for Context {
    fn default() -> Self {
        Self::on(Arc::new(RealDisk))
    }
}

impl Context {
    /// The defaults, on another disk.
    pub fn on(disk: Arc<dyn Disk>) -> Self {
        Self {
            disk,
            block_bytes: None,
            threads: None,
            cache_bytes: 64 << 20,
            index_step_bytes: 32 << 10,
            queues_appends: false,
        }
    }
}
