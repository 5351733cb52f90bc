/* Template builds: records what nodes report of them, and hands them the files they ask for. */
#pragma once

#include "fleet.h"

int builds_apply_report(struct scheduler *scheduler, struct peer *peer, int64_t time_ms,
                        const Control__BuildReport *report, struct error *err);
