#include "service/build_start.h"

#include "base/id.h"
#include "base/text.h"
#include "service/operation.h"
#include "service/quota.h"
#include "store/build_files.h"
#include "stored.pb-c.h"

#define BUILD_TIMEOUT_S 3600
#define MAX_COMMAND_BYTES (127 * KIB) /* one argument of exec */
#define MAX_ORDER_BYTES (900 * KIB)   /* a node takes calls of up to 1 MiB */
/* What the SDKs build on unless told otherwise. */
#define SDK_BASE_IMAGE "e2bdev/base"
#define REFERENCE_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-/:@"

#define AT(member) offsetof(struct recipe_args, member)

static const struct field registry_fields[] = {
    { "type", FIELD_TEXT, AT(registry_type), "Only `registry` is supported." },
    { "username", FIELD_TEXT, AT(username), "For the registry." },
    { "password", FIELD_TEXT, AT(password), "For the registry.", .max = 16 * KIB },
    { 0 },
};

const struct field recipe_fields[] = {
    { "fromImage", FIELD_TEXT, AT(from_image), "An image in a registry.", .max = 512 },
    { "fromImageHash", FIELD_TEXT, AT(image_hash),
      "An uploaded image; fromImage is then oci-archive or docker-archive, perhaps with a :name." },
    { "fromImageRegistry", FIELD_OBJECT, 0, "How to sign in.", .members = registry_fields },
    { "fromTemplate", FIELD_TEXT, AT(from_template), "A template, in place of an image." },
    { "startCmd", FIELD_TEXT, AT(start_command), "Is running in every new sandbox.",
      .max = MAX_COMMAND_BYTES },
    { "readyCmd", FIELD_TEXT, AT(ready_command), "Succeeds once that is ready.",
      .max = MAX_COMMAND_BYTES },
    { "force", FIELD_BOOL, AT(force), "Takes nothing from the cache." },
    { 0 },
};

static const char *const kind_names[] = {
    [BUILD__KIND__RUN] = "RUN",         [BUILD__KIND__COPY] = "COPY", [BUILD__KIND__ENV] = "ENV",
    [BUILD__KIND__WORKDIR] = "WORKDIR", [BUILD__KIND__USER] = "USER", NULL,
};

static const struct {
    size_t least, most;
    const char *form;
} kind_args[] = {
    [BUILD__KIND__RUN] = { 1, 2, "a command, and perhaps a user" },
    [BUILD__KIND__COPY] = { 2, 4, "a source and a destination, and perhaps an owner and a mode" },
    [BUILD__KIND__ENV] = { 2, SIZE_MAX, "names and values in turn" },
    [BUILD__KIND__WORKDIR] = { 1, 1, "a folder" },
    [BUILD__KIND__USER] = { 1, 1, "a user" },
};

const struct field step_fields[] = {
    { "type", FIELD_CHOICE, offsetof(struct step_args, kind), "What the step does.",
      .choices = kind_names, .required = true },
    { "filesHash", FIELD_TEXT, offsetof(struct step_args, files_hash), "What a COPY copies." },
    { "force", FIELD_BOOL, offsetof(struct step_args, force), "Runs it and all later ones anew." },
    { "forceUpload", FIELD_BOOL, offsetof(struct step_args, force_upload), "The same." },
    { 0 },
};

static const struct field start_fields[] = {
    TEMPLATE_FIELD(struct build_start_args),
    BUILD_ID_FIELD(struct build_start_args),
    { 0 },
};

const struct action build_start_action = {
    "build.start",
    "Start a build. The body is its recipe: fromImage or fromTemplate, steps, startCmd, readyCmd.",
    SCOPE_TEMPLATE_WRITE,
    start_fields,
    sizeof(struct build_start_args),
};

/* A build's order, as it is drawn up. */
struct draft {
    struct call *call;
    struct build build;
    Control__Start start;
    Build__Recipe recipe;
};

static char *text_or_empty(const char *text)
{
    return (char *)(text ? text : "");
}

static Build__File *find_file(struct draft *draft, const char *hash, struct error *err)
{
    struct call *call = draft->call;
    const char *id, *name_id = draft->build.name.id;
    auto_store struct store *db = store_acquire(call->app->pool, err);
    if (!db || store_build_file_use(db, name_id, hash, call->arena, &id, err) < 0) {
        err->code = err->code == ERR_NOT_FOUND ? ERR_INVALID : err->code;
        return NULL;
    }
    Build__File *file = MESSAGE_NEW(call->arena, build__file);
    file->id = (char *)id;
    /* The hash is the client's word, so it counts only for the template that it was given for. */
    file->fingerprint = arena_printf(call->arena, "%s/%s", name_id, hash);
    return file;
}

/* ---- Steps ---- */

static int check_args(Build__Kind kind, const struct texts *args, struct error *err)
{
    if (args->count < kind_args[kind].least || args->count > kind_args[kind].most ||
        !*args->items[0] || (kind == BUILD__KIND__ENV && args->count % 2) ||
        (kind == BUILD__KIND__COPY && !*args->items[1]))
        return error_set(err, ERR_INVALID, "%s takes %s", kind_names[kind], kind_args[kind].form);
    for (size_t i = 0; i < args->count; i++) {
        if (strlen(args->items[i]) > MAX_COMMAND_BYTES)
            return error_set(err, ERR_INVALID, "an argument can have at most %zu bytes",
                             MAX_COMMAND_BYTES);
    }
    const char *mode = kind == BUILD__KIND__COPY && args->count == 4 ? args->items[3] : "";
    if (mode[strspn(mode, "01234567")] || strtoul(mode, NULL, 8) > 07777)
        return error_set(err, ERR_INVALID, "a mode is octal, such as 0755, not '%s'", mode);
    return 0;
}

static Build__Step *step_of(struct draft *draft, const struct step_args *given, struct error *err)
{
    Build__Step *step = MESSAGE_NEW(draft->call->arena, build__step);
    step->kind = (Build__Kind)given->kind.value;
    step->args = (char **)given->args.items;
    step->n_args = given->args.count;
    step->force = given->force.value || given->force_upload.value;
    if (check_args(step->kind, &given->args, err) < 0)
        return NULL;
    if (step->kind != BUILD__KIND__COPY)
        return step;
    step->file = find_file(draft, text_or_empty(given->files_hash), err);
    return step->file ? step : NULL;
}

static int choose_steps(struct draft *draft, const struct recipe_args *args, struct error *err)
{
    Build__Recipe *recipe = &draft->recipe;
    recipe->steps = ARENA_NEW(draft->call->arena, Build__Step *, args->step_count);
    for (; recipe->n_steps < args->step_count; recipe->n_steps++) {
        size_t i = recipe->n_steps;
        if (!(recipe->steps[i] = step_of(draft, &args->steps[i], err)))
            return error_wrap(err, "step %zu", i + 1);
    }
    return 0;
}

/* ---- The base ---- */

static bool is_word_before_colon(const char *text, const char *word)
{
    const char *rest = text_after(text, word);
    return rest && (!*rest || *rest == ':');
}

static int choose_image(struct draft *draft, const struct recipe_args *args, struct error *err)
{
    const char *reference = args->from_image;
    bool is_archive = is_word_before_colon(reference, "oci-archive") ||
                      is_word_before_colon(reference, "docker-archive");
    if (reference[strspn(reference, REFERENCE_CHARACTERS)] || strchr("._-/:@", reference[0]) ||
        strstr(reference, "://"))
        return error_set(err, ERR_INVALID, "'%s' is no image's name, such as debian:13", reference);
    if (is_archive != (args->image_hash != NULL))
        return error_set(err, ERR_INVALID,
                         "an archive is uploaded and named by fromImageHash, with fromImage "
                         "oci-archive or docker-archive; `paddock template build` does that");
    if (args->registry_type && !text_equal(args->registry_type, "registry"))
        return error_set(err, ERR_UNSUPPORTED,
                         "fromImageRegistry of type '%s' is not supported by Paddock: give that "
                         "registry's user name and token",
                         args->registry_type);

    Build__Image *image = draft->recipe.image = MESSAGE_NEW(draft->call->arena, build__image);
    image->reference = (char *)reference;
    image->username = text_or_empty(args->username);
    image->password = text_or_empty(args->password);
    return is_archive && !(image->archive = find_file(draft, args->image_hash, err)) ? -1 : 0;
}

static int choose_template(struct draft *draft, const char *reference, struct error *err)
{
    struct call *call = draft->call;
    struct template_record base;
    Stored__Config config;
    if (template_find(call, reference, &base, err) < 0 ||
        template_check_region(call, &base, draft->build.record.region, err) < 0 ||
        template_config(call, &base, &config, err) < 0)
        return -1;

    const char *pinned = base.artifact->runtime;
    if (*pinned && *draft->start.runtime && !text_equal(pinned, draft->start.runtime))
        return error_set(err, ERR_INVALID, "template '%s' needs the runtime %s, not %s", reference,
                         pinned, draft->start.runtime);
    if (*pinned)
        draft->start.runtime = (char *)pinned;
    if (base.type && base.resources->disk_mib < draft->start.resources->disk_mib)
        return error_set(err, ERR_INVALID,
                         "the disk of template '%s' cannot grow: build at its type, %s, and "
                         "without minFreeDiskMb",
                         reference, base.type);
    draft->start.artifact_id = (char *)base.artifact_id;
    draft->start.home_region = (char *)base.region;

    Build__Recipe *recipe = &draft->recipe;
    recipe->context = MESSAGE_NEW(call->arena, build__context);
    recipe->context->user = config.user;
    recipe->context->workdir = config.workdir;
    recipe->context->env = config.env;
    recipe->context->n_env = config.n_env;
    if (base.image->startup && !*recipe->start_command) {
        recipe->start_command = base.image->startup->command;
        if (!*recipe->ready_command)
            recipe->ready_command = base.image->startup->ready;
    }
    return 0;
}

static int choose_base(struct draft *draft, const struct recipe_args *args, struct error *err)
{
    if (text_is_empty(args->from_image) == text_is_empty(args->from_template))
        return error_set(err, ERR_INVALID, "give either fromImage or fromTemplate");
    if (!text_is_empty(args->from_template))
        return choose_template(draft, args->from_template, err);
    if (is_word_before_colon(args->from_image, SDK_BASE_IMAGE))
        return choose_template(draft, DEFAULT_TEMPLATE, err);
    return choose_image(draft, args, err);
}

/* ---- The order ---- */

static int submit(struct draft *draft, struct error *err)
{
    struct call *call = draft->call;
    const struct build_record *build = &draft->build.record;
    const char *base_id = draft->start.artifact_id;
    struct sandbox sandbox = {
        .id = arena_strdup(call->arena, id_new().text),
        .tenant_id = build->tenant_id,
        .region = build->region,
        .created_by = call->caller.key_id,
        .template_id = draft->build.name.id,
        .template_name = draft->build.name.name,
        .artifact_id = base_id,
        .type = build->type,
        .resources = build->resources,
    };
    /* It takes no streams, but one without a token would be open to strangers. */
    Stored__Config config = STORED__CONFIG__INIT;
    config.access_token = arena_strdup(call->arena, id_new().text);
    sandbox.sealed_config =
        keyring_seal(&call->app->keyring, sandbox.id, &config.base, call->arena);
    pairs_add(call->arena, &sandbox.metadata, "paddock.build", build->id);
    Control__Operation operation = OPERATION(START, start, &draft->start);
    const struct intent intent = { sandbox.id, &operation, *base_id ? base_id : NULL };

    struct tenant tenant;
    struct pending pending;
    auto_store struct store *db = store_acquire(call->app->pool, err);
    if (!db || store_begin(db, err) < 0 ||
        store_tenant_lock(db, build->tenant_id, call->arena, &tenant, err) < 0 ||
        quota_check_snapshots(call, db, &tenant, err) < 0 ||
        store_build_sandbox_insert(db, &sandbox, call->arena, err) < 0)
        return -1;
    draft->start.egress = (Control__Egress *)sandbox.egress;
    if (operation_submit(call, db, intent, &pending, err) < 0 ||
        store_build_begin(db, build->id, sandbox.id, pending.id, err) < 0 ||
        call_audit(call, db, sandbox.id, sandbox.template_name, err) < 0)
        return -1;
    call->had_effect = true;
    return store_commit(db, err);
}

int build_start(struct call *call, const struct build_start_args *args, struct error *err)
{
    struct draft draft = { call, .start = CONTROL__START__INIT, .recipe = BUILD__RECIPE__INIT };
    const struct build_record *build = &draft.build.record;
    if (build_check_caller(&call->caller, err) < 0 ||
        build_find(call, args->template_ref, args->build_id, &draft.build, err) < 0)
        return -1;

    draft.start.recipe = &draft.recipe;
    draft.start.runtime = (char *)build->runtime;
    draft.start.resources = (Control__Resources *)build->resources;
    draft.start.timeout_s = quota_timeout(&call->caller, (struct maybe_int){ 0 }, BUILD_TIMEOUT_S);
    /* A limited key shares no cache, or it could learn what its tenant's other builds did. */
    draft.recipe.cache_scope =
        (char *)(caller_is_confined(&call->caller) ? call->caller.key_id : build->tenant_id);
    draft.recipe.artifact_id = arena_strdup(call->arena, id_new().text);
    draft.recipe.start_command = text_or_empty(args->recipe.start_command);
    draft.recipe.ready_command = text_or_empty(args->recipe.ready_command);
    draft.recipe.force = args->recipe.force.value;
    if (choose_base(&draft, &args->recipe, err) < 0 || choose_steps(&draft, &args->recipe, err) < 0)
        return -1;
    if (control__start__get_packed_size(&draft.start) > MAX_ORDER_BYTES)
        return error_set(err, ERR_TOO_LARGE, "a recipe can have at most %zu bytes",
                         MAX_ORDER_BYTES);
    return submit(&draft, err);
}
