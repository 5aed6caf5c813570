/* Restricts the permissions of a file that jostle writes, so that it is no more open than the data in it. */
#pragma once
#include <stdbool.h>
#include <sys/stat.h>
#include <unistd.h>

enum { PRIVATE_MODE = S_IRUSR | S_IWUSR };

/* Removes a regular file's permissions beyond `allowed`, and leaves a pipe or a device alone. Returns false,
 * with errno, if the file is another user's and stays more open. For the owner, fchmod fails only on a file
 * system without permissions, such as FAT, and that is accepted. */
static inline bool restrict_file_mode(int fd, mode_t allowed) {
    struct stat file;
    if (fstat(fd, &file) < 0) return false;
    const mode_t excess = file.st_mode & (S_IRWXG | S_IRWXO) & ~allowed;
    return !S_ISREG(file.st_mode) || !excess || fchmod(fd, file.st_mode & ACCESSPERMS & ~excess) == 0 ||
           file.st_uid == geteuid();
}
