#![expect(unsafe_code, reason = "std offers neither a file's index nor a lock on a range")]

use std::fs::{self, File, OpenOptions};
use std::io;
use std::os::windows::ffi::OsStrExt;
use std::os::windows::fs::{FileExt, OpenOptionsExt};
use std::os::windows::io::AsRawHandle;
use std::path::Path;

use windows_sys::Win32::Foundation::{ERROR_INVALID_FUNCTION, ERROR_LOCK_VIOLATION, ERROR_NOT_SUPPORTED};
use windows_sys::Win32::Storage::FileSystem::{
    BY_HANDLE_FILE_INFORMATION, DELETE, FILE_BASIC_INFO, FILE_FLAG_BACKUP_SEMANTICS, FILE_GENERIC_READ,
    FILE_GENERIC_WRITE, FILE_ID_INFO, FILE_INFO_BY_HANDLE_CLASS, FILE_WRITE_DATA, FileBasicInfo, FileIdInfo,
    GetFileInformationByHandle, GetFileInformationByHandleEx, LOCKFILE_EXCLUSIVE_LOCK, LOCKFILE_FAIL_IMMEDIATELY,
    LockFileEx, MOVEFILE_REPLACE_EXISTING, MOVEFILE_WRITE_THROUGH, MoveFileExW, UnlockFile,
};
use windows_sys::Win32::System::IO::OVERLAPPED;

use super::real::portable_stat;
use super::{Access, FileId, Lock, Owner, Stat};

/// A lock on Windows shuts readers out of the bytes it covers, so it covers one far past the end of any file.
const LOCKED_OFFSET_HIGH: u32 = 0x7fff_ffff;

/// An odd number that spreads a small count over 64 bits.
const HASH_MULTIPLIER: u64 = 0x9e37_79b9_7f4a_7c15;

pub(super) fn adjust(options: &mut OpenOptions, access: Access) {
    // Lets a folder be opened, so that it is told apart from a file that may not be read.
    options.custom_flags(FILE_FLAG_BACKUP_SEMANTICS);
    if matches!(access, Access::Append | Access::AppendExisting) {
        // Without the right to write anywhere, every write goes to the end.
        options.access_mode(FILE_GENERIC_READ | (FILE_GENERIC_WRITE & !FILE_WRITE_DATA));
    }
}

fn checked(succeeded: i32) -> io::Result<()> {
    if succeeded == 0 { Err(io::Error::last_os_error()) } else { Ok(()) }
}

pub(super) fn stat_path(path: &Path) -> io::Result<Stat> {
    stat_file(&OpenOptions::new().access_mode(0).custom_flags(FILE_FLAG_BACKUP_SEMANTICS).open(path)?)
}

pub(super) fn stat_file(file: &File) -> io::Result<Stat> {
    let portable = portable_stat(&file.metadata()?);
    let changed_ns = information::<FILE_BASIC_INFO>(file, FileBasicInfo).map_or(0, |info| epoch_ns(info.ChangeTime));
    // FAT keeps no change time.
    Ok(Stat {
        id: file_id(file)?,
        changed_ns: if changed_ns == 0 { portable.modified_ns } else { changed_ns },
        ..portable
    })
}

/// It has no birth time: a file that takes a name just given up inherits the creation time that went with the name.
fn file_id(file: &File) -> io::Result<FileId> {
    if let Ok(info) = information::<FILE_ID_INFO>(file, FileIdInfo) {
        // Only ReFS uses the upper half. Elsewhere this is the same number as the older call gives.
        let wide = u128::from_le_bytes(info.FileId.Identifier);
        let upper_half = (wide >> 64) as u64;
        let number = wide as u64 ^ upper_half.wrapping_mul(HASH_MULTIPLIER);
        return Ok(FileId { device: u64::from(info.VolumeSerialNumber as u32), number, born: 0 });
    }
    let mut info = BY_HANDLE_FILE_INFORMATION::default();
    // SAFETY: the handle is open, and `info` is valid for writing.
    checked(unsafe { GetFileInformationByHandle(file.as_raw_handle(), &mut info) })?;
    let number = u64::from(info.nFileIndexHigh) << 32 | u64::from(info.nFileIndexLow);
    Ok(FileId { device: info.dwVolumeSerialNumber.into(), number, born: 0 })
}

/// `T` is the struct that Windows documents for `class`.
fn information<T: Default>(file: &File, class: FILE_INFO_BY_HANDLE_CLASS) -> io::Result<T> {
    let mut info = T::default();
    let size = size_of::<T>() as u32;
    // SAFETY: the handle is open, and `info` is plain data that is valid for writing `size` bytes.
    checked(unsafe { GetFileInformationByHandleEx(file.as_raw_handle(), class, (&raw mut info).cast(), size) })?;
    Ok(info)
}

/// Windows counts ticks of 100 ns from the year 1601.
fn epoch_ns(ticks: i64) -> u64 {
    const TICKS_AT_EPOCH: i64 = 116_444_736_000_000_000;
    u64::try_from(ticks.saturating_sub(TICKS_AT_EPOCH)).map_or(0, |ticks| ticks.saturating_mul(100))
}

/// Windows cannot sync a folder, so the move itself is written through to the disk.
pub(super) fn rename(from: &Path, to: &Path) -> io::Result<()> {
    let wide = |path: &Path| path.as_os_str().encode_wide().chain([0]).collect::<Vec<u16>>();
    let flags = MOVEFILE_REPLACE_EXISTING | MOVEFILE_WRITE_THROUGH;
    // SAFETY: both names end in a NUL, and outlive the call.
    let moved = checked(unsafe { MoveFileExW(wide(from).as_ptr(), wide(to).as_ptr(), flags) });
    // std can also take long paths, and replace a file that is being read where the file system allows that.
    moved.or_else(|_| fs::rename(from, to))
}

/// A move needs the right to delete, which is refused while a program has the file open without sharing that right.
pub(super) fn check_movable(path: &Path) -> io::Result<()> {
    OpenOptions::new().access_mode(DELETE).custom_flags(FILE_FLAG_BACKUP_SEMANTICS).open(path).map(drop)
}

pub(super) fn write_at(file: &File, bytes: &[u8], offset: u64) -> io::Result<usize> {
    file.seek_write(bytes, offset)
}

pub(super) fn read_at(file: &File, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
    file.seek_read(buffer, offset)
}

pub(super) fn sync(file: &File) -> io::Result<()> {
    file.sync_all()
}

/// Windows has no call for this.
pub(super) fn sync_dir(_: &Path) -> io::Result<()> {
    Ok(())
}

pub(super) fn try_lock(file: &File, lock: Lock) -> io::Result<bool> {
    let flags = LOCKFILE_FAIL_IMMEDIATELY | if lock == Lock::Exclusive { LOCKFILE_EXCLUSIVE_LOCK } else { 0 };
    let mut place = OVERLAPPED::default();
    place.Anonymous.Anonymous.OffsetHigh = LOCKED_OFFSET_HIGH;
    // SAFETY: the handle is open and synchronous, so `place` is not used after the call.
    let Err(error) = checked(unsafe { LockFileEx(file.as_raw_handle(), flags, 0, 1, 0, &mut place) }) else {
        return Ok(true);
    };
    match error.raw_os_error().map(|code| code as u32) {
        Some(ERROR_LOCK_VIOLATION) => Ok(false),
        // How a share such as `\\wsl$` says that it has no locks.
        Some(ERROR_INVALID_FUNCTION | ERROR_NOT_SUPPORTED) => Err(io::Error::new(io::ErrorKind::Unsupported, error)),
        _ => Err(error),
    }
}

pub(super) fn unlock(file: &File) -> io::Result<()> {
    // SAFETY: the handle is open.
    checked(unsafe { UnlockFile(file.as_raw_handle(), 0, LOCKED_OFFSET_HIGH, 1, 0) })
}

/// Windows has no permission bits.
pub(super) fn set_mode(_: &File, _: u32) -> io::Result<()> {
    Ok(())
}

/// A new file takes its rights from its folder.
pub(super) fn set_owner(_: &File, _: Owner) -> io::Result<()> {
    Ok(())
}
