/* Which instance has which slot. Thread-safe, and never waits for the kernel. */
#pragma once

#include <pthread.h>

#include "base/error.h"
#include "net/plan.h"

#define NO_SLOT 0U

/* Zeroed, every slot is free. */
struct owners {
    pthread_mutex_t lock;
    char *ids[SLOT_LAST + 1];
    unsigned last_taken;
};

void owners_release(struct owners *owners);

/* In rotation, so that a slot rests as long as possible between tenants. NO_SLOT on failure. */
unsigned owners_take(struct owners *owners, const char *id, struct error *err);
/* For a slot that an earlier agent gave out. */
void owners_inherit(struct owners *owners, unsigned slot, const char *id);
void owners_vacate(struct owners *owners, unsigned slot);

/* NO_SLOT, and ERR_NOT_FOUND, if it has none. */
unsigned owners_find(struct owners *owners, const char *id, struct error *err);
/* For the caller to free. NULL if the slot is free. */
char *owners_copy_id(struct owners *owners, unsigned slot);
