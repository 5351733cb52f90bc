/* The services of a one-machine cluster: how each is run, and in what order. */
#pragma once

#include "up/secrets.h"
#include "up/supervisor.h"

struct cluster {
    const struct layout *layout;
    int port;
    const char *runtime; /* NULL leaves the choice to the node */
    const char *cache_dir;
    int metrics_port; /* the scheduler's, and the node has the next; 0: none */
    const char *database_url;
    const char *postgres_bin_dir; /* NULL if the database is not ours */
    struct account user;
    struct secrets secrets;
};

/* Blocks until the API says that it is ready. After a failure, services may still be running. */
int cluster_start(const struct cluster *cluster, struct supervisor *supervisor, struct error *err);
/* With the lock held: stops what an earlier `up` left running, and removes its sockets. */
int cluster_clear(const struct layout *layout, struct error *err);
/* Ends every sandbox and frees what it held. No service may be running. */
int cluster_purge(struct supervisor *supervisor, struct error *err);
