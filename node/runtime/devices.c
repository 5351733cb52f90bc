#include "runtime/devices.h"

#include "base/text.h"
#include "runtime/oci.h"
#include "wire/guest.h"

static const char *text_at(const json_t *object, const char *key)
{
    return json_string_value(json_object_get(object, key));
}

/* The engine may see other folders than we do, so it is given no links to follow. */
static int add_bind(json_t *config, const char *path, const char *host_path, const char *options,
                    struct error *err)
{
    if (!path || !host_path)
        return error_set(err, ERR_INTERNAL, "the node's CDI file has an entry without a path");
    auto_free char *source = realpath(host_path, NULL);
    if (!source)
        return error_set(err, ERR_UNAVAILABLE, "the node's GPU needs %s: %m", host_path);
    oci_add_mount(config, path, "bind", source, options);
    return 0;
}

/* A user namespace cannot make device files, so the host's are bound. */
static int add_device(json_t *config, const json_t *node, struct error *err)
{
    const char *path = text_at(node, "path");
    return add_bind(config, path, text_at(node, "hostPath") ?: path, "bind,nosuid,noexec", err);
}

static int add_mount(json_t *config, const json_t *mount, struct error *err)
{
    auto_buffer struct buffer options = { 0 };
    const json_t *given = json_object_get(mount, "options");
    buffer_puts(&options, "bind");
    for (size_t i = 0; i < json_array_size(given); i++)
        buffer_printf(&options, ",%s", json_string_value(json_array_get(given, i)) ?: "");
    return add_bind(config, text_at(mount, "containerPath"), text_at(mount, "hostPath"),
                    options.data, err);
}

static int add_variable(json_t *config, const json_t *assignment, UNUSED struct error *err)
{
    json_array_append_new(
        json_object_get(json_object_get(config, "process"), "env"),
        json_sprintf(GUEST_JOB_VARIABLE "%s", json_string_value(assignment) ?: ""));
    return 0;
}

/* Other stages would run as the host's root, on files that the sandbox wrote. */
static int add_hook(json_t *config, const json_t *hook, struct error *err)
{
    const char *stage = text_at(hook, "hookName");
    if (!text_equal(stage, "createContainer") && !text_equal(stage, "startContainer"))
        return error_set(err, ERR_UNSUPPORTED,
                         "the node's CDI file has a %s hook, which is not run",
                         stage ?: "nameless");
    if (!json_object_get(config, "hooks"))
        json_object_set_new(config, "hooks",
                            json_pack("{s[] s[]}", "createContainer", "startContainer"));
    json_array_append_new(json_object_get(json_object_get(config, "hooks"), stage),
                          json_pack("{sO* sO* sO*}", "path", json_object_get(hook, "path"), "args",
                                    json_object_get(hook, "args"), "env",
                                    json_object_get(hook, "env")));
    return 0;
}

static const struct {
    const char *key;
    int (*apply)(json_t *config, const json_t *item, struct error *err);
} kinds[] = {
    { "deviceNodes", add_device },
    { "mounts", add_mount },
    { "env", add_variable },
    { "hooks", add_hook },
};

/* Adds it to `seen`, and returns whether it was not there. */
static bool is_first(json_t *seen, json_t *item)
{
    for (size_t i = 0; i < json_array_size(seen); i++) {
        if (json_equal(json_array_get(seen, i), item))
            return false;
    }
    return json_array_append(seen, item) == 0;
}

int devices_apply(json_t *config, const json_t *edits, struct error *err)
{
    json_auto_t *seen = json_array();
    for (size_t kind = 0; kind < ARRAY_LEN(kinds); kind++) {
        for (size_t i = 0; i < json_array_size(edits); i++) {
            const json_t *items = json_object_get(json_array_get(edits, i), kinds[kind].key);
            for (size_t j = 0; j < json_array_size(items); j++) {
                json_t *item = json_array_get(items, j);
                if (is_first(seen, item) && kinds[kind].apply(config, item, err) < 0)
                    return -1;
            }
        }
    }
    return 0;
}
