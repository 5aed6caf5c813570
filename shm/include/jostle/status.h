/* What a call returns. Include <jostle.h> rather than this file. */
#ifndef JOSTLE_STATUS_H
#define JOSTLE_STATUS_H

typedef enum jostle_status {
    JOSTLE_OK = 0,
    JOSTLE_E_INVALID = -1,     /* an argument, setting or frame is out of range */
    JOSTLE_E_UNAVAILABLE = -2, /* no daemon answers, or the library has none */
    JOSTLE_E_DENIED = -3,      /* this user may not use that socket or world */
    JOSTLE_E_CAPACITY = -4,    /* over a configured limit */
    JOSTLE_E_MISMATCH = -5,    /* versions differ, or a world's members disagree */
    JOSTLE_E_BUSY = -6,        /* the next slot's frame has not been waited for */
    JOSTLE_E_TIMEOUT = -7,     /* not yet; the call may be repeated */
    JOSTLE_E_EXPIRED = -8,     /* that frame's slot has been used again */
    JOSTLE_E_SYSTEM = -9,
    /* Only the functions of <jostle/store.h> return these, but the last is a recording's too. */
    JOSTLE_E_CONFLICT = -10,  /* another region has claimed or changed those chunks: begin again */
    JOSTLE_E_NOT_FOUND = -11, /* no such store or entity */
    JOSTLE_E_RESTARTED = -12, /* the daemon has restarted, and a region or unsaved commits are lost */
    JOSTLE_E_STORAGE = -13,   /* the store's file is damaged, or cannot be read or written */
    JOSTLE_E_IN_DOUBT = -14   /* it is not known whether the store has taken the change */
} jostle_status;

#endif
