#include "disk/admission.h"

#include <inttypes.h>
#include <sys/statvfs.h>

#include "base/memory.h"

void admission_init(struct admission *admission, const char *dir, uint32_t overcommit)
{
    *admission = (struct admission){
        .dir = dir,
        .overcommit = overcommit,
        .lock = PTHREAD_MUTEX_INITIALIZER,
    };
}

int disk_free_mib(const char *dir, uint64_t *out, struct error *err)
{
    struct statvfs disk;
    if (statvfs(dir, &disk) < 0)
        return error_system(err, "measure free space in %s", dir);
    *out = (uint64_t)disk.f_bavail * disk.f_frsize / MIB;
    return 0;
}

int admission_reserve(struct admission *admission, uint64_t size_mib, struct error *err)
{
    uint64_t free_mib = 0;
    if (disk_free_mib(admission->dir, &free_mib, err) < 0)
        return -1;

    pthread_mutex_lock(&admission->lock);
    uint64_t promised_mib = admission->promised_mib;
    bool fits = free_mib >= ADMISSION_FLOOR_MIB &&
                promised_mib + size_mib <= free_mib * admission->overcommit;
    if (fits)
        admission->promised_mib += size_mib;
    pthread_mutex_unlock(&admission->lock);

    if (!fits)
        return error_set(err, ERR_UNAVAILABLE,
                         "the node's disk has no room for a sandbox that may need %" PRIu64
                         " MiB: %" PRIu64 " MiB are free and %" PRIu64
                         " MiB promised, with --disk-overcommit %" PRIu32,
                         size_mib, free_mib, promised_mib, admission->overcommit);
    return 0;
}

void admission_inherit(struct admission *admission, uint64_t size_mib)
{
    pthread_mutex_lock(&admission->lock);
    admission->promised_mib += size_mib;
    pthread_mutex_unlock(&admission->lock);
}

void admission_return(struct admission *admission, uint64_t size_mib)
{
    pthread_mutex_lock(&admission->lock);
    admission->promised_mib -= size_mib;
    pthread_mutex_unlock(&admission->lock);
}
