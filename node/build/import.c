/* From an OCI image to a template's root: skopeo, umoci and mkfs.erofs, all in a workshop. */
#include <inttypes.h>
#include <jansson.h>
#include <sodium.h>
#include <sys/utsname.h>

#include "agent/inventory.h"
#include "artifact/draft.h"
#include "base/encoding.h"
#include "base/fd.h"
#include "base/file.h"
#include "base/id.h"
#include "base/text.h"
#include "base/written.h"
#include "build/build.h"
#include "build/cache.h"
#include "build/reference.h"
#include "instance/workshop.h"
#include "process/spawn.h"

#define ARCHIVE_FILE "archive.tar"
#define ROOT_FILE "root.erofs"
#define LAYOUT WORKSHOP_DISK "/image:image"
#define OCI_LAYOUT ("oci:" LAYOUT)
#define TREE WORKSHOP_DISK "/tree"
#define DEFAULT_PATH "PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
#define MAX_ENV_BYTES (128 * KIB)
#define WORKSHOP_MEMORY_MIB 2048
#define WORKSHOP_TASKS 256

#define SKOPEO(verb, ...)                                                                          \
    WORDS("skopeo", "--insecure-policy", "--tmpdir", WORKSHOP_DISK, verb, __VA_ARGS__)

struct import {
    struct build *build;
    const Build__Image *image;
    struct workshop *workshop;
    const char *source;   /* as skopeo takes it */
    const char *registry; /* NULL for an archive */
    bool is_insecure;
};

static void import_release(struct import *import)
{
    workshop_release(&import->workshop);
}

/* ---- Running the tools ---- */

/* skopeo's last word is `time="..." level=fatal msg="..."`. */
static void tell_why(struct import *import, struct buffer *text, struct error *err)
{
    const char *fatal = strstr(buffer_text(text), "level=fatal msg=");
    const char *said = fatal ? strchr(fatal, '"') : NULL;
    json_auto_t *quoted =
        said ? json_loads(said, JSON_DECODE_ANY | JSON_DISABLE_EOF_CHECK, NULL) : NULL;
    said = json_is_string(quoted) ? json_string_value(quoted) : buffer_text(text);
    transcript_print(&import->build->transcript, 0, (struct bytes){ said, strlen(said) });

    if (strcasestr(said, "no space left"))
        error_format(err, ERR_TOO_LARGE,
                     "the image outgrew the %" PRId64 " MiB that the node's --import-space allows",
                     import->build->config->settings->import_mib);
    else if (import->registry && (strstr(said, "HTTP response to HTTPS") || strstr(said, "x509:")))
        error_format(err, ERR_INVALID,
                     "%s has no certificate that the node trusts: see its --registry-ca and "
                     "--insecure-registries",
                     import->registry);
    else if (import->registry && strstr(said, "dial tcp"))
        error_format(err, ERR_INVALID,
                     "the registry cannot be reached. Pulls obey the same egress rules as "
                     "sandboxes, so this host's addresses and private ones are closed");
    else if (*said)
        error_format(err, ERR_INVALID, "the image could not be imported");
}

static int run(struct import *import, const char *const *words, bool is_online,
               struct buffer *output, struct error *err)
{
    struct arena *arena = &import->build->arena;
    bool is_ours = text_after(words[0], "paddock-");
    auto_free char *program = is_ours ? xasprintf("%s/%s", import->build->config->bin_dir, words[0])
                                      : spawn_find_program(words[0]);
    if (!program)
        return error_set(err, ERR_UNSUPPORTED, "the node needs %s to import images", words[0]);

    size_t count = 0;
    while (words[count])
        count++;
    const char **argv = arena_memdup(arena, words, (count + 1) * sizeof *argv);
    argv[0] = program;
    auto_buffer struct buffer text = { 0 };
    const struct workshop_job job = { argv, is_online, output, &text };
    if (workshop_run(import->workshop, &job, err) == 0)
        return 0;
    if (err->code == ERR_INTERNAL)
        tell_why(import, &text, err);
    return -1;
}

static int open_workshop(struct import *import, struct error *err)
{
    const struct build *build = import->build;
    const struct resources resources = { build->start->resources->cpu_count, WORKSHOP_TASKS,
                                         WORKSHOP_MEMORY_MIB,
                                         (uint64_t)build->config->settings->import_mib };
    const struct egress_policy egress = EGRESS_POLICY_OF(build->start->egress);
    if (!import->workshop)
        import->workshop =
            workshop_open(build->config->host, &resources, &egress, build->patience, err);
    return import->workshop ? 0 : -1;
}

/* ---- From a registry ---- */

/* In files, since every user of the host can read a command line. */
static int configure_access(struct import *import, struct error *err)
{
    auto_buffer struct buffer encoded = { 0 }, authority = { 0 };
    auto_free char *login = xasprintf("%s:%s", import->image->username, import->image->password);
    base64_encode(&encoded, login, strlen(login));
    json_auto_t *auth = *import->image->username ? json_pack("{s{s{ss}}}", "auths",
                                                             import->registry, "auth", encoded.data)
                                                 : json_object();
    auto_free char *text = json_dumps(auth, JSON_COMPACT);
    if (!text || workshop_configure(import->workshop, "auth.json", text, err) < 0)
        return text ? -1 : error_set(err, ERR_INVALID, "the image's name is not UTF-8");

    const char *file = import->build->config->settings->registry_ca;
    if (text_is_empty(file))
        return 0;
    if (written_pem_read(file, &authority, err) < 0)
        return error_wrap(err, "--registry-ca");
    return workshop_configure(import->workshop, "registry.crt", buffer_text(&authority), err);
}

/* Asked each time, so that a moved tag is followed and a cached image still needs its password. */
static int resolve(struct import *import, struct error *err)
{
    struct arena *arena = &import->build->arena;
    const struct reference reference = reference_split(import->image->reference, arena);
    const char *asked = arena_printf(arena, "docker://%s", reference.exact);
    import->registry = reference.registry;
    import->is_insecure = text_lists(import->build->config->settings->insecure_registries,
                                     import->registry, strlen(import->registry));

    auto_buffer struct buffer manifest = { 0 }, hex = { 0 };
    if (open_workshop(import, err) < 0 || configure_access(import, err) < 0 ||
        run(import,
            SKOPEO("inspect", "--raw", "--authfile=/etc/auth.json", "--cert-dir=/etc",
                   import->is_insecure ? "--tls-verify=false" : "--tls-verify=true", asked),
            true, &manifest, err) < 0)
        return -1;

    uint8_t hash[crypto_hash_sha256_BYTES];
    crypto_hash_sha256(hash, (const uint8_t *)buffer_text(&manifest), manifest.len);
    hex_encode(&hex, hash, sizeof hash);
    import->source = arena_printf(arena, "docker://%s@sha256:%s", reference.repository, hex.data);
    return 0;
}

/* ---- From an upload ---- */

static int write_piece(void *file, struct bytes data, struct error *err)
{
    return fd_write_all(*(int *)file, data.data, data.len, NO_DEADLINE, err);
}

/* Its reference is TRANSPORT or TRANSPORT:NAME, and skopeo wants the file in between. */
static int receive_archive(struct import *import, struct error *err)
{
    const char *reference = import->image->reference;
    int transport_len = (int)strcspn(reference, ":");
    import->source =
        arena_printf(&import->build->arena, "%.*s:" WORKSHOP_DISK "/" ARCHIVE_FILE "%s",
                     transport_len, reference, reference + transport_len);
    auto_fd int file = -1;
    if (open_workshop(import, err) < 0 ||
        workshop_create(import->workshop, ARCHIVE_FILE, &file, err))
        return -1;
    return build_fetch_file(import->build, import->image->archive, write_piece, &file, err);
}

/* ---- Unpacking ---- */

static int check_platform(const json_t *config, struct error *err)
{
    struct utsname host;
    uname(&host);
    const char *wanted = text_equal(host.machine, "aarch64") ? "arm64" : "amd64";
    const char *found = json_string_value(json_object_get(config, "architecture"));
    if (!text_equal(found, wanted))
        return error_set(err, ERR_INVALID, "the image is for %.20s, and the node runs %s",
                         found ? found : "no architecture", wanted);
    return 0;
}

static int read_environment(struct import *import, struct artifact *root, struct error *err)
{
    struct arena *arena = &import->build->arena;
    auto_buffer struct buffer text = { 0 };
    if (run(import, SKOPEO("inspect", "--config", OCI_LAYOUT), false, &text, err) < 0)
        return -1;
    json_auto_t *config = json_loadb(buffer_text(&text), text.len, 0, NULL);
    if (check_platform(config, err) < 0)
        return -1;

    const json_t *env = json_object_get(json_object_get(config, "config"), "Env");
    size_t bytes = 0;
    root->env = ARENA_NEW(arena, char *, json_array_size(env) + 1);
    root->env[root->env_count++] = DEFAULT_PATH;
    for (size_t i = 0; i < json_array_size(env); i++) {
        const char *entry = json_string_value(json_array_get(env, i));
        if (!entry || !strchr(entry, '=') || (bytes += strlen(entry)) > MAX_ENV_BYTES)
            return error_set(err, ERR_INVALID, "the image's environment is malformed or too large");
        root->env[text_after(entry, "PATH=") ? 0 : root->env_count++] = arena_strdup(arena, entry);
    }
    return 0;
}

static struct artifact *unpack(struct import *import, struct error *err)
{
    struct transcript *transcript = &import->build->transcript;
    struct artifact root = { .root = ROOT_FILE, .user = "user" };
    /* umoci reads no zstd. Layers that are gzipped already are copied as they are. */
    transcript_say(transcript, "info", "Copying its layers");
    if (run(import,
            SKOPEO("copy", "--quiet", "--remove-signatures", "--dest-compress-format=gzip",
                   "--dest-compress-level=1", "--src-authfile=/etc/auth.json",
                   "--src-cert-dir=/etc",
                   import->is_insecure ? "--src-tls-verify=false" : "--src-tls-verify=true",
                   import->source, OCI_LAYOUT),
            import->registry != NULL, NULL, err) < 0 ||
        read_environment(import, &root, err) < 0)
        return NULL;

    /* Packed as ops/templates/build packs the built-in ones, for the reasons given there. */
    transcript_say(transcript, "info", "Unpacking it");
    if (run(import, WORDS("umoci", "raw", "unpack", "--image", LAYOUT, TREE), false, NULL, err) <
            0 ||
        run(import, WORDS("paddock-step", "prepare", TREE), false, NULL, err) < 0 ||
        run(import,
            WORDS("mkfs.erofs", "--quiet", "-x", "-1", "-E", "noinline_data,force-inode-extended",
                  WORKSHOP_DISK "/" ROOT_FILE, TREE),
            false, NULL, err) < 0)
        return NULL;

    auto_draft struct draft draft = { 0 };
    if (draft_begin(import->build->config->artifacts, id_new().text, &draft, err) < 0)
        return NULL;
    auto_free char *path = xasprintf("%s/" ROOT_FILE, draft.dir);
    if (workshop_export(import->workshop, ROOT_FILE, path, err) < 0)
        return NULL;
    return draft_commit(&draft, &root, err);
}

/* The control plane collects it once it knows of it, so a cached one is reported again. */
static void report(struct build *build, const struct artifact *root)
{
    Control__BuildReport news = CONTROL__BUILD_REPORT__INIT;
    news.news_case = CONTROL__BUILD_REPORT__NEWS_IMAGE;
    news.image = inventory_artifact(root, &build->arena);
    transcript_report(&build->transcript, &news);
}

struct artifact *build_import(struct build *build, struct error *err)
{
    const Build__Image *image = build->recipe->image;
    __attribute__((cleanup(import_release))) struct import import = { build, image };
    transcript_say(&build->transcript, "info", "FROM %s", image->reference);
    if (!image->archive && resolve(&import, err) < 0)
        return NULL;

    struct cache_key key = cache_key_extend((struct cache_key){ 0 }, build->recipe->cache_scope);
    key = cache_key_extend(key, image->archive ? image->reference : import.source);
    key = cache_key_extend(key, image->archive ? image->archive->fingerprint : "");
    auto_artifact struct artifact *root =
        build->recipe->force ? NULL : cache_find_image(build->config, &key);
    if (root) {
        transcript_say(&build->transcript, "info", "CACHED image");
        report(build, root);
        return TAKE(root);
    }

    if (image->archive && (receive_archive(&import, err) < 0 ||
                           workshop_configure(import.workshop, "auth.json", "{}", err) < 0))
        return NULL;
    root = unpack(&import, err);
    if (!root)
        return NULL;
    report(build, root);
    return cache_note_image(build->config, &key, root->id, err) < 0 ? NULL : TAKE(root);
}
