/* Clones a repo into a sandbox's WORKSPACE, once. */
#pragma once

#include "mcp/job_report.h"

struct clone_args {
    const char *url, *branch; /* the branch may be NULL */
};

/* Where git itself would put it. NULL if the URL names nothing. */
const char *clone_folder(struct arena *arena, const char *url);
/* Ends what the call did so far, and audits this anew. The job may still run on return. */
int clone_run(struct call *call, struct sandbox *sandbox, struct clone_args args,
              const char *folder, struct job_report *report, struct error *err);
