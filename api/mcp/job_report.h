/* A command's state and output, as a tool's result. */
#pragma once

#include "core/json.h"
#include "service/command.h"

/*
 * Reads until the job ends or the deadline comes, then detaches. With `as_page` it shows one page
 * from where the attachment starts, and stops once that is full; otherwise both ends of long
 * output.
 */
json_t *job_report(struct attachment *attachment, const char *sandbox_id, bool as_page,
                   int64_t deadline, struct error *err);

/* Reads the `cursor` of an earlier report. */
int job_cursor_parse(const char *cursor, uint64_t offsets[2], struct error *err);
