#include "policy/work.h"

#include <stdio.h>

#include "base/text.h"

static void conclude(struct work *work, enum work_standing standing, const char *detail, size_t len,
                     int64_t now_ms)
{
    len = utf8_whole_len(detail, MIN(len, sizeof work->detail - 1));
    snprintf(work->detail, sizeof work->detail, "%.*s", (int)len, detail);
    work->standing = standing;
    work->surveyed_ms = now_ms;
}

void work_take_failure(struct work *work, const char *why, int64_t now_ms)
{
    conclude(work, WORK_UNKNOWN, why, strlen(why), now_ms);
}

void work_take_survey(struct work *work, const char *output, int64_t now_ms)
{
    if (strspn(output, "0123456789abcdef") != WORK_DIGEST_LEN || output[WORK_DIGEST_LEN] != '\n') {
        work_take_failure(work, "the survey gave no digest", now_ms);
        return;
    }
    if (strncmp(work->digest, output, WORK_DIGEST_LEN) != 0)
        work->recovered_ms = 0;
    text_copy(work->digest, sizeof work->digest, output);

    const char *objection = output + WORK_DIGEST_LEN + 1;
    conclude(work, *objection ? WORK_UNPUSHED : WORK_PUSHED, objection, strcspn(objection, "\n"),
             now_ms);
}

bool work_is_saved(const struct work *work)
{
    return work->standing == WORK_PUSHED || (work->standing == WORK_UNPUSHED && work->recovered_ms);
}
