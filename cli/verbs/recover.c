/* Getting all the work out of a sandbox, and unpacking it again. */
#include <libgen.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "bundle/restore.h"
#include "output.h"
#include "verbs/common.h"

#define HOLD_REASON "paddock recover is copying its work"
#define AWAKE_S 3600

struct recover_options {
    const char *output, *restore;
    int64_t max_mib;
};

#define OPTION(member) offsetof(struct recover_options, member), .flag_only = true

static const struct setting settings[] = {
    { "output", SETTING_TEXT, OPTION(output), .letter = 'o', .value_name = "FILE",
      .help = "Where to write the bundle" },
    { "restore", SETTING_TEXT, OPTION(restore), .value_name = "FILE",
      .help = "Unpack this bundle into DIR, which must be new or empty" },
    BUNDLE_LIMIT_FLAG(offsetof(struct recover_options, max_mib)),
    { 0 },
};

static json_t *view_folders(const struct manifest *manifest, const char *root, struct arena *arena)
{
    static const char *const kinds[] = {
        [FOLDER_REPO] = "repository",
        [FOLDER_BARE] = "bare repository",
        [FOLDER_LOOSE] = "other files",
    };
    json_t *folders = json_array();
    for (size_t i = 0; i < manifest->count; i++) {
        const struct folder *folder = &manifest->folders[i];
        size_t files = folder_count(folder, RECORD_FILE) + folder_count(folder, RECORD_LINK);
        json_array_append_new(
            folders,
            json_pack("{so ss sI sI}", "path",
                      json_repaired(arena_printf(arena, "%s/%s", root, folder->path)), "kind",
                      kinds[folder->kind], "refs", (json_int_t)folder_count(folder, RECORD_REF),
                      "files", (json_int_t)files));
    }
    return folders;
}

static void print_result(const struct call *call, const json_t *result)
{
    static const struct column columns[] = {
        { "FOLDER", "path" }, { "KIND", "kind" }, { "REFS", "refs" }, { "FILES", "files" }, { 0 },
    };
    if (call->json)
        json_print(result);
    else
        table_print(columns, json_object_get(result, "folders"), "there was no work in it");
}

static int restore_bundle(struct call *call, struct error *err)
{
    const struct recover_options *options = call->options;
    auto_stream FILE *bundle = fopen(options->restore, "rbe");
    if (!bundle)
        return error_system(err, "open %s", options->restore);
    struct restore restore = { call->arena, bundle, .max_len = options->max_mib * (int64_t)MIB };
    if (restore_into(&restore, call->operands[0], err) < 0)
        return error_wrap(err, "restore %s", options->restore);

    auto_json json_t *result = json_pack(
        "{so}", "folders", view_folders(&restore.manifest, call->operands[0], call->arena));
    print_result(call, result);
    return 0;
}

/* ---- Keeping the sandbox awake and alive meanwhile ---- */

struct visit {
    bool is_held;     /* we have marked it as kept */
    bool was_resumed; /* by us */
    bool keeps_memory;
};

static int send_body(const struct call *call, const char *method, const char *suffix, json_t *body,
                     struct error *err)
{
    auto_json json_t *owned = body;
    return call_sandbox(call, method, suffix, owned, NULL, err);
}

static int resume(const struct call *call, struct error *err)
{
    auto_json json_t *body = json_pack("{si}", "timeout", AWAKE_S);
    auto_exchange struct exchange exchange = {
        call->client, "POST", rest_sandbox_path(call->client, call->operands[0], "/connect")
    };
    if (rest_perform(&exchange, body, NULL, err) == 0)
        return 0;
    /* A quota may allow less, and then the API knows how much. */
    return exchange_status(&exchange) == error_form(ERR_INVALID)->http_status
               ? send_body(call, "POST", "/connect", json_object(), err)
               : -1;
}

static bool has_our_hold(const json_t *sandbox)
{
    const json_t *metadata = json_object_get(sandbox, "metadata");
    return text_equal(json_text_at(metadata, "kept_reason"), HOLD_REASON);
}

static int visit_begin(const struct call *call, const json_t *sandbox, struct visit *visit,
                       struct error *err)
{
    /* Ours may be left over from a run that was killed. */
    if (!json_is_true(json_object_get(sandbox, "kept")) || has_our_hold(sandbox)) {
        if (send_body(call, "PUT", "/metadata", json_pack("{ss}", "kept_reason", HOLD_REASON), err))
            return -1;
        visit->is_held = true;
    }
    if (!text_equal(json_text_at(sandbox, "state"), "paused"))
        return 0;
    visit->keeps_memory = text_equal(json_text_at(sandbox, "pauseMode"), "full");
    visit->was_resumed = resume(call, err) == 0;
    return visit->was_resumed ? 0 : -1;
}

static int visit_end(const struct call *call, const struct visit *visit, struct error *err)
{
    if (visit->was_resumed &&
        send_body(call, "POST", "/pause", json_pack("{sb}", "memory", visit->keeps_memory), err) &&
        err->code != ERR_CONFLICT)
        return -1;
    auto_json json_t *now = NULL;
    if (!visit->is_held)
        return 0;
    if (call_sandbox(call, "GET", "", NULL, &now, err) < 0)
        return -1;
    /* Somebody may have given a reason of their own meanwhile. */
    if (!has_our_hold(now))
        return 0;
    return send_body(call, "PUT", "/metadata", json_pack("{sn}", "kept_reason"), err);
}

/* ---- The bundle ---- */

static void remove_draft(void *path)
{
    unlink(path);
}

/* It takes the place of `path` only once it is verified, so a failure spoils no older bundle. */
static FILE *open_draft(const char *path, struct arena *arena, const char **name, struct error *err)
{
    struct stat status;
    if (text_equal(path, "-") || (stat(path, &status) == 0 && !S_ISREG(status.st_mode))) {
        error_format(err, ERR_INVALID, "--output must name a file, which %s is not", path);
        return NULL;
    }
    char *draft = arena_printf(arena, "%s.XXXXXX", path);
    int fd = mkostemp(draft, O_CLOEXEC);
    if (fd < 0) {
        error_format_system(err, "create %s", path);
        return NULL;
    }
    arena_defer(arena, remove_draft, draft);
    *name = draft;
    return fdopen(fd, "r+");
}

static int save(const struct call *call, FILE *file, const char *draft, json_t *result,
                struct error *err)
{
    const struct recover_options *options = call->options;
    auto_arena struct arena arena = { 0 };
    const struct envd sandbox = { call->client, call->operands[0], "root" };
    struct restore trial = { &arena, file, dirname(arena_strdup(&arena, options->output)),
                             options->max_mib * (int64_t)MIB };
    if (bundle_write(&(struct place){ &sandbox, "" }, file, trial.max_len, err) < 0)
        return -1;
    if (restore_unpack(&trial, err) < 0)
        return error_wrap(err, "verify the bundle");
    if (fsync(fileno(file)) < 0 || rename(draft, options->output) < 0)
        return error_system(err, "write %s", options->output);
    json_object_set_new(result, "folders", view_folders(&trial.manifest, "", &arena));
    return file_sync(AT_FDCWD, trial.beside, err);
}

/* The node sets the mark only if the work is still as it was before the copy began. */
static int save_and_mark(const struct call *call, FILE *file, const char *draft, json_t *result,
                         struct error *err)
{
    auto_json json_t *before = NULL;
    auto_json json_t *after = NULL;
    if (call_sandbox(call, "POST", "/survey", NULL, &before, err) < 0 ||
        save(call, file, draft, result, err) < 0)
        return -1;
    auto_json json_t *claim = json_pack("{ss}", "digest", json_text_at(before, "digest"));
    if (call_sandbox(call, "PUT", "/recovered", claim, &after, err) < 0)
        return error_wrap(err, "the bundle is written, but the sandbox is not marked as recovered");
    json_object_set(result, "recoveredAt", json_object_get(after, "recoveredAt"));
    return 0;
}

static int recover(struct call *call, struct error *err)
{
    const struct recover_options *options = call->options;
    const char *draft;
    auto_stream FILE *file = open_draft(options->output, call->arena, &draft, err);
    auto_json json_t *sandbox = NULL;
    if (!file || call_sandbox(call, "GET", "", NULL, &sandbox, err) < 0)
        return -1;
    /* A name could pass to another sandbox meanwhile. */
    call->operands[0] = arena_strdup(call->arena, json_text_at(sandbox, "sandboxID"));

    auto_json json_t *result = json_pack("{ss so}", "sandboxID", call->operands[0], "file",
                                         json_repaired(options->output));
    struct visit visit = { 0 };
    struct error late;
    bool has_failed = visit_begin(call, sandbox, &visit, err) < 0 ||
                      save_and_mark(call, file, draft, result, err) < 0;
    if (visit_end(call, &visit, &late) < 0)
        output_notice("the sandbox may still be running or kept: %s", late.message);
    if (has_failed)
        return -1;
    print_result(call, result);
    if (!call->json)
        output_line("%s is verified, and the sandbox is marked as recovered", options->output);
    return 0;
}

static bool is_offline(const void *untyped)
{
    const struct recover_options *options = untyped;
    return !options->output || options->restore;
}

static int run_recover(struct call *call, struct error *err)
{
    const struct recover_options *options = call->options;
    if (!options->output == !options->restore)
        return error_set(err, ERR_INVALID, "give either SANDBOX -o FILE, or --restore FILE DIR");
    program_defer_signals();
    return options->restore ? restore_bundle(call, err) : recover(call, err);
}

const struct verb verb_recover = {
    .name = "recover",
    .operands = "SANDBOX -o FILE | --restore FILE DIR",
    .min_operands = 1,
    .max_operands = 1,
    .summary =
        "Save all of a sandbox's work in a verified bundle, or unpack one\n\n"
        "A bundle holds every repository's branches, stashes, index and files, and the\n"
        "files beside them, but none that git ignores. Once it is verified, cleanup may\n"
        "kill the sandbox even if it is kept.",
    .settings = settings,
    .options_size = sizeof(struct recover_options),
    .is_offline = is_offline,
    .run = run_recover,
};
