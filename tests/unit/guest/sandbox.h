/*
 * The real guest, as pid 1 of namespaces of the test's own. Its root is an overlay with the host's
 * programs, read-only, and the accounts `user` (who may sudo) and `other`. /small holds 1 MiB.
 */
#pragma once

#define FIRST_SECRET "first secret"
/* Not loopback's first address, so that it can stand for the sandbox's own. */
#define GUEST_ADDRESS "127.0.0.2"

enum {
    HOLD_MS = 2000
};

/* Criterion's init and fini. Stopping checks that the guest has survived and exits cleanly. */
void sandbox_start(void);
void sandbox_stop(void);

/* A socket connected to the control port. */
int sandbox_connect(void);
