/* QEMU's control protocol, on a socket in the machine's folder. What QEMU says is not trusted.
 * Blocks. QEMU serves one connection at a time. */
#pragma once

#include "base/buffer.h"
#include "process/patience.h"

#define auto_qmp __attribute__((cleanup(qmp_close)))
#define QMP_CLOSED                                                                                 \
    {                                                                                              \
        .fd = -1                                                                                   \
    }

struct qmp {
    int fd;
    struct patience patience;
    struct buffer input;
    int64_t last_id;
};

/* Makes the socket for QEMU to serve, replacing any that is there. */
int qmp_listen(const char *dir, int *out, struct error *err);

/* `qmp` is QMP_CLOSED. `patience` covers all calls on the connection. */
int qmp_connect(struct qmp *qmp, const char *dir, struct patience patience, struct error *err);
void qmp_close(struct qmp *qmp);

/* For a command without arguments. */
int qmp_call(struct qmp *qmp, const char *command, struct error *err);

/* The state of the CPUs and devices, without memory. Both leave the machine stopped. */
int qmp_save_devices(struct qmp *qmp, const char *path, struct error *err);
int qmp_load_devices(struct qmp *qmp, const char *path, struct error *err);
