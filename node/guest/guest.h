/* All the state of a guest. It belongs to the loop's thread, unless a member's header says more. */
#pragma once

#include "control.h"
#include "dial.h"
#include "file/watch.h"
#include "job/job.h"
#include "job/monitor.h"
#include "listener.h"
#include "notices.h"
#include "server.h"
#include "workers.h"

struct guest_settings {
    const char *secret_hash;
    int64_t port;
    int64_t hold_ms;
    bool provide_sudo;
    bool share_session;
};

struct guest {
    struct guest_settings settings;
    uint8_t secret_hash[SECRET_HASH_LEN];

    struct loop loop;
    struct source signals;
    struct listener control_port, sudo_socket;
    struct workers workers;

    struct session_list sessions;
    struct tunnel_list tunnels;
    struct children children;
    struct job_table jobs;
    struct monitor monitor;
    struct notices notices;
    struct watches watches;
};

/* `guest` is zeroed but for its settings. Returns on SIGTERM from outside the sandbox. */
int guest_run(struct guest *guest, struct error *err);
