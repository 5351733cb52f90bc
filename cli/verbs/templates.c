/* The verbs for templates that have been built. */
#include "verbs/common.h"

static int run_list(struct call *call, struct error *err)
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

/* Sends the operands after the first as the tags of the template that the first names. */
static int send_tags(struct call *call, const char *method, const char *member, struct error *err)
{
    json_t *tags = json_array();
    auto_json json_t *body = json_pack("{so}", "tags", tags);
    for (size_t i = 1; i < call->operand_count; i++)
        json_array_append_new(tags, json_repaired(call->operands[i]));
    if (json_put_text(body, member, call->operands[0], "the template", err) < 0 ||
        rest_call(call->client, method, "/templates/tags", body, NULL, err) < 0)
        return -1;
    if (call->json)
        json_print(body);
    return 0;
}

static int run_tag(struct call *call, struct error *err)
{
    return send_tags(call, "POST", "target", err);
}

static int run_untag(struct call *call, struct error *err)
{
    return send_tags(call, "DELETE", "name", err);
}

static int run_builds(struct call *call, struct error *err)
{
    static const struct column columns[] = {
        { "ID", "buildID" },
        { "STATUS", "status" },
        { "TAGS", "tags" },
        { "BEGUN", "createdAt", table_relative_time },
        { 0 },
    };
    const char *path = rest_path(call->client, "/templates/", call->operands[0], "/builds");
    return print_list(call, path, columns, "no builds", err);
}

static int run_delete(struct call *call, UNUSED struct error *err)
{
    delete_each(call, "/templates/", "templateID");
    return 0;
}

const struct verb verb_templates = {
    .name = "templates",
    .summary = "List the templates that sandboxes start from",
    .run = run_list,
};

const struct verb verb_template_tag = {
    .name = "template tag",
    .operands = "NAME[:TAG] TAG...",
    .min_operands = 2,
    .max_operands = ANY_NUMBER,
    .summary = "Move tags to a template's build",
    .run = run_tag,
};

const struct verb verb_template_untag = {
    .name = "template untag",
    .operands = "NAME TAG...",
    .min_operands = 2,
    .max_operands = ANY_NUMBER,
    .summary = "Remove tags of a template",
    .run = run_untag,
};

const struct verb verb_template_builds = {
    .name = "template builds",
    .operands = "NAME",
    .min_operands = 1,
    .max_operands = 1,
    .summary = "List a template's builds, newest first",
    .run = run_builds,
};

const struct verb verb_template_delete = {
    .name = "template delete",
    .operands = "NAME...",
    .min_operands = 1,
    .max_operands = ANY_NUMBER,
    .summary = "Delete templates with all their tags. Sandboxes made from them go on",
    .run = run_delete,
};
