/* Constants of guest.proto. */
#pragma once

enum {
    GUEST_VERSION = 1,
    GUEST_PORT = 49983,
    GUEST_DATA_MAX = 256 * 1024,       /* in one `data` field */
    GUEST_FRAME_MAX = 4 * 1024 * 1024, /* either way */
    GUEST_SECRET_MAX = 256,
    GUEST_PROCESSES_MAX = 4096, /* in one list */
};

/* The guest's own variables that begin so are, without it, defaults for every job. */
#define GUEST_JOB_VARIABLE "PADDOCK_JOB_"

/* Where the kernel is shared: the file of the sandbox's cgroup that has its `oom_kill` count. */
#define GUEST_MEMORY_EVENTS "/.paddock/memory-events"
