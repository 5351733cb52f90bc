#include "instance/record.h"

#include <stdio.h>

#include "artifact/manifest.h"
#include "base/file.h"
#include "base/text.h"

#define RECORD_FORMAT 1
#define RECORD_NAME "record.json"

#define TEXT_FIELD(member)                                                                         \
    {                                                                                              \
#member, offsetof(struct instance_record, member),                                         \
            sizeof((struct instance_record *)NULL)->member                                         \
    }

static const struct text_field {
    const char *key;
    size_t offset, size;
} text_fields[] = {
    TEXT_FIELD(runtime), TEXT_FIELD(runtime_version), TEXT_FIELD(template_id),
    TEXT_FIELD(boot_id), TEXT_FIELD(secret),
};

static json_t *to_json(const struct instance_record *record)
{
    json_t *cgroups = json_array();
    for (size_t role = 0; role < CGROUP_ROLE_COUNT; role++)
        json_array_append_new(cgroups, json_string(record->cgroup.dirs[role]));

    json_t *json = json_pack("{si so sb so si sb sb}", "format", RECORD_FORMAT, "resources",
                             resources_to_json(&record->resources), "cgroup_v2",
                             record->cgroup.is_v2, "cgroups", cgroups, "pid", record->pid,
                             "restored", record->restored, "frozen", record->frozen);
    json_object_set_new(json, "gpu_ids", json_string(record->gpu_ids));
    json_object_set_new(json, "lineage", json_string(record->lineage));
    for (size_t i = 0; i < ARRAY_LEN(text_fields); i++)
        json_object_set_new(json, text_fields[i].key,
                            json_string((const char *)record + text_fields[i].offset));
    return json;
}

static bool copy_string(char *out, size_t size, const json_t *string)
{
    return json_is_string(string) && text_copy(out, size, json_string_value(string));
}

static bool from_json(json_t *json, struct instance_record *record)
{
    for (size_t i = 0; i < ARRAY_LEN(text_fields); i++) {
        if (!copy_string((char *)record + text_fields[i].offset, text_fields[i].size,
                         json_object_get(json, text_fields[i].key)))
            return false;
    }
    for (size_t role = 0; role < CGROUP_ROLE_COUNT; role++) {
        if (!copy_string(record->cgroup.dirs[role], CGROUP_PATH_SIZE,
                         json_array_get(json_object_get(json, "cgroups"), role)))
            return false;
    }
    copy_string(record->gpu_ids, sizeof record->gpu_ids, json_object_get(json, "gpu_ids"));
    copy_string(record->lineage, sizeof record->lineage, json_object_get(json, "lineage"));
    record->cgroup.is_v2 = json_is_true(json_object_get(json, "cgroup_v2"));
    record->pid = (pid_t)json_integer_value(json_object_get(json, "pid"));
    record->restored = json_is_true(json_object_get(json, "restored"));
    record->frozen = json_is_true(json_object_get(json, "frozen"));
    return resources_from_json(json_object_get(json, "resources"), &record->resources);
}

int instance_record_write(const char *dir, const struct instance_record *record, bool durable,
                          struct error *err)
{
    json_auto_t *json = to_json(record);
    auto_free char *text = json_dumps(json, JSON_COMPACT);
    if (!text)
        return error_set(err, ERR_INTERNAL, "cannot encode an instance's record");

    auto_free char *path = xasprintf("%s/" RECORD_NAME, dir);
    if (durable)
        return file_replace(AT_FDCWD, path, text, strlen(text), 0600, err);
    return file_publish(path, text, 0600, err);
}

int instance_record_read(const char *dir, struct instance_record *out, struct error *err)
{
    auto_free char *path = xasprintf("%s/" RECORD_NAME, dir);
    auto_buffer struct buffer text = { 0 };
    if (file_read(AT_FDCWD, path, MIB, &text, err) < 0)
        return -1;

    json_auto_t *json = json_loadb(buffer_text(&text), text.len, 0, NULL);
    json_int_t format = json_integer_value(json_object_get(json, "format"));
    if (format > RECORD_FORMAT)
        return error_set(err, ERR_CONFLICT, "%s has format %d, and this version reads up to %d",
                         path, (int)format, RECORD_FORMAT);

    struct instance_record record = { 0 };
    if (!from_json(json, &record))
        return error_set(err, ERR_NOT_FOUND, "%s is damaged", path);
    *out = record;
    return 0;
}
