/* Making local copies of what is in the store. */
#include <sys/stat.h>
#include <unistd.h>

#include "artifact/draft.h"
#include "artifact/manifest.h"
#include "base/file.h"
#include "base/log.h"
#include "base/text.h"
#include "depot/internal.h"
#include "disk/admission.h"

static bool is_local(const struct depot *depot, const char *id)
{
    auto_free char *saved = xasprintf("%s/%s", depot->artifacts->saved_dir, id);
    auto_free char *cached = xasprintf("%s/artifacts/%s", depot->artifacts->cache_dir, id);
    return access(saved, F_OK) == 0 || access(cached, F_OK) == 0;
}

bool depot_must_fetch(struct depot *depot, const char *id)
{
    struct error unread;
    if (!depot->store || text_is_empty(id))
        return false;
    auto_artifact struct artifact *artifact = artifact_load(depot->artifacts, id, &unread);
    return artifact ? !is_local(depot, artifact->template_id) : unread.code == ERR_NOT_FOUND;
}

static int download(struct depot *depot, const char *region, const struct draft *draft,
                    int cancel_fd, struct error *err)
{
    auto_arena struct arena arena = { 0 };
    struct abort abort = { cancel_fd };
    struct bundle bundle;
    const char *mark = arena_printf(&arena, "%s/" FETCHED_MARK, draft->dir);
    if (depot_bundle(depot, region, draft->id, &abort, &arena, &bundle, err) < 0 ||
        bundle_download(&bundle, draft->dir, ADMISSION_FLOOR_MIB * MIB, err) < 0 ||
        file_replace(AT_FDCWD, mark, "", 0, 0600, err) < 0)
        return -1;

    auto_artifact struct artifact *artifact = manifest_read(draft->dir, err);
    if (artifact && !text_equal(artifact->id, draft->id))
        return error_set(err, ERR_BAD_REPLY, "the object store sent another artifact");
    return artifact ? 0 : -1;
}

static int fetch_one(struct depot *depot, const char *region, const char *id, int cancel_fd,
                     char damaged_id[ARTIFACT_ID_SIZE], struct error *err)
{
    auto_claim struct claim claim = { 0 };
    if (artifact_check_id(id, err) < 0 || claim_take(&claim, depot, id, cancel_fd, err) < 0)
        return -1;
    if (is_local(depot, id)) {
        auto_free char *mark = xasprintf("%s/%s/" FETCHED_MARK, depot->artifacts->saved_dir, id);
        utimensat(AT_FDCWD, mark, NULL, 0);
        return 0;
    }

    auto_draft struct draft draft = { 0 };
    auto_artifact struct artifact *copy = NULL;
    if (draft_begin(depot->artifacts, id, &draft, err) < 0 ||
        download(depot, region, &draft, cancel_fd, err) < 0 ||
        !(copy = draft_publish(&draft, err))) {
        if (err->code == ERR_BAD_REPLY || err->code == ERR_NOT_FOUND)
            text_copy(damaged_id, ARTIFACT_ID_SIZE, id);
        return error_wrap(err, "fetch %s", id);
    }
    log_info("fetched %s", id);
    return 0;
}

int depot_fetch(struct depot *depot, const char *region, const char *id, int cancel_fd,
                char damaged_id[ARTIFACT_ID_SIZE], struct error *err)
{
    if (!depot->store || text_is_empty(id))
        return 0;
    if (fetch_one(depot, region, id, cancel_fd, damaged_id, err) < 0)
        return -1;
    auto_artifact struct artifact *artifact = artifact_load(depot->artifacts, id, err);
    if (!artifact)
        return -1;
    return artifact->is_saved
               ? fetch_one(depot, region, artifact->template_id, cancel_fd, damaged_id, err)
               : 0;
}
