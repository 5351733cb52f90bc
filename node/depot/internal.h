/* The depot's insides, for the rest of depot/. */
#pragma once

#include <pthread.h>

#include "artifact/store.h"
#include "blob/bundle.h"
#include "depot/depot.h"

/* An empty file in the folder of a fetched copy, touched whenever that is asked for. */
#define FETCHED_MARK ".fetched"

struct depot {
    struct blob_store *store; /* NULL if there is none */
    struct artifact_store *artifacts;

    pthread_mutex_t lock; /* guards the rest */
    pthread_cond_t released;
    char folder[128];
    struct claim *claims;
};

/* What makes a transfer give up. */
struct abort {
    int cancel_fd;
    const char *source_dir; /* its going; may be NULL */
};

/* An empty `region` is the node's. The bundle lives as long as `arena` and `abort`. */
int depot_bundle(struct depot *depot, const char *region, const char *id, struct abort *abort,
                 struct arena *arena, struct bundle *out, struct error *err);

/* The sole right to make or remove the local copy of one artifact. */
struct claim {
    struct depot *depot; /* NULL until it is held */
    const char *id;
    struct claim *next;
};

#define auto_claim __attribute__((cleanup(claim_release)))

int claim_take(struct claim *claim, struct depot *depot, const char *id, int cancel_fd,
               struct error *err);
void claim_release(struct claim *claim);
