#include "gpu/cdi.h"

#include <fcntl.h>
#include <yaml.h>

#include "base/file.h"
#include "base/folder.h"
#include "base/text.h"

#define KIND "nvidia.com/gpu"
#define MAX_SPEC_BYTES (4 * MIB)
#define MAX_DEPTH 8 /* a spec has 7 levels, and an alias could make a cycle */

/* NOLINTNEXTLINE(misc-no-recursion): MAX_DEPTH bounds it */
static json_t *convert(yaml_document_t *document, int index, int depth)
{
    const yaml_node_t *node = yaml_document_get_node(document, index);
    if (!node || depth > MAX_DEPTH)
        return json_null();
    if (node->type == YAML_SCALAR_NODE)
        return json_string((const char *)node->data.scalar.value);

    json_t *out = node->type == YAML_SEQUENCE_NODE ? json_array() : json_object();
    if (json_is_array(out)) {
        for (const int *item = node->data.sequence.items.start;
             item < node->data.sequence.items.top; item++)
            json_array_append_new(out, convert(document, *item, depth + 1));
        return out;
    }
    for (const yaml_node_pair_t *pair = node->data.mapping.pairs.start;
         pair < node->data.mapping.pairs.top; pair++) {
        json_auto_t *key = convert(document, pair->key, MAX_DEPTH);
        json_object_set_new(out, json_string_value(key), convert(document, pair->value, depth + 1));
    }
    return out;
}

static json_t *read_spec(const char *path, struct error *err)
{
    auto_buffer struct buffer text = { 0 };
    if (file_read(AT_FDCWD, path, MAX_SPEC_BYTES, &text, err) < 0)
        return NULL;

    yaml_parser_t parser;
    yaml_document_t document;
    json_t *spec = NULL;
    yaml_parser_initialize(&parser);
    yaml_parser_set_input_string(&parser, (const yaml_char_t *)buffer_text(&text), text.len);
    if (yaml_parser_load(&parser, &document)) {
        spec = convert(&document, 1, 0);
        yaml_document_delete(&document);
    } else {
        error_format(err, ERR_INVALID, "%s, line %zu: %s", path, parser.problem_mark.line + 1,
                     parser.problem ?: "unreadable");
    }
    yaml_parser_delete(&parser);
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
