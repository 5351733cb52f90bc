/* Promises of disk space. Sparse disks take room only as they fill, so the promises may add up to a
 * multiple of what is free. Safe from any thread. */
#pragma once

#include <pthread.h>
#include <stdint.h>

#include "base/error.h"

/* Nothing is admitted with less than this really free, whatever the overcommit. */
#define ADMISSION_FLOOR_MIB 256

struct admission {
    const char *dir; /* on the file system in question; borrowed */
    uint32_t overcommit;
    pthread_mutex_t lock;
    uint64_t promised_mib;
};

void admission_init(struct admission *admission, const char *dir, uint32_t overcommit);

/* ERR_UNAVAILABLE if there is no room. */
int admission_reserve(struct admission *admission, uint64_t size_mib, struct error *err);
/* For a promise that an earlier agent made, which must be kept. */
void admission_inherit(struct admission *admission, uint64_t size_mib);
void admission_return(struct admission *admission, uint64_t size_mib);

int disk_free_mib(const char *dir, uint64_t *out, struct error *err);
