/* A runtime starts, freezes and saves machines. All else is shared code in instance/: the folder,
 * cgroup and network exist before `start`, and a machine ends by the killing of its cgroup.
 *
 * Operations block. Those on different machines run side by side. They keep what they must remember
 * in the machine's folder, since the next call may come from another agent. */
#pragma once

#include <jansson.h>

#include "artifact/artifact.h"
#include "net/network.h"
#include "process/cgroup.h"
#include "process/patience.h"

#define GUEST_PATH "/.paddock/paddock-guest"
/* How far a hard limit on tasks lies above the one that the guest enforces: room for its threads.
 */
#define GUEST_SPARE_TASKS 64
/* In a machine's folder: where the runtime itself may explain a death, at any length. */
#define RUNTIME_CRASH_LOG "crash.log"

struct runtime_config {
    const char *node_dir;
    const char *cache_dir;
    const char *bin_dir;
};

/* Each implementation puts this first in a struct of its own. */
struct runtime {
    const struct runtime_ops *ops;
    char version[128]; /* saved memory is restored only under the same one */
    /* NULL, or why it must emulate: it is then the default only if asked for, or alone. */
    const char *slow_because;
};

struct machine {
    const char *id;
    const char *dir;     /* its own; removed with it */
    const char *console; /* a FIFO whose text explains a death */
    const struct cgroup *cgroup;
    struct network *network;
    struct resources resources;
};

struct launch {
    const struct artifact *template;
    const char *root_image;       /* the template's erofs file */
    const struct artifact *saved; /* NULL: a new disk */
    bool restore_memory;
    const struct egress_policy *egress; /* what its network was made with */
    const json_t *devices;              /* for runtime/devices.h; only a container is given any */
    /* For a boot; restored memory has its own. */
    const char *hostname;
    const char *secret_hash; /* the guest's --secret-hash */
    struct patience patience;
};

struct runtime_ops {
    const char *name;
    bool shares_kernel; /* so it is offered only when the operator asks */
    bool virtual_machine;
    bool saves_memory;
    bool is_restless;
    enum network_device device;

    /* Checks that the host can run it, leaving nothing behind. On failure `*remedy` is set to a
     * static sentence. The strings of `config` outlive the runtime. */
    struct runtime *(*open)(const struct runtime_config *config, const char **remedy,
                            struct error *err);
    void (*close)(struct runtime *runtime);

    /* What the host allows: more than `resources` where the guest must reach its limit first. */
    struct cgroup_limits (*host_limits)(const struct resources *resources);

    /* `*pid` is the process, in the cgroup, whose end is the machine's. The guest need not listen
     * yet. The caller cleans up after a failure. Must not change `launch->saved` or go on needing
     * its paths. */
    int (*start)(struct runtime *runtime, const struct machine *machine,
                 const struct launch *launch, pid_t *pid, struct error *err);

    /* Both may be repeated. `thaw` also undoes whatever an interrupted `save` did. */
    int (*freeze)(struct runtime *runtime, const struct machine *machine, struct error *err);
    int (*thaw)(struct runtime *runtime, const struct machine *machine, struct error *err);

    /* Writes plain files into `dir`, which the caller flushes (see artifact/draft.h). The machine
     * may be frozen or not, before and after: the caller then calls `freeze` or `thaw`. One that
     * was frozen does not move on in between. */
    int (*save)(struct runtime *runtime, const struct machine *machine, const char *dir,
                bool memory, struct patience patience, struct error *err);

    /* A disk-only `save` of a dead machine. NULL where the disk dies with it. */
    int (*salvage)(const struct machine *machine, const char *dir, struct error *err);

    uint64_t (*disk_bytes)(const struct machine *machine);

    /* Undoes mounts in the folder of a dead machine, however far `start` got. May be NULL. */
    int (*clean)(const struct machine *machine, struct error *err);
};

/* From the strongest isolation to the weakest, ended by NULL. */
extern const struct runtime_ops *const runtime_table[];

const struct runtime_ops *runtime_find(const char *name);

/* Reads a pid that a helper wrote to the file `name` in the machine's folder. */
int runtime_read_pid(const struct machine *machine, const char *name, pid_t *pid,
                     struct error *err);

/* Fills `runtime->version` with the name of `program` and the number from its --version. */
int runtime_read_version(struct runtime *runtime, const char *program, struct error *err);

#define RUNTIME_USER_NAMESPACE_REMEDY "run `sysctl user.max_user_namespaces=65536`"
int runtime_check_user_namespaces(struct error *err);
