#include "artifact/manifest.h"

#include <dirent.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/text.h"

#define MANIFEST_NAME "manifest.json"
#define MANIFEST_MAX_BYTES MIB

json_t *resources_to_json(const struct resources *resources)
{
    return json_pack("{sI sI sI sI}", "cpu_count", (json_int_t)resources->cpu_count,
                     "max_processes", (json_int_t)resources->max_processes, "memory_mib",
                     (json_int_t)resources->memory_mib, "disk_mib",
                     (json_int_t)resources->disk_mib);
}

bool resources_from_json(json_t *json, struct resources *out)
{
    json_int_t cpus = 0, processes = 0, memory_mib = 0, disk_mib = 0;
    if (json_unpack(json, "{sI sI sI sI}", "cpu_count", &cpus, "max_processes", &processes,
                    "memory_mib", &memory_mib, "disk_mib", &disk_mib) < 0)
        return false;

    *out = (struct resources){ .cpu_count = (uint32_t)cpus,
                               .max_processes = (uint32_t)processes,
                               .memory_mib = (uint64_t)memory_mib,
                               .disk_mib = (uint64_t)disk_mib };
    return true;
}

static const struct text_field {
    const char *key;
    size_t offset;
} text_fields[] = {
    { "template", offsetof(struct artifact, template_id) },
    { "runtime", offsetof(struct artifact, runtime) },
    { "description", offsetof(struct artifact, description) },
    { "root", offsetof(struct artifact, root) },
    { "user", offsetof(struct artifact, user) },
    { "workdir", offsetof(struct artifact, workdir) },
    { "type", offsetof(struct artifact, type) },
    { "runtime_version", offsetof(struct artifact, runtime_version) },
    { "guest_secret", offsetof(struct artifact, guest_secret) },
};

static int parse_texts(struct artifact *artifact, const json_t *json, struct error *err)
{
    for (size_t i = 0; i < ARRAY_LEN(text_fields); i++) {
        const json_t *value = json_object_get(json, text_fields[i].key);
        if (value && !json_is_string(value))
            return error_set(err, ERR_CONFLICT, "`%s` is not a string", text_fields[i].key);
        *(char **)((char *)artifact + text_fields[i].offset) =
            arena_strdup(&artifact->arena, value ? json_string_value(value) : "");
    }
    return 0;
}

static int parse_env(struct artifact *artifact, const json_t *env, struct error *err)
{
    if (env && !json_is_array(env))
        return error_set(err, ERR_CONFLICT, "`env` is not a list");

    artifact->env_count = json_array_size(env);
    artifact->env = ARENA_NEW(&artifact->arena, char *, artifact->env_count + 1);
    for (size_t i = 0; i < artifact->env_count; i++) {
        const char *entry = json_string_value(json_array_get(env, i));
        if (!entry || !strchr(entry, '='))
            return error_set(err, ERR_CONFLICT, "`env` holds something other than NAME=value");
        artifact->env[i] = arena_strdup(&artifact->arena, entry);
    }
    return 0;
}

static int parse(struct artifact *artifact, json_t *json, struct error *err)
{
    json_int_t format = json_integer_value(json_object_get(json, "format"));
    if (format > ARTIFACT_FORMAT)
        return error_set(err, ERR_CONFLICT,
                         "its format is %lld and this node reads up to %d: upgrade the node",
                         format, ARTIFACT_FORMAT);
    if (format < 1)
        return error_set(err, ERR_CONFLICT, "`format` is missing");
    artifact->format = (uint32_t)format;

    const char *id = json_string_value(json_object_get(json, "id"));
    if (text_is_empty(id) || !text_copy(artifact->id, sizeof artifact->id, id))
        return error_set(err, ERR_CONFLICT, "`id` is missing or too long");
    if (parse_texts(artifact, json, err) < 0 ||
        parse_env(artifact, json_object_get(json, "env"), err) < 0)
        return -1;

    artifact->is_saved = !text_is_empty(artifact->template_id);
    if (!artifact->is_saved) {
        artifact->template_id = artifact->id;
        artifact->gpu_count = (uint32_t)json_integer_value(json_object_get(json, "gpu_count"));
        if (text_is_empty(artifact->root) || strchr(artifact->root, '/'))
            return error_set(err, ERR_CONFLICT, "`root` is not a file name");
        return 0;
    }
    artifact->has_memory = json_is_true(json_object_get(json, "memory"));
    if (!resources_from_json(json_object_get(json, "resources"), &artifact->resources))
        return error_set(err, ERR_CONFLICT, "`resources` is incomplete");
    return 0;
}

static uint64_t folder_size_bytes(const char *path)
{
    DIR *dir = opendir(path);
    if (!dir)
        return 0;

    uint64_t size = 0;
    for (const struct dirent *entry; (entry = readdir(dir));) {
        struct stat file;
        if (fstatat(dirfd(dir), entry->d_name, &file, 0) == 0 && S_ISREG(file.st_mode))
            size += (uint64_t)file.st_blocks * 512;
    }
    closedir(dir);
    return size;
}

struct artifact *manifest_read(const char *dir, struct error *err)
{
    auto_free char *path = xasprintf("%s/" MANIFEST_NAME, dir);
    auto_buffer struct buffer text = { 0 };
    if (file_read(AT_FDCWD, path, MANIFEST_MAX_BYTES, &text, err) < 0)
        return NULL;

    json_error_t problem;
    json_auto_t *json = json_loadb(buffer_text(&text), text.len, 0, &problem);
    if (!json) {
        error_format(err, ERR_CONFLICT, "its manifest is damaged: %s", problem.text);
        return NULL;
    }

    auto_artifact struct artifact *artifact = xcalloc(1, sizeof *artifact);
    artifact->dir = arena_strdup(&artifact->arena, dir);
    artifact->name = arena_strdup(&artifact->arena, "");
    if (parse(artifact, json, err) < 0)
        return NULL;
    artifact->size_bytes = folder_size_bytes(dir);
    return TAKE(artifact);
}

static json_t *describe_image(const char *id, const struct artifact *image)
{
    json_t *env = json_array();
    for (size_t i = 0; i < image->env_count; i++)
        json_array_append_new(env, json_string(image->env[i]));
    return json_pack("{si ss ss ss so}", "format", ARTIFACT_FORMAT, "id", id, "root", image->root,
                     "user", image->user, "env", env);
}

static json_t *describe_saved(const char *id, const struct artifact *saved)
{
    return json_pack("{si ss ss ss ss sb ss so}", "format", ARTIFACT_FORMAT, "id", id, "template",
                     saved->template_id, "runtime", saved->runtime, "runtime_version",
                     saved->runtime_version, "memory", saved->has_memory, "guest_secret",
                     saved->guest_secret, "resources", resources_to_json(&saved->resources));
}

int manifest_write(const char *dir, const char *id, const struct artifact *artifact,
                   struct error *err)
{
    json_auto_t *json =
        artifact->template_id ? describe_saved(id, artifact) : describe_image(id, artifact);
    auto_free char *text = json_dumps(json, JSON_INDENT(2));
    if (!text)
        return error_set(err, ERR_INTERNAL, "cannot encode the manifest of %s", id);

    auto_free char *path = xasprintf("%s/" MANIFEST_NAME, dir);
    return file_replace(AT_FDCWD, path, text, strlen(text), 0600, err);
}

void artifact_free(struct artifact *artifact)
{
    if (!artifact)
        return;
    arena_release(&artifact->arena);
    free(artifact);
}

void artifact_release(struct artifact **artifact)
{
    artifact_free(*artifact);
    *artifact = NULL;
}
