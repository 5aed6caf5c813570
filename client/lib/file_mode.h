/* Keeps a file that jostle writes from those who may not read what it is made of. */
#pragma once
#include <stdbool.h>
#include <sys/stat.h>
#include <unistd.h>

enum { PRIVATE_MODE = S_IRUSR | S_IWUSR };

/* Takes away a regular file's permissions beyond `most`, and leaves a pipe or a device alone. False, with
 * errno, if the file is another user's and stays more open than that. An owner is refused only by a file
 * system without permissions, such as FAT, where nothing can be done. */
static inline bool restrict_file_mode(int fd, mode_t most) {
    struct stat file;
    if (fstat(fd, &file) < 0) return false;
    const mode_t excess = file.st_mode & (S_IRWXG | S_IRWXO) & ~most;
    return !S_ISREG(file.st_mode) || !excess || fchmod(fd, file.st_mode & ACCESSPERMS & ~excess) == 0 ||
           file.st_uid == geteuid();
}
