//! A simulated machine: a disk in memory, and processes whose every operation can fail or be their last.
#![allow(dead_code, reason = "each test file uses its own part")]

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{SystemTime, UNIX_EPOCH};

use runcore_host::Context;
use runcore_host::disk::{Access, Disk, File, FileId, Kind, Lock, Owner, Stat};

/// What can happen to an operation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    /// The disk is full. A write takes half of its bytes first.
    Full,
    /// An I/O error.
    Io,
    /// Permission is denied.
    Permission,
    /// The file is in use.
    Busy,
    /// A read or write moves only half of its bytes, and says so. Other operations succeed.
    Short,
    /// A signal interrupts it before it has done anything.
    Interrupted,
    /// The file system does not offer it.
    Unsupported,
    /// The process dies before it, or in the middle of a write.
    Kill,
    /// The machine loses power before it.
    PowerLoss(Names),
}

impl Fault {
    /// The faults that a process outlives.
    pub const ERRORS: [Self; 5] = [Self::Full, Self::Io, Self::Permission, Self::Short, Self::Interrupted];
    /// The faults that it does not.
    pub const CRASHES: [Self; 3] = [Self::Kill, Self::PowerLoss(Names::Lost), Self::PowerLoss(Names::Kept)];
}

/// Plays a case with its mishap after 0, 1, 2, ... operations, until it says that the mishap came too late to happen.
pub fn at_each_operation(mut came_too_late: impl FnMut(usize) -> bool) {
    let operations = (0..).position(&mut came_too_late);
    assert!(operations > Some(3), "the case made only {operations:?} operations");
}

/// What a power loss does to names that were not synced. Data that was not synced is always lost.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Names {
    Lost,
    Kept,
}

/// A disk and its processes. A clone is the same machine.
#[derive(Clone)]
pub struct Machine(Arc<Mutex<World>>);

impl Default for Machine {
    /// A disk with only `/` on it.
    fn default() -> Self {
        let root = Node::new(Kind::Folder, 0o755, Owner::default(), system_ns());
        static DEVICES: AtomicU64 = AtomicU64::new(1);
        let device = DEVICES.fetch_add(1, Ordering::Relaxed);
        let names = BTreeMap::from([("/".into(), 0)]);
        Self(Arc::new(Mutex::new(World {
            nodes: vec![root],
            synced_names: names.clone(),
            names,
            device,
            ..World::default()
        })))
    }
}

/// One process's view of the disk. A clone is the same process.
#[derive(Clone)]
pub struct Process {
    machine: Machine,
    number: usize,
}

#[derive(Default)]
struct World {
    nodes: Vec<Node>,
    names: BTreeMap<PathBuf, usize>,
    synced_names: BTreeMap<PathBuf, usize>,
    /// By the number of the open file.
    locks: BTreeMap<usize, Held>,
    opened: usize,
    processes: Vec<Script>,
    /// The last time that was given to a file.
    last_tick_ns: u64,
    /// Whose operation is under way.
    acting_as: Owner,
    /// Each machine has its own, since a process remembers some files by their identity.
    device: u64,
    /// The nodes that some program keeps from being moved, replaced or removed.
    pinned: BTreeSet<usize>,
    locks_shut_readers_out: bool,
}

struct Node {
    kind: Kind,
    data: Vec<u8>,
    synced: Vec<u8>,
    modified_ns: u64,
    changed_ns: u64,
    /// What to report in place of its own identity.
    id: Option<FileId>,
    mode: u32,
    owner: Owner,
    /// Where it leads, if it is a symbolic link.
    target: Option<PathBuf>,
}

impl Node {
    fn new(kind: Kind, mode: u32, owner: Owner, now_ns: u64) -> Self {
        Self {
            kind,
            data: Vec::new(),
            synced: Vec::new(),
            modified_ns: now_ns,
            changed_ns: now_ns,
            id: None,
            mode,
            owner,
            target: None,
        }
    }
}

fn system_ns() -> u64 {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_nanos() as u64
}

struct Held {
    node: usize,
    process: usize,
    lock: Lock,
}

#[derive(Default)]
struct Script {
    dead: bool,
    /// Who it runs as. Only root, the default, may give a file away.
    owner: Owner,
    /// The name of each operation so far.
    log: Vec<&'static str>,
    faults: BTreeMap<usize, Fault>,
    /// Faults for the next operations of a name.
    refusals: Vec<(&'static str, Fault)>,
    pauses: BTreeMap<usize, Box<dyn FnOnce() + Send>>,
}

impl Machine {
    fn world(&self) -> MutexGuard<'_, World> {
        self.0.lock().unwrap()
    }

    /// Starts a process.
    pub fn spawn(&self) -> Process {
        self.spawn_as(Owner::default())
    }

    /// Starts a process of some user, to whom the files that it makes belong.
    pub fn spawn_as(&self, owner: Owner) -> Process {
        let mut world = self.world();
        world.processes.push(Script { owner, ..Script::default() });
        Process { machine: self.clone(), number: world.processes.len() - 1 }
    }

    /// Ends every process, and loses what was not synced.
    pub fn lose_power(&self, names: Names) {
        self.world().lose_power(names);
    }

    /// Makes every file older.
    pub fn pass_time(&self, ms: f64) {
        let ns = (ms * 1e6) as i64;
        for node in &mut self.world().nodes {
            node.modified_ns = node.modified_ns.saturating_add_signed(-ns);
            node.changed_ns = node.changed_ns.saturating_add_signed(-ns);
        }
    }

    /// Puts a file there, with its folders, all synced.
    pub fn put(&self, path: impl AsRef<Path>, bytes: &[u8]) {
        let path = path.as_ref();
        let mut world = self.world();
        world.acting_as = Owner::default();
        world.create_dirs(path.parent().unwrap()).unwrap();
        let node = world.create(path, Kind::File, 0o644).unwrap();
        world.nodes[node].data = bytes.to_vec();
        world.nodes[node].synced = bytes.to_vec();
        for name in path.ancestors() {
            if let Some(&node) = world.names.get(name) {
                world.synced_names.insert(name.to_owned(), node);
            }
        }
    }

    /// Puts a symbolic link there, with its folders, all synced.
    pub fn put_link(&self, path: impl AsRef<Path>, target: impl AsRef<Path>) {
        self.put(&path, b"");
        let mut world = self.world();
        let node = world.names[path.as_ref()];
        world.nodes[node].target = Some(target.as_ref().to_owned());
    }

    /// Has a program open a file as `fopen` does on Windows, or close it. Meanwhile it cannot be moved or removed.
    pub fn pin(&self, path: impl AsRef<Path>, is_open: bool) {
        let mut world = self.world();
        let node = world.find(path.as_ref()).unwrap();
        if is_open {
            world.pinned.insert(node);
        } else {
            world.pinned.remove(&node);
        }
    }

    /// From now on a file that is locked can be read only through the lock's own descriptor, as on an SMB mount.
    pub fn let_locks_shut_readers_out(&self) {
        self.world().locks_shut_readers_out = true;
    }

    /// Gives a file another identity, as a reused inode number or a copy-up would.
    pub fn set_id(&self, path: impl AsRef<Path>, id: FileId) {
        let mut world = self.world();
        let node = world.find(path.as_ref()).unwrap();
        world.nodes[node].id = Some(id);
    }

    /// Cuts a file short.
    pub fn cut(&self, path: impl AsRef<Path>, length: usize) {
        let mut world = self.world();
        let node = world.find(path.as_ref()).unwrap();
        world.rewrite(node).truncate(length);
    }

    /// A file's bytes, if it is there.
    pub fn get(&self, path: impl AsRef<Path>) -> Option<Vec<u8>> {
        let world = self.world();
        world.find(path.as_ref()).ok().map(|node| world.nodes[node].data.clone())
    }

    /// The names in a folder, in order.
    pub fn names(&self, dir: impl AsRef<Path>) -> Vec<String> {
        self.world().list(dir.as_ref()).into_iter().map(|name| name.into_string().unwrap()).collect()
    }

    /// How many locks are held.
    pub fn locks_held(&self) -> usize {
        self.world().locks.len()
    }
}

impl World {
    /// The node that has a name, be it a link.
    fn named(&self, path: &Path) -> io::Result<usize> {
        self.names.get(path).copied().ok_or(ErrorKind::NotFound.into())
    }

    /// Where links lead from a name. Only a path's last name can be a link here.
    fn followed(&self, path: &Path) -> PathBuf {
        match self.named(path).ok().and_then(|node| self.nodes[node].target.as_ref()) {
            Some(target) => self.followed(&path.with_file_name(target)),
            None => path.to_owned(),
        }
    }

    fn find(&self, path: &Path) -> io::Result<usize> {
        self.named(&self.followed(path))
    }

    /// The present time. No two changes get the same one.
    fn tick(&mut self) -> u64 {
        self.last_tick_ns = system_ns().max(self.last_tick_ns + 1);
        self.last_tick_ns
    }

    /// A node whose name or attributes are about to change.
    fn change(&mut self, node: usize) -> &mut Node {
        self.nodes[node].changed_ns = self.tick();
        &mut self.nodes[node]
    }

    /// A node's bytes, which are about to change.
    fn rewrite(&mut self, node: usize) -> &mut Vec<u8> {
        let node = self.change(node);
        node.modified_ns = node.changed_ns;
        &mut node.data
    }

    fn check_unpinned(&self, path: &Path) -> io::Result<()> {
        let is_pinned = self.named(path).is_ok_and(|node| self.pinned.contains(&node));
        if is_pinned { Err(ErrorKind::ResourceBusy.into()) } else { Ok(()) }
    }

    fn check_folder(&self, dir: &Path) -> io::Result<()> {
        let is_folder = self.nodes[self.find(dir)?].kind == Kind::Folder;
        is_folder.then_some(()).ok_or(ErrorKind::NotADirectory.into())
    }

    fn name(&mut self, path: &Path, node: usize) -> io::Result<usize> {
        self.check_folder(path.parent().ok_or(ErrorKind::IsADirectory)?)?;
        self.names.insert(path.to_owned(), node);
        self.change(node);
        Ok(node)
    }

    fn create(&mut self, path: &Path, kind: Kind, mode: u32) -> io::Result<usize> {
        let now_ns = self.tick();
        self.nodes.push(Node::new(kind, mode, self.acting_as, now_ns));
        self.name(path, self.nodes.len() - 1)
    }

    fn create_dirs(&mut self, dir: &Path) -> io::Result<()> {
        match (self.check_folder(dir), dir.parent()) {
            (Err(error), Some(parent)) if error.kind() == ErrorKind::NotFound => {
                self.create_dirs(parent)?;
                self.create(dir, Kind::Folder, 0o755).map(drop)
            }
            (checked, _) => checked,
        }
    }

    fn list(&self, dir: &Path) -> Vec<OsString> {
        let inside = self.names.keys().filter(|path| path.parent() == Some(dir));
        inside.filter_map(|path| path.file_name().map(Into::into)).collect()
    }

    fn stat(&self, number: usize) -> Stat {
        let Node { kind, ref data, modified_ns, changed_ns, mode, owner, id, .. } = self.nodes[number];
        let id = id.unwrap_or(FileId { device: self.device, number: number as u64, born: 0 });
        let modified = modified_ns as f64 / 1e6;
        Stat { id, kind, size: data.len() as u64, modified, modified_ns, changed_ns, mode, owner }
    }

    fn kill(&mut self, process: usize) {
        self.processes[process].dead = true;
        self.locks.retain(|_, held| held.process != process);
    }

    fn lose_power(&mut self, names: Names) {
        (0..self.processes.len()).for_each(|process| self.kill(process));
        self.nodes.iter_mut().for_each(|node| node.data = node.synced.clone());
        if names == Names::Lost {
            let synced = BTreeSet::from_iter(self.synced_names.keys().cloned());
            self.names = self.synced_names.clone();
            self.names.retain(|path, _| path.ancestors().all(|name| synced.contains(name)));
        }
        self.synced_names = self.names.clone();
    }
}

impl Process {
    fn script<T>(&self, change: impl FnOnce(&mut Script) -> T) -> T {
        change(&mut self.machine.world().processes[self.number])
    }

    /// A context on this process's view of the disk.
    pub fn context(&self) -> Context {
        Context::on(Arc::new(self.clone()))
    }

    /// The name of each operation so far, as the `Disk` and `File` traits have it.
    pub fn log(&self) -> Vec<&'static str> {
        self.script(|script| script.log.clone())
    }

    /// Lets this many more operations succeed, and gives the next one a fault.
    pub fn fail_after(&self, operations: usize, fault: Fault) {
        self.script(|script| script.faults.insert(script.log.len() + operations, fault));
    }

    /// Gives the next operations of this name a fault.
    pub fn refuse(&self, operation: &'static str, times: usize, fault: Fault) {
        self.script(|script| script.refusals.extend(vec![(operation, fault); times]));
    }

    /// Stops after this many more operations, for as long as `meanwhile` takes.
    pub fn pause_after(&self, operations: usize, meanwhile: impl FnOnce() + Send + 'static) {
        let replaced = self.script(|script| script.pauses.insert(script.log.len() + operations, Box::new(meanwhile)));
        drop(replaced);
    }

    /// Calls off the faults and pauses that have not come, and says whether there were any.
    pub fn heal(&self) -> bool {
        use std::mem::take;
        let (faults, refusals, pauses) =
            self.script(|s| (take(&mut s.faults), take(&mut s.refusals), take(&mut s.pauses)));
        faults.len() + refusals.len() + pauses.len() > 0
    }

    /// Ends the process: its locks are free, and whatever it still tries fails.
    pub fn kill(&self) {
        self.machine.world().kill(self.number);
    }

    /// Whether it has been killed, or has lost power.
    pub fn is_dead(&self) -> bool {
        self.script(|script| script.dead)
    }

    /// One operation. `act` is told whether to move only half of its bytes.
    fn perform<T>(&self, name: &'static str, act: impl FnOnce(&mut World, bool) -> io::Result<T>) -> io::Result<T> {
        if let Some(meanwhile) = self.script(|script| script.pauses.remove(&script.log.len())) {
            meanwhile();
        }
        let mut world = self.machine.world();
        let script = &mut world.processes[self.number];
        if script.dead {
            return Err(io::Error::other("the process is dead"));
        }
        let refusal = script.refusals.iter().position(|&(refused, _)| refused == name);
        let fault = refusal.map(|at| script.refusals.remove(at).1).or_else(|| script.faults.remove(&script.log.len()));
        script.log.push(name);
        world.acting_as = script.owner;
        let error = match fault {
            None | Some(Fault::Short) => return act(&mut world, fault.is_some()),
            Some(Fault::Full) => ErrorKind::StorageFull,
            Some(Fault::Permission) => ErrorKind::PermissionDenied,
            Some(Fault::Busy) => ErrorKind::ResourceBusy,
            Some(Fault::Interrupted) => ErrorKind::Interrupted,
            Some(Fault::Unsupported) => ErrorKind::Unsupported,
            Some(Fault::Io | Fault::Kill | Fault::PowerLoss(_)) => ErrorKind::Other,
        };
        if matches!(name, "write" | "write_at") && matches!(fault, Some(Fault::Full | Fault::Kill)) {
            act(&mut world, true)?;
        }
        match fault {
            Some(Fault::Kill) => world.kill(self.number),
            Some(Fault::PowerLoss(names)) => world.lose_power(names),
            _ => {}
        }
        Err(error.into())
    }
}

impl Disk for Process {
    fn open(&self, path: &Path, access: Access) -> io::Result<Box<dyn File>> {
        let (node, number) = self.perform("open", |world, _| {
            let node = match (world.find(path), access) {
                (Ok(_), Access::CreateNew { .. }) => Err(ErrorKind::AlreadyExists.into()),
                (Ok(node), Access::Append | Access::AppendExisting | Access::Update) => {
                    world.stat(node).regular().map(|_| node)
                }
                (Err(_), Access::CreateNew { mode }) => world.create(path, Kind::File, mode & !0o022),
                (Err(_), Access::Append) => world.create(&world.followed(path), Kind::File, 0o644),
                (found, Access::Read | Access::AppendExisting | Access::Update) => found,
            }?;
            world.opened += 1;
            Ok((node, world.opened))
        })?;
        Ok(Box::new(Open { process: self.clone(), node, number, access }))
    }

    fn stat(&self, path: &Path) -> io::Result<Stat> {
        self.perform("stat", |world, _| Ok(world.stat(world.find(path)?)))
    }

    fn read_link(&self, path: &Path) -> io::Result<Option<PathBuf>> {
        self.perform("read_link", |world, _| Ok(world.nodes[world.named(path)?].target.clone()))
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        self.perform("rename", |world, _| {
            world.check_unpinned(from).and(world.check_unpinned(to))?;
            world.named(to).map_or(Ok(()), |old| world.stat(old).regular().map(drop))?;
            world.name(to, world.named(from)?)?;
            world.names.retain(|name, _| name != from || from == to);
            Ok(())
        })
    }

    fn check_movable(&self, path: &Path) -> io::Result<()> {
        self.perform("check_movable", |world, _| world.check_unpinned(path))
    }

    fn link(&self, from: &Path, to: &Path) -> io::Result<()> {
        self.perform("link", |world, _| match world.named(to) {
            Ok(_) => Err(ErrorKind::AlreadyExists.into()),
            Err(_) => world.name(to, world.find(from)?).map(drop),
        })
    }

    fn remove(&self, path: &Path) -> io::Result<()> {
        self.perform("remove", |world, _| {
            world.check_unpinned(path)?;
            world.stat(world.named(path)?).regular()?;
            world.names.remove(path);
            Ok(())
        })
    }

    fn create_dirs(&self, dir: &Path) -> io::Result<()> {
        self.perform("create_dirs", |world, _| world.create_dirs(dir))
    }

    fn list(&self, dir: &Path) -> io::Result<Vec<OsString>> {
        self.perform("list", |world, _| world.check_folder(dir).map(|()| world.list(dir)))
    }

    fn sync_dir(&self, dir: &Path) -> io::Result<()> {
        self.perform("sync_dir", |world, _| {
            world.check_folder(dir)?;
            world.synced_names.retain(|path, _| path.parent() != Some(dir));
            let inside = world.names.iter().filter(|(path, _)| path.parent() == Some(dir));
            world.synced_names.extend(inside.map(|(path, &node)| (path.clone(), node)));
            Ok(())
        })
    }
}

struct Open {
    process: Process,
    node: usize,
    number: usize,
    access: Access,
}

impl File for Open {
    fn stat(&self) -> io::Result<Stat> {
        self.process.perform("stat", |world, _| Ok(world.stat(self.node)))
    }

    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        self.process.perform("read_at", |world, halved| {
            world.stat(self.node).regular()?;
            let is_in_the_way = |(&open, held): (&usize, &Held)| {
                open != self.number && held.node == self.node && held.lock == Lock::Exclusive
            };
            if world.locks_shut_readers_out && world.locks.iter().any(is_in_the_way) {
                return Err(ErrorKind::PermissionDenied.into());
            }
            let rest = world.nodes[self.node].data.get(offset as usize..).unwrap_or_default();
            let count = rest.len().min(buffer.len()).div_ceil(1 + usize::from(halved));
            buffer[..count].copy_from_slice(&rest[..count]);
            Ok(count)
        })
    }

    fn write(&self, bytes: &[u8]) -> io::Result<usize> {
        assert_ne!(self.access, Access::Read, "a write to a file that was opened for reading");
        self.process.perform("write", |world, halved| {
            let count = bytes.len().div_ceil(1 + usize::from(halved));
            world.rewrite(self.node).extend_from_slice(&bytes[..count]);
            Ok(count)
        })
    }

    fn write_at(&self, bytes: &[u8], offset: u64) -> io::Result<usize> {
        assert!(
            matches!(self.access, Access::Update | Access::CreateNew { .. }),
            "the file was not opened for writing in place"
        );
        self.process.perform("write_at", |world, halved| {
            let count = bytes.len().div_ceil(1 + usize::from(halved));
            let end = offset as usize + count;
            let data = world.rewrite(self.node);
            data.resize(data.len().max(end), 0);
            data[offset as usize..end].copy_from_slice(&bytes[..count]);
            Ok(count)
        })
    }

    fn sync(&self) -> io::Result<()> {
        self.process.perform("sync", |world, _| {
            world.nodes[self.node].synced = world.nodes[self.node].data.clone();
            Ok(())
        })
    }

    fn try_lock(&self, lock: Lock) -> io::Result<bool> {
        self.process.perform("try_lock", |world, _| {
            let mut others = world.locks.iter().filter(|&(&open, held)| open != self.number && held.node == self.node);
            let is_free = others.all(|(_, held)| held.lock == Lock::Shared && lock == Lock::Shared);
            if is_free {
                world.locks.insert(self.number, Held { node: self.node, process: self.process.number, lock });
            }
            Ok(is_free)
        })
    }

    fn unlock(&self) -> io::Result<()> {
        self.process.perform("unlock", |world, _| {
            world.locks.remove(&self.number);
            Ok(())
        })
    }

    fn set_mode(&self, mode: u32) -> io::Result<()> {
        self.process.perform("set_mode", |world, _| {
            world.change(self.node).mode = mode;
            Ok(())
        })
    }

    fn set_owner(&self, owner: Owner) -> io::Result<()> {
        self.process.perform("set_owner", |world, _| {
            let is_root = world.acting_as.user == 0;
            if !is_root && owner.user != world.acting_as.user {
                return Err(ErrorKind::PermissionDenied.into());
            }
            world.change(self.node).owner = owner;
            Ok(())
        })
    }
}

impl Drop for Open {
    fn drop(&mut self) {
        if let Ok(mut world) = self.process.machine.0.lock() {
            world.locks.remove(&self.number);
        }
    }
}
