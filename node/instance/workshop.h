/*
 * Where the host's own programs work on untrusted data. A workshop has what an instance has, a
 * cgroup, a network under an egress policy and a disk of fixed size, and is swept as one; but it
 * runs no machine. Its programs see only /usr, read-only, and that disk. They are root of a user
 * namespace, so they can give files to any owner and have no rights on the host.
 *
 * Everything blocks. A workshop belongs to one thread.
 */
#pragma once

#include "base/buffer.h"
#include "instance/instance.h"
#include "process/patience.h"

#define WORKSHOP_DISK "/work"

#define auto_workshop __attribute__((cleanup(workshop_release)))

struct workshop;

/* ERR_UNAVAILABLE if admission finds no room. `resources` has the disk's size. */
struct workshop *workshop_open(struct instance_host *host, const struct resources *resources,
                               const struct egress_policy *egress, struct patience patience,
                               struct error *err);
/* Removes it with all that it holds. Accepts NULL. */
void workshop_release(struct workshop **holder);

/* Makes a file that its programs find at /etc/`name`, and cannot change. */
int workshop_configure(struct workshop *workshop, const char *name, const char *text,
                       struct error *err);
/* Opens a new file at the top of the disk, for writing. */
int workshop_create(struct workshop *workshop, const char *name, int *out, struct error *err);
/* Copies a regular file from the top of the disk to `path`. */
int workshop_export(struct workshop *workshop, const char *name, const char *path,
                    struct error *err);

struct workshop_job {
    const char *const *argv; /* the first is the program's path on the host */
    bool is_online;          /* otherwise it has no network at all */
    struct buffer *output;   /* gets its standard output, up to 4 MiB; may be NULL */
    struct buffer *text;     /* as in process/spawn.h */
};

int workshop_run(struct workshop *workshop, const struct workshop_job *job, struct error *err);
