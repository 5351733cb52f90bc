/* Ties an open socket to the permission that it rests on, so that revoking one shuts the other. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>

#define SUBJECT_SIZE 96

struct tether {
    char subject[SUBJECT_SIZE]; /* as in store/revocations.h */
    int fd;
    atomic_bool is_cut;
    struct tethers *owner; /* NULL while loose */
    struct tether *prev, *next;
};

/* Thread-safe. Zeroed, it is ready. */
struct tethers {
    pthread_mutex_t lock;
    struct tether *tied;
    bool all_cut;
    /* For a revocation that arrives between checking a permission and tying to it. */
    char recent[256][SUBJECT_SIZE];
    size_t recent_count;
};

/* Untie it before `fd` is closed. */
void tether_tie(struct tether *tether, struct tethers *owner, const char *subject, int fd);
/* Accepts one that is zeroed or untied already. */
void tether_untie(struct tether *tether);

/* Shuts down every socket that is tied to the subject. */
void tethers_cut(struct tethers *tethers, const char *subject);
/* For stopping: also cuts whatever is tied later. */
void tethers_cut_all(struct tethers *tethers);
