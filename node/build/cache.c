#include "build/cache.h"

#include <sodium.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/folder.h"
#include "base/log.h"
#include "base/text.h"

#define KEY_BYTES 24
#define IMAGES_FOLDER "build-cache"
#define LONGEST_UNUSED_S (3 * 24 * 3600)
#define IN_USE_S 60 /* a build may be between finding a step and starting from it */

struct cache_key cache_key_extend(struct cache_key key, const char *word)
{
    uint8_t hash[KEY_BYTES];
    crypto_generichash_state state;
    crypto_generichash_init(&state, NULL, 0, sizeof hash);
    crypto_generichash_update(&state, (const uint8_t *)key.text, strlen(key.text) + 1);
    crypto_generichash_update(&state, (const uint8_t *)word, strlen(word));
    crypto_generichash_final(&state, hash, sizeof hash);

    struct cache_key next = { CACHE_KEY_PREFIX };
    sodium_bin2hex(next.text + strlen(CACHE_KEY_PREFIX), 2 * sizeof hash + 1, hash, sizeof hash);
    return next;
}

bool cache_has_step(const struct builder_config *config, const struct cache_key *key)
{
    auto_artifact struct artifact *step =
        artifact_load(config->artifacts, key->text, &(struct error){ 0 });
    return step && utimensat(AT_FDCWD, step->dir, NULL, 0) == 0;
}

static struct artifact *image_noted_in(const struct builder_config *config, const char *name)
{
    struct error ignored;
    auto_free char *path = xasprintf("%s/" IMAGES_FOLDER "/%s", config->node_dir, name);
    auto_buffer struct buffer id = { 0 };
    if (file_read(AT_FDCWD, path, ARTIFACT_ID_SIZE, &id, &ignored) < 0)
        return NULL;
    struct artifact *image = artifact_load(config->artifacts, buffer_text(&id), &ignored);
    if (!image)
        unlink(path);
    return image;
}

struct artifact *cache_find_image(const struct builder_config *config, const struct cache_key *key)
{
    return image_noted_in(config, key->text);
}

int cache_note_image(const struct builder_config *config, const struct cache_key *key,
                     const char *artifact_id, struct error *err)
{
    auto_free char *folder = xasprintf("%s/" IMAGES_FOLDER, config->node_dir);
    auto_free char *path = xasprintf("%s/%s", folder, key->text);
    if (folder_make(folder, 0700, err) < 0)
        return -1;
    return file_replace(AT_FDCWD, path, artifact_id, strlen(artifact_id), 0600, err);
}

struct cached_step {
    const struct artifact *artifact;
    int64_t unused_s;
};

static int by_last_use(const void *a, const void *b)
{
    const struct cached_step *first = a, *second = b;
    return (first->unused_s > second->unused_s) - (first->unused_s < second->unused_s);
}

static int trim_steps(const struct builder_config *config, const struct artifact_list *saved,
                      struct error *err)
{
    auto_free struct cached_step *steps = xcalloc(saved->count + 1, sizeof *steps);
    size_t count = 0;
    for (size_t i = 0; i < saved->count; i++) {
        struct stat folder;
        if (text_after(saved->items[i]->id, CACHE_KEY_PREFIX) &&
            stat(saved->items[i]->dir, &folder) == 0)
            steps[count++] =
                (struct cached_step){ saved->items[i], clock_unix_ms() / 1000 - folder.st_mtime };
    }
    qsort(steps, count, sizeof *steps, by_last_use);

    uint64_t total_bytes = 0;
    for (const struct cached_step *step = steps; step < steps + count; step++) {
        auto_artifact struct artifact *root =
            artifact_load(config->artifacts, step->artifact->template_id, err);
        total_bytes += step->artifact->size_bytes;
        bool is_spare = total_bytes / MIB >= (uint64_t)config->settings->cache_mib;
        if ((!root || step->unused_s > (is_spare ? IN_USE_S : LONGEST_UNUSED_S)) &&
            artifact_discard(config->artifacts, step->artifact->id, err) < 0)
            return -1;
    }
    return 0;
}

void cache_trim(const struct builder_config *config)
{
    struct error err;
    struct artifact_list saved = { 0 };
    if (artifact_list_saved(config->artifacts, &saved, &err) < 0 ||
        trim_steps(config, &saved, &err) < 0)
        log_error("trim the build cache: %s", err.message);
    artifact_list_clear(&saved);

    auto_arena struct arena arena = { 0 };
    const char *folder = arena_printf(&arena, "%s/" IMAGES_FOLDER, config->node_dir);
    for (char **name = folder_names(&arena, folder, &err); name && *name; name++)
        artifact_free(image_noted_in(config, *name));
}
