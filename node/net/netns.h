/* Network namespaces, kept alive by a bind mount on a file. Only the calling thread ever moves. */
#pragma once

#include <stdbool.h>

#include "base/error.h"

/* Returns a descriptor of a new namespace mounted at `path`, or -1. */
int netns_create(const char *path, struct error *err);

/* Returns a descriptor, or -1 with ERR_NOT_FOUND if no namespace is mounted at `path`. */
int netns_open(const char *path, struct error *err);

/* Succeeds when already gone. The namespace itself ends with its last user. */
int netns_remove(const char *path, struct error *err);

/* Moves the thread into `ns` and returns the way back, or -1. Keep that in an `auto_netns int`. */
int netns_enter(int ns, struct error *err);
void netns_leave(const int *way_back);
#define auto_netns __attribute__((cleanup(netns_leave), unused))

/* Writes /proc/sys/net/`key` of the thread's namespace. ERR_NOT_FOUND if there is no such key. */
int netns_sysctl_set(const char *key, const char *value, struct error *err);

/* Returns whether the key exists and is not 0. */
bool netns_sysctl_is_on(const char *key);

/* `link` may be "default", for links yet to come. Succeeds on a kernel without IPv6. */
int netns_disable_ipv6(const char *link, struct error *err);
