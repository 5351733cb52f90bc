#include "gpu/cdi.h"

#include <fcntl.h>
#include <yaml.h>

#include "base/file.h"
#include "base/folder.h"
#include "base/text.h"

#define KIND "nvidia.com/gpu"
#define MAX_SPEC_BYTES (4 * MIB)
#define VALUE_COST 16
#define MAX_DEPTH 8 /* a spec has 7 levels, and an alias could make a cycle */

struct conversion {
    yaml_document_t document;
    size_t cost; /* about the bytes of the values so far, with each alias written out */
};

/* NOLINTNEXTLINE(misc-no-recursion): MAX_DEPTH bounds it */
static json_t *convert(struct conversion *job, int index, int depth)
{
    const yaml_node_t *node = yaml_document_get_node(&job->document, index);
    job->cost += VALUE_COST;
    if (!node || depth > MAX_DEPTH || job->cost > MAX_SPEC_BYTES)
        return json_null();
    if (node->type == YAML_SCALAR_NODE) {
        job->cost += node->data.scalar.length;
        return json_string((const char *)node->data.scalar.value) ?: json_null();
    }

    json_t *out = node->type == YAML_SEQUENCE_NODE ? json_array() : json_object();
    if (json_is_array(out)) {
        for (const int *item = node->data.sequence.items.start;
             item < node->data.sequence.items.top; item++)
            json_array_append_new(out, convert(job, *item, depth + 1));
        return out;
    }
    for (const yaml_node_pair_t *pair = node->data.mapping.pairs.start;
         pair < node->data.mapping.pairs.top; pair++) {
        json_auto_t *key = convert(job, pair->key, MAX_DEPTH);
        json_object_set_new(out, json_string_value(key), convert(job, pair->value, depth + 1));
    }
    return out;
}

json_t *cdi_parse(struct bytes text, struct error *err)
{
    yaml_parser_t parser;
    struct conversion job = { 0 };
    json_auto_t *spec = NULL;
    yaml_parser_initialize(&parser);
    yaml_parser_set_input_string(&parser, text.data, text.len);
    if (yaml_parser_load(&parser, &job.document)) {
        spec = convert(&job, 1, 0);
        yaml_document_delete(&job.document);
    } else {
        error_format(err, ERR_INVALID, "line %zu: %s", parser.problem_mark.line + 1,
                     parser.problem ?: "unreadable");
    }
    yaml_parser_delete(&parser);
    if (job.cost <= MAX_SPEC_BYTES)
        return json_incref(spec);
    error_format(err, ERR_INVALID, "it is too large, with its aliases written out");
    return NULL;
}

static json_t *read_spec(const char *path, struct error *err)
{
    auto_buffer struct buffer text = { 0 };
    if (file_read(AT_FDCWD, path, MAX_SPEC_BYTES, &text, err) < 0)
        return NULL;
    json_t *spec = cdi_parse((struct bytes){ buffer_text(&text), text.len }, err);
    if (!spec)
        error_format_wrap(err, "%s", path);
    return spec;
}

static int load_folder(const char *folder, json_t *specs, struct error *err)
{
    auto_arena struct arena arena = { 0 };
    char **names = folder_names(&arena, folder, err);
    for (char **name = names; name && *name; name++) {
        if (!text_ends_with(*name, ".yaml") && !text_ends_with(*name, ".json"))
            continue;
        json_auto_t *spec = read_spec(arena_printf(&arena, "%s/%s", folder, *name), err);
        if (!spec)
            return -1;
        if (text_equal(json_string_value(json_object_get(spec, "kind")), KIND))
            json_array_append(specs, spec);
    }
    return names ? 0 : -1;
}

json_t *cdi_load(const char *folders, struct error *err)
{
    json_auto_t *specs = json_array();
    auto_free char *copy = xstrdup(folders);
    for (char *rest = copy; rest;) {
        if (load_folder(text_trim(strsep(&rest, ",")), specs, err) < 0)
            return NULL;
    }
    return json_incref(specs);
}

json_t *cdi_edits(const json_t *specs, const char *device_name)
{
    for (size_t i = json_array_size(specs); i > 0; i--) {
        const json_t *spec = json_array_get(specs, i - 1),
                     *devices = json_object_get(spec, "devices");
        for (size_t j = 0; j < json_array_size(devices); j++) {
            const json_t *device = json_array_get(devices, j);
            if (text_equal(json_string_value(json_object_get(device, "name")), device_name))
                return json_pack("[O*O*]", json_object_get(spec, "containerEdits"),
                                 json_object_get(device, "containerEdits"));
        }
    }
    return NULL;
}
