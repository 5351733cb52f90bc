#include "runtime/oci.h"

#include <string.h>
#include <sys/resource.h>

#include "base/memory.h"

#define OPEN_FILES_WANTED 1048576

json_t *oci_strings(const char *const *strings)
{
    json_t *list = json_array();
    for (; *strings; strings++)
        json_array_append_new(list, json_string(*strings));
    return list;
}

/* Nothing in a user namespace can exceed the agent's own hard limit. */
static json_t *open_files_limit(void)
{
    struct rlimit own = { 0 };
    getrlimit(RLIMIT_NOFILE, &own);
    json_int_t limit = (json_int_t)MIN(own.rlim_max, OPEN_FILES_WANTED);
    return json_pack("{ss sI sI}", "type", "RLIMIT_NOFILE", "soft", limit, "hard", limit);
}

json_t *oci_config_new(const char *hostname, const char *const *args,
                       const char *const *capabilities)
{
    json_auto_t *granted = oci_strings(capabilities);
    json_t *process =
        json_pack("{s{sisi} ss so s[] s{sOsOsO} s[o]}", "user", "uid", 0, "gid", 0, "cwd", "/",
                  "args", oci_strings(args), "env", "capabilities", "bounding", granted,
                  "effective", granted, "permitted", granted, "rlimits", open_files_limit());

    return json_pack("{ss ss so s{ss} s[] s{} s{s[]}}", "ociVersion", "1.0.2", "hostname", hostname,
                     "process", process, "root", "path", OCI_ROOT, "mounts", "annotations", "linux",
                     "namespaces");
}

void oci_add_mount(json_t *config, const char *destination, const char *type, const char *source,
                   const char *options)
{
    json_t *list = json_array();
    for (const char *option = options; *option; option += strspn(option, ",")) {
        size_t len = strcspn(option, ",");
        json_array_append_new(list, json_stringn(option, len));
        option += len;
    }
    json_array_append_new(json_object_get(config, "mounts"),
                          json_pack("{ss ss ss so}", "destination", destination, "type", type,
                                    "source", source, "options", list));
}

void oci_add_namespace(json_t *config, const char *type, const char *path)
{
    json_array_append_new(json_object_get(json_object_get(config, "linux"), "namespaces"),
                          json_pack("{ss ss*}", "type", type, "path", path));
}

void oci_annotate(json_t *config, const char *key, const char *value)
{
    json_object_set_new(json_object_get(config, "annotations"), key, json_string(value));
}

void oci_set_linux(json_t *config, const char *key, json_t *value)
{
    json_object_set_new(json_object_get(config, "linux"), key, value);
}

int oci_write(const json_t *config, const struct machine *machine, struct error *err)
{
    auto_free char *path = xasprintf("%s/config.json", machine->dir);
    if (json_dump_file(config, path, JSON_COMPACT) < 0)
        return error_system(err, "write the sandbox's configuration");
    return 0;
}
