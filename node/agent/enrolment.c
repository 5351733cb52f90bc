#include "agent/enrolment.h"

#include <sodium.h>
#include <unistd.h>

#include "agent/join.h"
#include "base/file.h"
#include "base/id.h"
#include "base/log.h"
#include "base/text.h"

#define FORMAT 1
#define CREDENTIAL_DIGITS 64
#define DEFAULT_PORT 7171

struct enrolment {
    const char *id, *credential;
    struct tls_pem pem;
    const char *told; /* a digest of the settings that the API last accepted; empty until then */
};

static int save(const char *path, const struct enrolment *self, struct error *err)
{
    json_auto_t *stored = json_pack(
        "{si ss ss ss ss ss}", "format", FORMAT, "id", self->id, "credential", self->credential,
        "certificate", self->pem.certificate, "key", self->pem.key, "told", self->told);
    auto_free char *text = json_dumps(stored, JSON_INDENT(2));
    return file_replace(AT_FDCWD, path, text, strlen(text), 0600, err);
}

static int load(const char *path, struct arena *arena, struct enrolment *out, struct error *err)
{
    auto_buffer struct buffer text = { 0 };
    if (file_read(AT_FDCWD, path, 64 * KIB, &text, err) < 0)
        return -1;
    json_auto_t *stored = json_loads(buffer_text(&text), 0, NULL);
    json_int_t format = json_integer_value(json_object_get(stored, "format"));
    if (format > FORMAT)
        return error_set(err, ERR_UNSUPPORTED, "%s has format %d, and this version reads up to %d",
                         path, (int)format, FORMAT);

    const char *id, *credential, *certificate, *key, *told;
    if (json_unpack(stored, "{ss ss ss ss ss}", "id", &id, "credential", &credential, "certificate",
                    &certificate, "key", &key, "told", &told) < 0)
        return error_set(err, ERR_INTERNAL, "%s is damaged", path);
    *out = (struct enrolment){ arena_strdup(arena, id), arena_strdup(arena, credential),
                               .told = arena_strdup(arena, told) };
    text_copy(out->pem.certificate, sizeof out->pem.certificate, certificate);
    text_copy(out->pem.key, sizeof out->pem.key, key);
    return 0;
}

/* On disk before the API hears of it, so that a join whose answer was lost can be repeated. */
static int create(const char *dir, const char *path, struct arena *arena, struct enrolment *out,
                  struct error *err)
{
    char *credential = arena_alloc(arena, CREDENTIAL_DIGITS + 1);
    random_hex(credential, CREDENTIAL_DIGITS);
    *out = (struct enrolment){ arena_strdup(arena, id_new().text), credential, .told = "" };
    if (tls_self_sign(out->id, &out->pem, err) < 0 || folder_make(dir, 0700, err) < 0)
        return -1;
    return save(path, out, err);
}

struct place {
    const char *host; /* without brackets */
    int port;
};

/* "host", "host:port", "[v6]:port" or a bare IPv6 address. What is left out stays as it is. */
static int parse_place(const char *flag, const char *text, struct arena *arena, struct place *place,
                       struct error *err)
{
    const char *colon = strrchr(text, ':');
    bool is_bracketed = text[0] == '[';
    bool has_port = colon && (is_bracketed ? colon[-1] == ']' : strchr(text, ':') == colon);
    size_t len = has_port ? (size_t)(colon - text) : strlen(text);
    int64_t port = place->port;
    if ((has_port && (!text_to_int(colon + 1, &port) || port < 1 || port >= UINT16_MAX)) ||
        (is_bracketed && text[len - 1] != ']') || strchr(text, '/'))
        return error_set(err, ERR_INVALID, "%s must be HOST or HOST:PORT, not '%s'", flag, text);
    if (len > 0)
        place->host = arena_memdup(arena, text + is_bracketed, len - 2 * (size_t)is_bracketed);
    place->port = (int)port;
    return 0;
}

static const char *format_place(struct arena *arena, const char *host, int port)
{
    return strchr(host, ':') ? arena_printf(arena, "[%s]:%d", host, port)
                             : arena_printf(arena, "%s:%d", host, port);
}

static const char *digest_of(const struct join_request *request, struct arena *arena)
{
    const char *all =
        arena_printf(arena, "%s %s %s %d", request->token ? request->token : "", request->name,
                     request->host ? request->host : "", request->port);
    uint8_t hash[crypto_hash_sha256_BYTES];
    crypto_hash_sha256(hash, (const uint8_t *)all, strlen(all));
    return sodium_bin2hex(arena_alloc(arena, 2 * sizeof hash + 1), 2 * sizeof hash + 1, hash,
                          sizeof hash);
}

static const char *host_name(struct arena *arena)
{
    char *name = arena_alloc(arena, HOST_NAME_MAX + 1);
    gethostname(name, HOST_NAME_MAX);
    return name;
}

static bool is_local(const char *address)
{
    static const char *const prefixes[] = { "ipc://",
                                            "unix:", "127.0.0.1:", "[::1]:", "localhost:" };
    const char *rest = text_after(address, "tcp://");
    for (size_t i = 0; i < ARRAY_LEN(prefixes); i++) {
        if (text_after(rest ? rest : address, prefixes[i]))
            return true;
    }
    return false;
}

/* As for the CLI, one without a scheme is HTTP on loopback and HTTPS elsewhere. */
static const char *whole_url(struct arena *arena, const char *url)
{
    return strstr(url, "://") || is_local(url) ? url : arena_printf(arena, "https://%s", url);
}

static int announce(const struct join_config *join, struct place listen, const char *path,
                    struct enrolment *self, struct arena *arena, struct error *err)
{
    bool is_wildcard = text_equal(listen.host, "0.0.0.0") || text_equal(listen.host, "::");
    struct place known_as = { is_wildcard ? NULL : listen.host, listen.port };
    if (join->advertise && parse_place("--advertise", join->advertise, arena, &known_as, err) < 0)
        return -1;
    struct join_request request = {
        .url = whole_url(arena, join->url),
        .ca_file = join->ca_file,
        .token = join->token,
        .id = self->id,
        .credential = self->credential,
        .certificate = self->pem.certificate,
        .name = join->name ? join->name : host_name(arena),
        .host = known_as.host,
        .port = known_as.port,
    };
    /* An address that the node finds out for itself may be another after every boot. */
    const char *digest = digest_of(&request, arena);
    if (request.host && text_equal(digest, self->told))
        return 0;

    request.is_hurried = *self->told;
    if (join_send(&request, err) < 0) {
        if (!*self->told)
            return error_wrap(err, "join %s", join->url);
        log_warn("going on as before, since %s was not told of any change: %s", join->url,
                 err->message);
        return 0;
    }
    self->told = digest;
    return save(path, self, err);
}

int enrolment_apply(const struct join_config *join, struct agent_config *config,
                    struct arena *arena, struct error *err)
{
    if (config->id || config->credential || config->control || config->stream)
        return error_set(err, ERR_INVALID,
                         "--join leaves no use for --id, --credential, --control or --stream");
    struct place listen = { "0.0.0.0", DEFAULT_PORT };
    if (join->listen && parse_place("--node-listen", join->listen, arena, &listen, err) < 0)
        return -1;

    const char *path = arena_printf(arena, "%s/" ENROLMENT_FILE, config->dir);
    struct enrolment *self = ARENA_NEW(arena, struct enrolment, 1);
    if (load(path, arena, self, err) < 0 &&
        (err->code != ERR_NOT_FOUND || create(config->dir, path, arena, self, err) < 0))
        return -1;
    if (announce(join, listen, path, self, arena, err) < 0)
        return -1;

    config->id = self->id;
    config->credential = self->credential;
    config->pem = &self->pem;
    config->control = format_place(arena, listen.host, listen.port);
    config->stream = format_place(arena, listen.host, listen.port + 1);
    return 0;
}

int enrolment_check_local(const struct join_config *join, const struct agent_config *config,
                          struct error *err)
{
    if (join->token || join->ca_file || join->name || join->listen || join->advertise)
        return error_set(
            err, ERR_INVALID,
            "--join-token, --join-ca, --name, --node-listen and --advertise need --join");
    if (!config->id || !config->credential || !config->control || !config->stream)
        return error_set(err, ERR_INVALID,
                         "--join is required, or else --id, --credential, --control and --stream");
    if (!is_local(config->control) || !is_local(config->stream))
        return error_set(err, ERR_INVALID,
                         "--control and --stream have no TLS, so must be files or on loopback: "
                         "use --join for a node on another host");
    return 0;
}
