#include "verbs/common.h"

static int run_templates(struct call *call, struct error *err)
{
    static const struct column columns[] = {
        { "NAME", "names" },
        { "ID", "templateID" }, /* all that an unnamed snapshot has */
        { "CPUS", "cpuCount" },
        { "MEMORY", "memoryMB", table_mebibytes },
        { "DISK", "diskSizeMB", table_mebibytes },
        { "RUNTIME", "runtime" },
        { "DESCRIPTION", "description" },
        { 0 },
    };
    return print_list(call, "/templates", columns, "no templates", err);
}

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

const struct verb verb_templates = {
    .name = "templates",
    .summary = "List the templates that sandboxes start from",
    .run = run_templates,
};

const struct verb verb_types = {
    .name = "types",
    .summary = "List the sizes that sandboxes come in",
    .run = run_types,
};
