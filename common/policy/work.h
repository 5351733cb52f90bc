/* Whether a sandbox holds work that exists nowhere else. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define WORK_DIGEST_LEN 64
#define WORK_PAUSED_UNSURVEYED "it was paused without a survey, so resume or recover it"

/* survey.sh, to be run in a sandbox as root: `sh -c SCRIPT survey ARGUMENT`. */
extern const char work_survey_script[];

/* As in control.Work. */
enum work_standing {
    WORK_UNKNOWN,
    WORK_UNPUSHED,
    WORK_PUSHED,
};

/* What the latest survey found. Zeroed, there was none. */
struct work {
    enum work_standing standing;
    char detail[256];                 /* why it is unknown or unpushed */
    char digest[WORK_DIGEST_LEN + 1]; /* from the latest survey that was completed */
    int64_t surveyed_ms;
    int64_t recovered_ms; /* when a bundle of this very digest was verified, or 0 */
    bool is_final;        /* taken as the sandbox paused, which it still is */
};

/* Takes in the output of `survey`, and drops the recovered mark if the work has changed. */
void work_take_survey(struct work *work, const char *output, int64_t now_ms);
void work_take_failure(struct work *work, const char *why, int64_t now_ms);
/* Pushed or recovered, as of the latest survey. */
bool work_is_saved(const struct work *work);
