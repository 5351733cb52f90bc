#include "build/plan.h"

#include <limits.h>

#include "base/text.h"
#include "base/variables.h"

#define MIN_ARGS 4
#define MAX_TITLE_BYTES 200
#define MAX_ENV_BYTES (256 * KIB)
#define MAX_PLAN_BYTES (16 * MIB)

/* A few bytes of a recipe can name a long value, and do so thousands of times. */
static int spend(struct planned_step *planned, size_t bytes, struct error *err)
{
    planned->spent_bytes += bytes;
    if (planned->spent_bytes <= MAX_PLAN_BYTES)
        return 0;
    return error_set(err, ERR_INVALID, "with their variables replaced, the steps exceed %zu MiB",
                     MAX_PLAN_BYTES / MIB);
}

static const char *title_of(const Build__Step *step, struct arena *arena)
{
    const ProtobufCEnumValue *kind =
        protobuf_c_enum_descriptor_get_value(&build__kind__descriptor, (int)step->kind);
    auto_buffer struct buffer title = { 0 };
    buffer_puts(&title, kind ? kind->name : "?");
    /* A variable's value is left out: it may be a secret, and the log is for all who can read. */
    size_t shown = step->kind == BUILD__KIND__COPY ? 2 : 1;
    for (size_t i = 0; i < step->n_args; i++) {
        if (step->kind == BUILD__KIND__ENV ? i % 2 == 0 : i < shown)
            buffer_printf(&title, " %s", step->args[i]);
    }
    size_t len = utf8_whole_len(title.data, MIN(strcspn(title.data, "\n"), MAX_TITLE_BYTES));
    return arena_printf(arena, "%.*s%s", (int)len, title.data, len < title.len ? " ..." : "");
}

/* Right for the users that a build adds. The plan cannot look, since steps may be cached. */
static const char *home_of(const char *user, struct arena *arena)
{
    int len = (int)strcspn(user, ":");
    const char *name = arena_printf(arena, "%.*s", len, user);
    bool is_root = !*name || text_equal(name, "root") || text_equal(name, "0");
    return is_root ? "/root" : arena_printf(arena, "/home/%s", name);
}

static int expand_args(const Build__Context *context, struct arena *arena, struct planned_step *out,
                       struct error *err)
{
    const Build__Step *step = out->step;
    auto_free char **env = xcalloc(context->n_env + 1, sizeof *env);
    env[0] = arena_printf(arena, "HOME=%s", home_of(context->user, arena));
    for (size_t i = 0; i < context->n_env; i++)
        env[i + 1] = context->env[i];
    const struct variables variables = { env, context->n_env + 1 };

    size_t count = MAX(step->n_args, MIN_ARGS);
    out->args = ARENA_NEW(arena, const char *, count);
    for (size_t i = 0; i < count; i++) {
        /* A command is for the shell, and a source was matched by the client. */
        bool is_literal = i == 0 && step->kind <= BUILD__KIND__COPY;
        auto_buffer struct buffer value = { 0 };
        out->args[i] = i < step->n_args ? step->args[i] : "";
        if (is_literal)
            continue;
        if (variables_expand(&variables, out->args[i], &value, err) < 0 ||
            spend(out, value.len, err) < 0)
            return -1;
        out->args[i] = arena_strdup(arena, buffer_text(&value));
    }
    return 0;
}

static int set_variables(struct planned_step *planned, struct arena *arena, struct error *err)
{
    Build__Context *context = &planned->context;
    size_t count = context->n_env, bytes = 0;
    if (spend(planned, count * sizeof(char *), err) < 0)
        return -1;
    char **env = ARENA_NEW(arena, char *, count + planned->step->n_args);
    for (size_t i = 0; i < count; i++)
        env[i] = context->env[i];

    for (size_t i = 0; i + 1 < planned->step->n_args; i += 2) {
        const char *name = planned->args[i];
        if (!*name || strchr(name, '='))
            return error_set(err, ERR_INVALID, "'%s' cannot name a variable", name);
        char *entry = arena_printf(arena, "%s=%s", name, planned->args[i + 1]);
        size_t at = 0;
        while (at < count && strncmp(env[at], entry, strlen(name) + 1) != 0)
            at++;
        env[at] = entry;
        count += at == count;
    }
    for (size_t i = 0; i < count; i++)
        bytes += strlen(env[i]);
    if (bytes > MAX_ENV_BYTES)
        return error_set(err, ERR_INVALID, "the environment would exceed %zu bytes", MAX_ENV_BYTES);
    context->env = env;
    context->n_env = count;
    return 0;
}

static const char *absolute(const Build__Context *context, const char *path, struct arena *arena)
{
    const char *home = home_of(context->user, arena);
    if (path[0] == '/')
        return path;
    if (path[0] == '~' && (!path[1] || path[1] == '/'))
        return arena_printf(arena, "%s%s", home, path + 1);
    const char *base = *context->workdir ? context->workdir : home;
    if (text_equal(path, "."))
        return base;
    return arena_printf(arena, "%s%s%s", base, text_ends_with(base, "/") ? "" : "/", path);
}

static int set_workdir(struct planned_step *planned, struct arena *arena, struct error *err)
{
    const char *path = absolute(&planned->context, planned->args[0], arena);
    if (strlen(path) >= PATH_MAX)
        return error_set(err, ERR_INVALID, "a path can have %d bytes", PATH_MAX - 1);
    planned->context.workdir = (char *)path;
    return 0;
}

static int set_user(struct planned_step *planned, struct error *err)
{
    if (strlen(planned->args[0]) >= LOGIN_NAME_MAX)
        return error_set(err, ERR_INVALID, "a user's name can have %d bytes", LOGIN_NAME_MAX - 1);
    planned->context.user = (char *)planned->args[0];
    return 0;
}

static void extend_key(struct planned_step *planned)
{
    const Build__Step *step = planned->step;
    planned->key = cache_key_extend(planned->key, planned->title);
    for (size_t i = 0; i < step->n_args; i++)
        planned->key = cache_key_extend(planned->key, planned->args[i]);
    planned->key = cache_key_extend(planned->key, step->file ? step->file->fingerprint : "");
}

int plan_step(const struct planned_step *before, const Build__Step *step, struct arena *arena,
              struct planned_step *out, struct error *err)
{
    *out = (struct planned_step){ step,
                                  title_of(step, arena),
                                  .context = before->context,
                                  .changes_disk = step->kind != BUILD__KIND__ENV,
                                  .is_forced = before->is_forced || step->force,
                                  .key = before->key,
                                  .spent_bytes = before->spent_bytes };
    if (expand_args(&before->context, arena, out, err) < 0)
        return -1;
    extend_key(out);

    switch (step->kind) {
    case BUILD__KIND__RUN:
        return 0;
    case BUILD__KIND__COPY:
        if (out->args[1][0] == '~')
            out->args[1] = absolute(&before->context, out->args[1], arena);
        return step->file ? 0 : error_set(err, ERR_INVALID, "no files were uploaded for it");
    case BUILD__KIND__ENV:
        return set_variables(out, arena, err);
    case BUILD__KIND__WORKDIR:
        return set_workdir(out, arena, err);
    case BUILD__KIND__USER:
        return set_user(out, err);
    default:
        return error_set(err, ERR_UNSUPPORTED, "the node does not know this kind of step");
    }
}
