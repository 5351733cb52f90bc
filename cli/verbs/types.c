#include "verbs/common.h"

static int run_types(struct call *call, struct error *err)
{
    static const struct column columns[] = {
        { "NAME", "name" },
        { "CPUS", "cpuCount" },
        { "MEMORY", "memoryMB", table_mebibytes },
        { "DISK", "diskSizeMB", table_mebibytes },
        { "PROCESSES", "maxProcesses" },
        { 0 },
    };
    return print_list(call, "/types", columns, "no types", err);
}

const struct verb verb_types = {
    .name = "types",
    .summary = "List the sizes that sandboxes come in",
    .run = run_types,
};
