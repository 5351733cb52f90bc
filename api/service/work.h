/* Whether a sandbox's work is pushed or recovered. Its node finds that out, and keeps the mark. */
#pragma once

#include "policy/work.h"
#include "service/sandbox.h"

struct work_args {
    const char *sandbox_id;
    const char *recovered_digest; /* only for work_recovered_action */
};

extern const struct action work_survey_action, work_recovered_action;

/*
 * Wakes nothing. ERR_CONFLICT if the survey cannot be completed, or if a digest is given and the
 * work no longer has it.
 */
int work_survey(struct call *call, const struct work_args *args, struct work *out,
                struct error *err);
