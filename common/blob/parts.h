/* The work on a bundle's parts that its upload and its download share. */
#pragma once

#include "blob/index.h"

/* The length of the run of pages at `data` that are all zeros, or of which none is. */
size_t page_run(const char *data, size_t len, bool *is_zeros);

/* Memory that a thread keeps from one part to the next. */
struct workbench {
    struct buffer plain, packed;
};

typedef int part_job(void *context, struct part *part, struct workbench *bench, struct error *err);

/* Runs the job on every part, a few at a time, and stops at the first failure. */
int parts_for_each(struct index *index, part_job *job, void *context, struct error *err);
