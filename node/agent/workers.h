/* A fixed number of threads that run jobs in the order given. Thread-safe. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* Embed it in what the job needs. It is not touched again once `run` has been called. */
struct job {
    void (*run)(struct job *job);
    struct job *prev, *next; /* `prev` is NULL unless it waits */
};

struct workers;

/* `name` must outlive them. */
struct workers *workers_new(const char *name, size_t count);
/* Waits for the jobs under way. No other is run from then on. Accepts NULL. */
void workers_stop(struct workers *workers);
/* Stop them first. Accepts NULL. */
void workers_free(struct workers *workers);

void workers_submit(struct workers *workers, struct job *job);
/* Takes back a job that was submitted here. Returns false if a thread already has it. */
bool workers_withdraw(struct workers *workers, struct job *job);
/* Whether a job submitted now would have to wait for another. */
bool workers_are_busy(struct workers *workers);
/* How many jobs wait for a thread. */
size_t workers_backlog(struct workers *workers);
const char *workers_name(const struct workers *workers);
