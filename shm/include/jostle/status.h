/* The status codes that calls return. Include <jostle.h> rather than this file. */
#ifndef JOSTLE_STATUS_H
#define JOSTLE_STATUS_H

typedef enum jostle_status {
    JOSTLE_OK = 0,
    JOSTLE_E_INVALID = -1,     /* an argument, setting or frame is out of range */
    JOSTLE_E_UNAVAILABLE = -2, /* no daemon answers, or the embedded library lacks the feature */
    JOSTLE_E_DENIED = -3,      /* this user may not use that socket or world */
    JOSTLE_E_CAPACITY = -4,    /* a max_ option or a configured limit is exceeded */
    JOSTLE_E_MISMATCH = -5,    /* versions differ, or a world's members disagree */
    JOSTLE_E_BUSY = -6,        /* the frame in the next ring slot has not been waited for */
    JOSTLE_E_TIMEOUT = -7,     /* not finished yet; the call may be repeated */
    JOSTLE_E_EXPIRED = -8,     /* the frame's ring slot has been reused, so its output is gone */
    JOSTLE_E_SYSTEM = -9,      /* the system refused memory, a descriptor, a thread or a file */
    /* Only the functions of <jostle/store.h> return these, but recordings also use JOSTLE_E_STORAGE. */
    JOSTLE_E_CONFLICT = -10,  /* another region has claimed or changed those chunks: begin again */
    JOSTLE_E_NOT_FOUND = -11, /* no such store or entity */
    JOSTLE_E_RESTARTED = -12, /* the daemon has restarted, and a region or unsaved commits are lost */
    JOSTLE_E_STORAGE = -13,   /* a store or recording is damaged, or cannot be read or written */
    JOSTLE_E_IN_DOUBT = -14   /* the change to the store may or may not have happened */
} jostle_status;

#endif
