/* An instance is one running machine with all its host resources: network, cgroup, disk and the
 * runtime's processes. Its record is written before any of them is made, and none of them depends
 * on the agent's process, so a restarted agent adopts it or sweeps it away.
 *
 * Everything blocks unless it says otherwise, and different instances may be used from different
 * threads. On one instance the caller runs one of freeze, thaw, save, salvage and destroy at a
 * time; the other functions may run beside all but destroy.
 *
 * A `cancel_fd` is a descriptor (an eventfd, say) that becomes readable to give the call up, which
 * then fails with ERR_CANCELLED within milliseconds. -1 means never. It is polled, not read. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "artifact/artifact.h"
#include "base/error.h"
#include "gpu/gpus.h"
#include "policy/egress.h"

#define INSTANCE_ID_SIZE 17
#define INSTANCE_SECRET_SIZE 65 /* hex digits, sent as they are, and a terminator */
#define INSTANCE_DISK_OVERCOMMIT 50

/* The same in all, since images and snapshots name it in files. */
#define GUEST_HOSTNAME "sandbox"

struct cgroup;
struct network;

/* ---- The host ---- */

struct instance_host_config {
    const char *dir;       /* the node's folder; instances/, blanks/ and roots/ below it are ours */
    const char *cache_dir; /* holds tools/runsc */
    const char *bin_dir;   /* holds paddock-guest and paddock-boot */
    /* The default runtime, which must work here. NULL or empty: the best one that does. */
    const char *runtime;
    /* Comma-separated runtimes of weaker isolation ("container") that are offered although they
     * are not the default. May be NULL. */
    const char *extra_runtimes;
    /* Admission promises each instance its whole disk and room to save it, and lets the
     * promises add up to this many times the space that is really free. 0:
     * INSTANCE_DISK_OVERCOMMIT. */
    uint32_t disk_overcommit;
    const struct cgroup *cgroup_parent; /* NULL: as cgroup_find_parent has it */
    struct artifact_store *artifacts;   /* these must outlive the host */
    struct network *network;
    const struct gpus *gpus; /* may be NULL */
};

struct runtime_abilities {
    const char *name;
    const char *version;
    bool own_kernel;      /* the guest enforces the limits, as nothing else inside would */
    bool virtual_machine; /* its clock and random pool are its own, and must be set */
    bool saves_memory;    /* if not, a pause that keeps memory is instance_freeze */
    bool is_restless;     /* it uses CPU even while nothing runs in it */
    bool salvages_disk;   /* instance_salvage works */
};

struct instance_host;

/* Probes the runtimes. Fails, naming the remedy, if the default one cannot run. */
struct instance_host *instance_host_new(const struct instance_host_config *config,
                                        struct error *err);
/* Close every instance first. */
void instance_host_free(struct instance_host *host);

/* The runtimes on offer, the default first; NULL past the end. Valid for the life of the host. */
const struct runtime_abilities *instance_host_runtime(const struct instance_host *host,
                                                      size_t index);

/* Destroys every instance that is not open: half made, half destroyed, or claimed by nobody. Call
 * it at start, after adopting those that sandboxes point to. Tries all, reports the first error. */
int instance_sweep(struct instance_host *host, struct error *err);

/* Destroys every instance recorded in the node's folder, then the mounts that they share. Needs no
 * host and no working runtime. Artifacts stay, and networks are left to network_purge. */
int instance_purge(const char *node_dir, struct error *err);

/* ---- Life of an instance ---- */

struct instance_spec {
    const char *artifact_id; /* a template, snapshot or pause image */
    const char *runtime;     /* NULL or empty: the artifact's, else the default */
    /* Saved memory only fits the machine that it came from, so with it the artifact's resources
     * count instead. */
    struct resources resources;
    bool drop_memory; /* boot afresh from the saved disk */
    struct egress_policy egress;
    const char *gpu_ids; /* may be NULL. With any it is a container, on offer or not */
    const char *lineage; /* see instance_lineage; NULL or empty: its own id */
};

struct instance;

/* Returns once the guest's port accepts connections; the caller then greets it. A failure leaves
 * nothing behind. ERR_NOT_FOUND: no such artifact. ERR_INVALID: a runtime that is not on offer, or
 * not the artifact's. ERR_UNAVAILABLE: admission found no room, and nothing was made. ERR_CONFLICT:
 * saved by a runtime version that this one cannot restore. */
struct instance *instance_start(struct instance_host *host, const struct instance_spec *spec,
                                int cancel_fd, struct error *err);

/* Opens an instance of an earlier agent. It may have died since: ask instance_death. It may be
 * frozen, or have been interrupted in a save: call instance_thaw if it should be running.
 * ERR_NOT_FOUND if there is none, or only its remains. */
struct instance *instance_adopt(struct instance_host *host, const char *id, struct error *err);

/* Frees the handle and leaves the machine running. Accepts NULL. */
void instance_close(struct instance *instance);

/* Kills the machine without waiting, so that a call that hangs on it fails. Destroy it next. */
void instance_abort(struct instance *instance);

/* Kills the machine, in whatever state, removes its resources and frees the handle. A failure is
 * logged, and the next sweep finishes the job. Accepts NULL. */
void instance_destroy(struct instance *instance);

/* None of these blocks. */
const char *instance_id(const struct instance *instance);
/* Its id, or that of the first machine if a sandbox was only moved to it from there. */
const char *instance_lineage(const struct instance *instance);
const char *instance_template_id(const struct instance *instance);
const struct runtime_abilities *instance_runtime(const struct instance *instance);
const struct resources *instance_resources(const struct instance *instance);
bool instance_was_restored(const struct instance *instance); /* began with saved memory */

/* The secret that the guest expects: a new one after a boot, the saved one after a restore. */
void instance_secret(struct instance *instance, char out[INSTANCE_SECRET_SIZE]);
/* Records that the guest was given another, for saves and for the next agent. */
int instance_set_secret(struct instance *instance, const char *secret, struct error *err);

/* Returns a blocking TCP socket connected to the guest's control port, or -1. With a timeout of 0
 * it does not wait, and the socket is non-blocking and still connecting. */
int instance_connect(struct instance *instance, int timeout_ms, struct error *err);

/* ---- Dozing ---- */

/* A restless machine in which nothing runs is stopped until it is next used, unseen from inside.
 * None of these blocks. */

/* Rises with every call that needs the machine to run. */
uint64_t instance_use_count(struct instance *instance);
/* Returns whether it dozes now. It does not if it is not restless, or has been used since. */
bool instance_doze(struct instance *instance, uint64_t use_count);
bool instance_is_dozing(struct instance *instance);
/* Connecting, freezing, thawing, saving and aborting do this by themselves. */
void instance_rouse(struct instance *instance);

/* ---- Pausing and saving ---- */

/* Stop and continue the machine in place. Both may be repeated. */
int instance_freeze(struct instance *instance, struct error *err);
int instance_thaw(struct instance *instance, struct error *err);

struct instance_save {
    const char *artifact_id; /* ERR_EXISTS if it exists */
    bool memory;             /* ERR_UNSUPPORTED, by name, where the runtime cannot */
    /* For a pause: on success the machine stays frozen at the saved moment, so that the caller can
     * record the pause and then destroy it (or thaw it after all). */
    bool stay_frozen;
};

/* The artifact is durable on return. After a failure there is none. Unless `stay_frozen` applies,
 * the machine is left as it was found, running or frozen; but a cancelled save may leave it frozen.
 * Saving memory may reset connections to the guest. */
struct artifact *instance_save(struct instance *instance, const struct instance_save *save,
                               int cancel_fd, struct error *err);

/* Makes a disk-only artifact from an instance that is dead, as after a host reboot. ERR_UNSUPPORTED
 * where the runtime's disk dies with it. The caller still destroys the instance. */
struct artifact *instance_salvage(struct instance *instance, const char *artifact_id,
                                  struct error *err);

/* ---- Watching ---- */

enum instance_death {
    INSTANCE_ALIVE,
    INSTANCE_OOM,      /* it outgrew its memory limit */
    INSTANCE_CRASHED,  /* the guest or the runtime ended */
    INSTANCE_REBOOTED, /* the host did */
};

/* Becomes readable, and stays so, when the machine has died. Owned by the instance: take it out of
 * any epoll set before destroy or close. */
int instance_death_fd(const struct instance *instance);
/* Does not wait. Unless alive, writes a sentence for the user to `detail`. */
enum instance_death instance_death(struct instance *instance, char *detail, size_t detail_size);

struct instance_usage {
    uint64_t cpu_us;        /* since this instance started */
    uint64_t memory_bytes;  /* without page cache that could be dropped */
    uint64_t disk_bytes;    /* of its writable disk */
    uint64_t oom_kills;     /* by the host's kernel, since this instance started */
    uint64_t refused_forks; /* at the host's process limit, likewise */
    struct gpu_usage gpus;
};

/* Reads a few small files; asks nothing of the guest. */
int instance_measure(struct instance *instance, struct instance_usage *out, struct error *err);
