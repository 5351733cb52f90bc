/*
 * How clients find a `paddock up` on this machine, wherever its --dir is. Each cluster has a folder
 * in LOCAL_CLUSTERS that holds a copy of its env file, locked for as long as `up` lives.
 */
#pragma once

#include "base/arena.h"
#include "base/error.h"

#define LOCAL_CLUSTERS "/run/paddock"
#define LOCAL_ENV "env"
#define LOCAL_DIR_LINK "dir"     /* leads to the cluster's --dir */
#define LOCAL_NETWORK_LINK "net" /* reads as OWN_NETWORK does for `up` */
#define OWN_NETWORK "/proc/self/ns/net"
#define DEFAULT_CLUSTER_DIR "/var/lib/paddock"

struct local_cluster {
    const char *url, *api_key, *dir;
};

/* The one that serves `url`; without a `url`, the only one or else the one in the default folder.
 */
int local_cluster_find(struct arena *arena, const char *url, struct local_cluster *out,
                       struct error *err);
