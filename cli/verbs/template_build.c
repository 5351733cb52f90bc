/* `paddock template build`: from a Dockerfile, through the routes that E2B's SDKs use. */
#include <unistd.h>

#include "base/text.h"
#include "base/written.h"
#include "dockerfile/dockerfile.h"
#include "dockerfile/parcel.h"
#include "output.h"
#include "verbs/build_log.h"
#include "verbs/common.h"
#include "verbs/recipe.h"

#define UPLOAD_PATH "/template-files/"

struct build_options {
    const char *file, *from;
    const char *start, *ready;
    const char *type, *runtime;
    int64_t cpu_count, memory_mib;
    const char *username, *password;
    struct setting_list tags, arguments;
    bool no_cache;
};

#define OPTION(member) offsetof(struct build_options, member), .flag_only = true

static const struct setting settings[] = {
    { "file", SETTING_TEXT, OPTION(file), .letter = 'f', .value_name = "PATH",
      .help = "The Dockerfile (default: the one in FOLDER)" },
    { "from", SETTING_TEXT, OPTION(from), .value_name = "IMAGE",
      .help = "In place of a Dockerfile that has only a FROM" },
    { "build-arg", SETTING_LIST, OPTION(arguments), .value_name = "NAME=VALUE",
      .help = "Sets an ARG; may be repeated" },
    { "tag", SETTING_LIST, OPTION(tags), .letter = 't', .value_name = "TAG",
      .help = "A tag for the build, in place of 'default'; may be repeated" },
    { "start", SETTING_TEXT, OPTION(start), .value_name = "COMMAND",
      .help = "Is running in every new sandbox (default: ENTRYPOINT and CMD)" },
    { "ready", SETTING_TEXT, OPTION(ready), .value_name = "COMMAND",
      .help = "Succeeds once that is ready (default: HEALTHCHECK)" },
    { "no-cache", SETTING_SWITCH, OPTION(no_cache), .help = "Run every step anew" },
    { "type", SETTING_TEXT, OPTION(type), .value_name = "NAME",
      .help = "The size of the build and of its sandboxes, from 'paddock types'" },
    { "cpus", SETTING_INT, OPTION(cpu_count), .min = 1, .max = INT32_MAX,
      .help = "In place of the type's" },
    { "memory", SETTING_MIB, OPTION(memory_mib), .min = 1, .max = INT32_MAX, .value_name = "MIB",
      .help = "In place of the type's" },
    { "runtime", SETTING_TEXT, OPTION(runtime), .value_name = "NAME",
      .help = "microvm, gvisor or container, for the build and its sandboxes" },
    { "registry-user", SETTING_TEXT, OPTION(username), .value_name = "NAME",
      .help = "To sign in to the image's registry" },
    { "registry-password", SETTING_SECRET, OPTION(password), .value_name = "TEXT",
      .help = "That user's password or token, or @FILE" },
    { 0 },
};

struct job {
    struct call *call;
    const struct build_options *options;
    const char *folder, *file;
    struct dockerfile dockerfile;
    struct ignore_rules ignored;
    json_t *made;         /* the API's answer to the request */
    const char *template; /* the paths of these two */
    const char *build;
};

static void job_release(struct job *job)
{
    dockerfile_release(&job->dockerfile);
    json_decref(job->made);
}

/* ---- On this machine ---- */

/* The first that exists, or else the first. */
static const char *first_found(const char *const *paths, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (access(paths[i], F_OK) == 0)
            return paths[i];
    }
    return paths[0];
}

static const char *in_folder(const struct job *job, const char *name)
{
    return arena_printf(job->call->arena, "%s/%s", job->folder, name);
}

static int read_ignore_rules(struct job *job, struct error *err)
{
    struct arena *arena = job->call->arena;
    const char *const paths[] = { arena_printf(arena, "%s.dockerignore", job->file),
                                  in_folder(job, ".dockerignore"),
                                  in_folder(job, ".containerignore") };
    auto_buffer struct buffer rules = { 0 };
    if (written_file_read(first_found(paths, ARRAY_LEN(paths)), MIB, &rules, err) < 0)
        return err->code == ERR_NOT_FOUND ? 0 : -1;
    job->ignored = ignore_parse(buffer_text(&rules), arena);
    return 0;
}

static int read_dockerfile(struct job *job, struct error *err)
{
    const struct build_options *options = job->options;
    const char *const usual[] = { in_folder(job, "Dockerfile"), in_folder(job, "dockerfile"),
                                  in_folder(job, "Containerfile") };
    auto_buffer struct buffer text = { 0 };
    if (options->from && options->file)
        return error_set(err, ERR_INVALID, "give --from or --file, not both");
    job->file = options->from ? "--from" : options->file ?: first_found(usual, ARRAY_LEN(usual));
    if (options->from)
        buffer_printf(&text, "FROM \"%s\"", options->from);
    else if (written_file_read(job->file, MIB, &text, err) < 0)
        return -1;

    if (read_ignore_rules(job, err) < 0 ||
        dockerfile_parse(job->file, (struct bytes){ buffer_text(&text), text.len },
                         &options->arguments, job->call->arena, &job->dockerfile, err) < 0)
        return -1;
    for (size_t i = 0; i < json_array_size(job->dockerfile.remarks); i++)
        output_notice("%s", json_string_value(json_array_get(job->dockerfile.remarks, i)));
    return 0;
}

static ssize_t read_parcel(void *parcel, char *data, size_t capacity, struct error *err)
{
    ssize_t got = read(fileno(((const struct parcel *)parcel)->file), data, capacity);
    return got < 0 ? error_system(err, "read the upload") : got;
}

/* Unless the API has it. Sets `member` to its hash. */
static int upload(struct job *job, struct parcel *parcel, json_t *object, const char *member,
                  struct error *err)
{
    struct client *client = job->call->client;
    auto_json json_t *link = NULL;
    const char *path = arena_printf(client->arena, "%s/files/%s", job->template, parcel->hash);
    if (rest_call(client, "GET", path, NULL, &link, err) < 0)
        return -1;
    json_object_set_new(object, member, json_string(parcel->hash));
    if (json_is_true(json_object_get(link, "present")) && !job->options->no_cache)
        return 0;

    auto_exchange struct exchange exchange = { client, "PUT",
                                               strstr(json_text_at(link, "url"), UPLOAD_PATH),
                                               .source = read_parcel, .context = parcel };
    if (!exchange.path)
        return error_set(err, ERR_BAD_REPLY, "the API named no place to upload to");
    return exchange_perform(&exchange, err);
}

static int line_of(const json_t *step)
{
    return (int)json_number_at(step, "line");
}

/* Returns 1, or 0 if there is nothing to copy, or -1. */
static int put_files(struct job *job, json_t *step, int line, struct error *err)
{
    json_t *args = json_object_get(step, "args");
    const char *source = json_string_value(json_array_get(args, 0));
    auto_parcel struct parcel parcel = { 0 };
    if (parcel_pack(job->folder, source, &job->ignored, &parcel, err) < 0)
        return -1;
    if (!*parcel.hash) {
        output_notice("%s:%d: nothing matches '%s'", job->file, line, source);
        return 0;
    }
    /* The node gives a file the destination's name only if the source is no pattern. */
    json_t *only = parcel.matches == 1 ? json_string(parcel.first_match) : NULL;
    if (only)
        json_array_set_new(args, 0, only);
    return upload(job, &parcel, step, "filesHash", err) < 0 ? -1 : 1;
}

static int put_steps(struct job *job, json_t *recipe, struct error *err)
{
    json_t *steps = json_array();
    json_object_set_new(recipe, "steps", steps);
    for (size_t i = 0; i < json_array_size(job->dockerfile.steps);) {
        json_t *parsed = json_array_get(job->dockerfile.steps, i);
        auto_json json_t *step = json_deep_copy(parsed);
        json_object_del(step, "line");
        bool is_copy = text_equal(json_text_at(step, "type"), "COPY");
        int has_work = is_copy ? put_files(job, step, line_of(parsed), err) : 1;
        if (has_work < 0)
            return error_wrap(err, "%s:%d", job->file, line_of(parsed));
        if (has_work) {
            json_array_append(steps, step);
            i++;
        } else {
            json_array_remove(job->dockerfile.steps, i); /* a failure's number must find its line */
        }
    }
    return 0;
}

/* ---- The base ---- */

/* `oci:FOLDER`, `oci-archive:FILE` or `docker-archive:FILE`, each perhaps with a `:NAME`. */
static bool is_local_image(const char *base)
{
    return text_after(base, "oci:") || text_after(base, "oci-archive:") ||
           text_after(base, "docker-archive:");
}

static int put_local_image(struct job *job, json_t *recipe, struct error *err)
{
    struct arena *arena = job->call->arena;
    char *name = arena_strdup(arena, job->dockerfile.base);
    const char *transport = strsep(&name, ":"), *path = strsep(&name, ":");
    if (path[0] != '/')
        path = arena_printf(arena, "%s/%s", job->folder, path);

    bool is_layout = text_equal(transport, "oci");
    if (is_layout && access(arena_printf(arena, "%s/oci-layout", path), F_OK) < 0)
        return error_set(err, ERR_NOT_FOUND, "%s is not an OCI layout", path);
    auto_parcel struct parcel parcel = { 0 };
    if ((is_layout ? parcel_pack(path, ".", &(struct ignore_rules){ 0 }, &parcel, err)
                   : parcel_open(path, &parcel, err)) < 0)
        return -1;
    json_object_set_new(recipe, "fromImage",
                        json_sprintf("%s%s%s", is_layout ? "oci-archive" : transport,
                                     name ? ":" : "", name ? name : ""));
    return upload(job, &parcel, recipe, "fromImageHash", err);
}

/* Returns 1 if the base is a template, 0 if it is an image, or -1. */
static int names_template(struct job *job, struct error *err)
{
    struct client *client = job->call->client;
    const char *base = job->dockerfile.base;
    if (is_local_image(base))
        return 0;
    if (recipe_exists(base) ||
        rest_call(client, "GET", rest_path(client, "/templates/aliases/", base, ""), NULL, NULL,
                  err) == 0)
        return 1;
    return err->code == ERR_NOT_FOUND ? 0 : -1;
}

static void insert_workdir(json_t *steps, size_t index, const char *folder)
{
    json_array_insert_new(steps, index, json_pack("{ss s[s]}", "type", "WORKDIR", "args", folder));
}

/*
 * Without a WORKDIR each user would be in its own home, and root's RUN would not find what COPY has
 * brought. An image begins in /, as for Docker, which suits a CMD but not a sandbox's user.
 */
static void settle_workdir(struct dockerfile *dockerfile, bool is_template)
{
    json_t *steps = dockerfile->steps;
    if (json_array_size(steps) == 0 && !dockerfile->start)
        return;
    bool is_set = false;
    for (size_t i = 0; i < json_array_size(steps); i++)
        is_set |= text_equal(json_text_at(json_array_get(steps, i), "type"), "WORKDIR");
    insert_workdir(steps, 0, is_template ? "." : "/");
    if (!is_template && !is_set && !dockerfile->start)
        insert_workdir(steps, json_array_size(steps), "/home/user");
}

static int put_base(struct job *job, json_t *recipe, struct error *err)
{
    const struct build_options *options = job->options;
    const char *base = job->dockerfile.base;
    int is_template = names_template(job, err);
    if (is_template < 0)
        return -1;
    settle_workdir(&job->dockerfile, is_template);
    if (is_local_image(base))
        return put_local_image(job, recipe, err);
    json_object_set_new(recipe, is_template ? "fromTemplate" : "fromImage", json_string(base));
    if (!options->username && !options->password)
        return 0;

    json_t *registry = json_pack("{ss}", "type", "registry");
    json_object_set_new(recipe, "fromImageRegistry", registry);
    if (json_put_text(registry, "username", options->username, "--registry-user", err) < 0)
        return -1;
    return json_put_text(registry, "password", options->password, "--registry-password", err);
}

/* ---- The build ---- */

static int request(struct job *job, struct error *err)
{
    const struct build_options *options = job->options;
    struct client *client = job->call->client;
    auto_json json_t *body = json_pack("{s[]}", "tags");
    for (size_t i = 0; i < options->tags.count; i++)
        json_array_append_new(json_object_get(body, "tags"), json_repaired(options->tags.items[i]));
    if (options->cpu_count)
        json_object_set_new(body, "cpuCount", json_integer(options->cpu_count));
    if (options->memory_mib)
        json_object_set_new(body, "memoryMB", json_integer(options->memory_mib));
    if (json_put_text(body, "name", job->call->operands[0], "the name", err) < 0 ||
        json_put_text(body, "type", options->type, "--type", err) < 0 ||
        json_put_text(body, "runtime", options->runtime, "--runtime", err) < 0 ||
        rest_call(client, "POST", "/v3/templates", body, &job->made, err) < 0)
        return -1;
    job->template = rest_path(client, "/templates/", json_text_at(job->made, "templateID"), "");
    job->build = rest_path(client, arena_printf(client->arena, "%s/builds/", job->template),
                           json_text_at(job->made, "buildID"), "");
    return 0;
}

static int start(struct job *job, struct error *err)
{
    const struct build_options *options = job->options;
    struct client *client = job->call->client;
    const char *command = options->start ? options->start : job->dockerfile.start;
    const char *ready =
        options->ready || text_is_empty(command) ? options->ready : job->dockerfile.ready;
    auto_json json_t *recipe = json_pack("{sb}", "force", options->no_cache);
    if (put_base(job, recipe, err) < 0 || put_steps(job, recipe, err) < 0 ||
        json_put_text(recipe, "startCmd", command, "--start", err) < 0 ||
        json_put_text(recipe, "readyCmd", ready, "--ready", err) < 0)
        return -1;
    return rest_call(client, "POST", arena_printf(client->arena, "/v2%s", job->build), recipe, NULL,
                     err);
}

/* The log has shown the step's output, which the reason repeats after its first line. */
static int explain_failure(const struct job *job, const json_t *reason, struct error *err)
{
    const char *message = json_text_at(reason, "message");
    int64_t number = 0;
    text_to_int(json_text_at(reason, "step"), &number);
    int line = number > 0 ? line_of(json_array_get(job->dockerfile.steps, number - 1)) : 0;
    error_format(err, ERR_CONFLICT, "%.*s", (int)strcspn(message, "\n"), message);
    return line ? error_wrap(err, "%s:%d", job->file, line) : -1;
}

static bool has_options(const struct build_options *options)
{
    return options->file || options->from || options->start || options->ready || options->type ||
           options->runtime || options->cpu_count || options->memory_mib || options->username ||
           options->password || options->tags.count || options->arguments.count ||
           options->no_cache;
}

static int run_build(struct call *call, struct error *err)
{
    const struct build_options *options = call->options;
    const char *name = call->operands[0];
    if (recipe_exists(name) && call->operand_count == 1 && !options->file && !options->from) {
        if (has_options(options))
            return error_set(err, ERR_INVALID,
                             "the built-in '%s' takes no flags: give a FOLDER to build your own",
                             name);
        return recipe_build(call, name, err);
    }

    __attribute__((cleanup(job_release))) struct job job = {
        call, options, .folder = call->operand_count > 1 ? call->operands[1] : "."
    };
    auto_json json_t *failure = NULL;
    if (read_dockerfile(&job, err) < 0 || request(&job, err) < 0 || start(&job, err) < 0 ||
        build_log_follow(call->client, job.build, &failure, err) < 0)
        return -1;
    if (failure)
        return explain_failure(&job, failure, err);

    if (call->json)
        json_print(job.made);
    else if (options->tags.count && !strchr(name, ':'))
        output_line("%s:%s", name, options->tags.items[0]);
    else
        output_line("%s", name);
    return 0;
}

const struct verb verb_template_build = {
    .name = "template build",
    .operands = "NAME[:TAG] [FOLDER]",
    .min_operands = 1,
    .max_operands = 2,
    .summary =
        "Build a template from a Dockerfile, or a built-in one\n\n"
        "FOLDER (default: .) holds the Dockerfile and what it copies. FROM names a template,\n"
        "an image in a registry, oci:FOLDER, oci-archive:FILE or docker-archive:FILE.\n"
        "The name of a built-in template alone builds that, on this node and as root.",
    .settings = settings,
    .options_size = sizeof(struct build_options),
    .run = run_build,
};
