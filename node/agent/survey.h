/* Finding out whether a sandbox's work is saved elsewhere (policy/work.h). */
#pragma once

#include "agent/sandbox.h"

extern const struct task_kind task_keep, task_survey;

/*
 * For a pause under way, with the route held. If the sandbox is kept or marked as recovered, ends
 * its streams and puts a last survey in the draft, so that cleanup need never wake it.
 */
void survey_before_pause(struct task *task);

/*
 * With the agent's lock held. Surveys a recovered sandbox that has been used since, so that its
 * mark soon follows new work. Returns when to look again.
 */
int64_t survey_tend(struct sandbox *sandbox, int64_t now_ms);
