/*
 * Links to guests between two requests. An open link keeps its sandbox from being idle, so a thread
 * closes each after about a second. Thread-safe; nothing blocks.
 */
#pragma once

#include <stdbool.h>

#define LINK_NAME_SIZE 64

struct guest_link {
    int fd;
    char sandbox_id[LINK_NAME_SIZE];
    char instance_id[LINK_NAME_SIZE];
    char opened_by[LINK_NAME_SIZE]; /* the request id that the node knows it by */
};

struct link_pool;

struct link_pool *link_pool_new(void);
/* Accepts NULL. */
void link_pool_free(struct link_pool *pool);

/* Takes the descriptor over, leaving -1 behind. No request may be under way on it. */
void link_pool_put(struct link_pool *pool, struct guest_link *link);
/* False if the sandbox has none. The link may have broken meanwhile. */
bool link_pool_take(struct link_pool *pool, const char *sandbox_id, struct guest_link *out);
