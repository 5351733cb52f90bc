/* Letting go of local copies. */
#include <libgen.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"
#include "depot/internal.h"
#include "disk/mount.h"

/* Unix time, or -1 if it is not a fetched copy. */
static int64_t last_wanted_ms(const struct depot *depot, const char *id)
{
    auto_free char *mark = xasprintf("%s/%s/" FETCHED_MARK, depot->artifacts->saved_dir, id);
    struct stat file;
    return stat(mark, &file) < 0 ? -1 : file.st_mtim.tv_sec * 1000 + file.st_mtim.tv_nsec / 1000000;
}

/* The mount first: while it stands, the disk gets no room back. */
static int remove_copy(struct depot *depot, const char *id, struct error *err)
{
    auto_free char *saved_dir = xstrdup(depot->artifacts->saved_dir);
    if (mount_forget_root(dirname(saved_dir), id, err) < 0)
        return -1;
    return artifact_discard(depot->artifacts, id, err);
}

static bool carries_another(const struct artifact_list *local, const char *id)
{
    for (size_t i = 0; i < local->count; i++)
        if (local->items[i]->is_saved && text_equal(local->items[i]->template_id, id))
            return true;
    return false;
}

static bool is_idle(const struct depot *depot, const char *id, int64_t idle_ms)
{
    int64_t wanted_ms = last_wanted_ms(depot, id);
    return wanted_ms >= 0 && wanted_ms + idle_ms <= clock_unix_ms();
}

static int drop_if_idle(struct depot *depot, const char *id, int64_t idle_ms, struct error *err)
{
    auto_claim struct claim claim = { 0 };
    if (claim_take(&claim, depot, id, -1, err) < 0)
        return -1;
    if (!is_idle(depot, id, idle_ms))
        return 0;
    log_info("dropping the idle copy of %s", id);
    return remove_copy(depot, id, err);
}

int depot_trim(struct depot *depot, int64_t idle_ms,
               bool (*is_in_use)(const char *id, void *context), void *context, struct error *err)
{
    struct artifact_list local = { 0 };
    int result = artifact_list_saved(depot->artifacts, &local, err);
    for (size_t i = 0; i < local.count; i++) {
        const char *id = local.items[i]->id;
        if (is_idle(depot, id, idle_ms) && !carries_another(&local, id) &&
            !is_in_use(id, context) && drop_if_idle(depot, id, idle_ms, err) < 0)
            result = -1;
    }
    artifact_list_clear(&local);
    return result;
}
