/* Makes every sync take DELAY_US longer, as on a slower disk. docs/performance.md says how to preload it on Linux. */

#define _GNU_SOURCE
#include <sys/syscall.h>
#include <unistd.h>

static int sync_slowly(long call, int file) {
  usleep(DELAY_US);
  return (int)syscall(call, file);
}

int fsync(int file) { return sync_slowly(SYS_fsync, file); }

int fdatasync(int file) { return sync_slowly(SYS_fdatasync, file); }
