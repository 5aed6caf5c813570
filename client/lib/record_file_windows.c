/* The parts of client/lib/record_file.h that are particular to Windows. */
#include <errno.h>
#include <fcntl.h>
#include <io.h>
#include <share.h>
#include <sys/stat.h>
#include <windows.h>

#include "client/lib/record_file.h"
#include "shm/recording/file_name.h"

const char *record_variable(void) { return getenv(RECORD_VARIABLE); }

int record_open_exclusive(const char *name) {
    const int fd = _sopen(name, _O_WRONLY | _O_CREAT | _O_APPEND | _O_BINARY | _O_NOINHERIT, _SH_DENYWR,
                          _S_IREAD | _S_IWRITE);
    if (fd >= 0 && _filelengthi64(fd) <= 0) return fd;
    const int err = errno;
    const DWORD attributes = GetFileAttributesA(name);
    const bool is_a_file = attributes != INVALID_FILE_ATTRIBUTES && !(attributes & FILE_ATTRIBUTE_DIRECTORY);
    if (fd >= 0) _close(fd);
    errno = fd >= 0 || (err == EACCES && is_a_file) ? EEXIST : err;
    return -1;
}
