/*
 * A bounded number of connections, shared fairly. When there are too many, whoever holds the most
 * loses its oldest, so nobody can starve another, and one client alone may still use nearly all.
 *
 * A connection either waits, and counts for its peer's address, or is served, and counts for a
 * party that it has proved to be. To lose its seat is to be shut down, which its owner sees as a
 * hang-up. Thread-safe; the calls for one seat must not overlap.
 */
#pragma once

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define PARTY_NAME_SIZE 72

struct seat {
    /* For crowd_expire, while it waits. Its owner may change it at any time. */
    _Atomic int64_t deadline;

    int fd;
    char address[PARTY_NAME_SIZE];
    struct party *party; /* NULL once the seat is lost */
    struct seat *prev, *next;
};

struct room {
    struct party *parties;
    size_t count;
};

/* Set `limit`, and zero the rest. */
struct crowd {
    size_t limit;
    pthread_mutex_t lock;
    struct room waiting, served;
};

/* The new connection waits, without a deadline. It must leave before `fd` is closed. */
void crowd_enter(struct crowd *crowd, struct seat *seat, int fd);
/* Accepts a seat that is zeroed, lost or left already. */
void crowd_leave(struct crowd *crowd, struct seat *seat);

/* False if there is no room but what the party would take from one that has no more than it. */
bool crowd_serve(struct crowd *crowd, struct seat *seat, const char *party);
/* Takes a served connection back to those that wait. */
void crowd_dismiss(struct crowd *crowd, struct seat *seat);
/* An eighth of the seats is never served, so that a newcomer gets to say who it is. */
size_t crowd_most_served(const struct crowd *crowd);

/* Shuts down those that have waited past their deadline. */
void crowd_expire(struct crowd *crowd, int64_t now);
