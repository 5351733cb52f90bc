#include "blob/index.h"

#include <jansson.h>
#include <sys/utsname.h>

#include "base/fd.h"
#include "base/text.h"

#define DIGEST_LEN (sizeof(struct digest) - 1)

void index_release(struct index *index)
{
    for (size_t i = 0; i < index->file_count; i++)
        fd_release(&index->files[i].fd);
    free(index->parts);
    arena_release(&index->arena);
    *index = (struct index){ 0 };
}

void index_add_part(struct index *index, struct part part)
{
    if (index->part_count == index->part_capacity) {
        index->part_capacity = MAX(16, 2 * index->part_capacity);
        index->parts = xreallocarray(index->parts, index->part_capacity, sizeof part);
    }
    index->parts[index->part_count++] = part;
}

struct digest digest_of(const void *data, size_t len)
{
    uint8_t hash[crypto_generichash_BYTES];
    struct digest digest;
    crypto_generichash(hash, sizeof hash, data, len, NULL, 0);
    sodium_bin2hex(digest.text, sizeof digest.text, hash, sizeof hash);
    return digest;
}

/* ---- The stored form: the digest of the JSON, then the JSON ---- */

static struct utsname this_machine(void)
{
    struct utsname names = { 0 };
    uname(&names);
    return names;
}

void index_encode(const struct index *index, struct buffer *out)
{
    json_t *files = json_array(), *parts = json_array();
    for (const struct bundle_file *file = index->files; file < index->files + index->file_count;
         file++)
        json_array_append_new(files, json_pack("{ss sI si}", "name", file->name, "size",
                                               (json_int_t)file->size, "mode", (int)file->mode));
    for (size_t i = 0; i < index->part_count; i++) {
        const struct part *part = &index->parts[i];
        if (part->used_bytes)
            json_array_append_new(parts,
                                  json_pack("[IIIIs]", (json_int_t)part->file,
                                            (json_int_t)part->offset, (json_int_t)part->len,
                                            (json_int_t)part->used_bytes, part->digest.text));
    }
    json_auto_t *json = json_pack("{si ss so so}", "format", INDEX_FORMAT, "machine",
                                  this_machine().machine, "files", files, "parts", parts);
    auto_free char *text = json_dumps(json, JSON_COMPACT);
    buffer_printf(out, "%s\n%s", digest_of(text, strlen(text)).text, text);
}

static bool decode_file(json_t *json, struct index *index)
{
    const char *name = NULL;
    json_int_t size = 0;
    int mode = 0;
    if (json_unpack(json, "{ss sI si}", "name", &name, "size", &size, "mode", &mode) < 0 ||
        !*name || *name == '.' || strchr(name, '/') || size < 0)
        return false;
    index->files[index->file_count++] =
        (struct bundle_file){ arena_strdup(&index->arena, name), size, mode & 0666, .fd = -1 };
    return true;
}

static bool decode_part(json_t *json, struct index *index)
{
    json_int_t file = 0, offset = 0, len = 0, used = 0;
    const char *digest = NULL;
    if (json_unpack(json, "[IIIIs]", &file, &offset, &len, &used, &digest) < 0 ||
        (size_t)file >= index->file_count || offset < 0 || (size_t)len > PART_MAX_BYTES ||
        used <= 0 || used > len || (uint64_t)offset + len > index->files[file].size ||
        strspn(digest, "0123456789abcdef") != DIGEST_LEN)
        return false;
    struct part part = { file, offset, len, used };
    text_copy(part.digest.text, sizeof part.digest.text, digest);
    index_add_part(index, part);
    return true;
}

static bool decode_each(json_t *array, bool (*decode)(json_t *, struct index *), struct index *out)
{
    for (size_t i = 0; i < json_array_size(array); i++)
        if (!decode(json_array_get(array, i), out))
            return false;
    return json_is_array(array);
}

static json_t *unseal(struct bytes encoded)
{
    if (encoded.len <= DIGEST_LEN)
        return NULL;
    const char *text = (const char *)encoded.data + DIGEST_LEN + 1;
    size_t len = encoded.len - DIGEST_LEN - 1;
    bool is_intact = memcmp(digest_of(text, len).text, encoded.data, DIGEST_LEN) == 0;
    return is_intact ? json_loadb(text, len, 0, NULL) : NULL;
}

int index_decode(struct bytes encoded, struct index *out, struct error *err)
{
    json_auto_t *json = unseal(encoded);
    json_int_t format = json_integer_value(json_object_get(json, "format"));
    if (format > INDEX_FORMAT)
        return error_set(err, ERR_CONFLICT,
                         "it is stored in format %lld and this node reads up to %d: upgrade it",
                         format, INDEX_FORMAT);

    json_t *files = json_object_get(json, "files");
    const char *machine = json_string_value(json_object_get(json, "machine"));
    out->files = ARENA_NEW(&out->arena, struct bundle_file, json_array_size(files));
    if (format < 1 || !machine || !decode_each(files, decode_file, out) ||
        !decode_each(json_object_get(json, "parts"), decode_part, out))
        return error_set(err, ERR_BAD_REPLY, "its index in the object store is damaged");
    if (!text_equal(machine, this_machine().machine))
        return error_set(err, ERR_CONFLICT, "it was made on %.32s, and this node is %s", machine,
                         this_machine().machine);
    return 0;
}
