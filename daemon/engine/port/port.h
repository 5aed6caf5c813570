/* Everything that the engine needs from the operating system, beyond C and POSIX threads. To port the
 * embedded library, write these functions, those of stack.h, and those at the end of
 * client/lib/record_file.h. */
#pragma once
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "shm/base/error.h"

/* ---- Memory */

/* A range of zeroed address space, whose pages take memory only once they are touched. */
struct arena {
    void *base;    /* aligned to a huge page */
    void *mapping; /* NULL: there is no arena */
    size_t mapping_bytes;
};

/* Asks for huge pages for the first dense_bytes. The rest is expected to be touched sparsely. */
bool arena_reserve(struct arena *arena, size_t total_bytes, size_t dense_bytes, struct error *error);

/* Gives the pages back to the system, even locked ones. The arena stays usable. */
void arena_drop_pages(const struct arena *arena);

/* Accepts a zeroed struct. */
void arena_release(struct arena *arena);

/* ---- Threads */

/* The number of CPUs that this process may use, within its affinity and its quota. At least 1. */
uint32_t port_cpu_count(void);

/* Differs between any two threads that are alive, whoever started them. */
uint64_t port_thread_id(void);

/* Stops the calling thread from preempting others when it wakes. It keeps its share of processor time. */
void port_run_as_batch(void);

/* Returns a number that another process cannot predict, to seed a hash table. */
uint64_t port_random_seed(void);

/* Wakes one thread from another. It stays signalled until it is cleared. */
struct event {
    int fd; /* readable while it is signalled; -1 on a system without such descriptors */
    void *handle;
};

/* Returns false, with errno, on failure. */
bool event_open(struct event *event);
void event_close(const struct event *event);
void event_signal(const struct event *event);
void event_clear(const struct event *event);

/* Waits until the event is signalled, `other_fd` is readable or the deadline has passed, or for less. The
 * descriptor may be -1, and the deadline UINT64_MAX. Returns whether `other_fd` is readable. */
bool event_wait(const struct event *event, int other_fd, uint64_t deadline_ns);

/* ---- Output to a descriptor that a user chose. Any of these calls can block for ever, so use a thread of
 * its own. */

enum { OUTPUT_TIMEOUT_MS = 2000 };

struct output {
    int fd;
    bool is_file;
    uint64_t written_bytes;
    /* Is called while a pipe or socket is full. Once it returns true, the reader gets OUTPUT_TIMEOUT_MS more.
     */
    bool (*is_stopping)(void *context);
    void *context;
};

/* Sets is_file. Fails for anything but a file, a pipe or a socket that is open for writing. */
bool output_check(struct output *output, struct error *error);

struct free_space {
    uint64_t total_bytes;  /* the file system's size; 0 if that is unknown */
    uint64_t free_bytes;   /* available to an ordinary user */
    uint64_t memory_bytes; /* how much more of the cgroup's memory a file on tmpfs may take; otherwise
                              UINT64_MAX */
};

struct free_space output_free_space(const struct output *file);

/* Returns false, with errno, which is ETIMEDOUT if the reader has stopped reading. */
bool output_write(struct output *output, const void *bytes, size_t size_bytes);
