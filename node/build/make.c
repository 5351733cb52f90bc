/* From a base to a template: the steps, in a sandbox that is started only once one must run. */
#include <stdio.h>

#include "agent/inventory.h"
#include "base/text.h"
#include "build/build.h"
#include "build/console.h"
#include "build/plan.h"
#include "build/startup.h"
#include "depot/depot.h"
#include "relay/guest_call.h"

/* Writable and executable in every runtime, and no part of a saved disk. */
#define STEP_PROGRAM "/dev/shm/.paddock-step"
#define SYNC_TIMEOUT_MS 120000

struct making {
    struct build *build;
    struct artifact *base;
    const char *runtime;
    struct planned_step *steps; /* the recipe's, from 1; the base is 0 */
    const char *state_id;       /* the artifact that holds the disk as it now is */
    struct instance *instance;
};

static void making_release(struct making *making)
{
    instance_destroy(making->instance);
    artifact_free(making->base);
}

static void begin_step(struct making *making, size_t number)
{
    char step[sizeof making->build->transcript.step];
    snprintf(step, sizeof step, "%zu", number);
    transcript_begin(&making->build->transcript, step);
}

/* ---- The sandbox ---- */

static int boot(struct making *making, struct error *err)
{
    const struct build *build = making->build;
    const struct instance_spec spec = {
        .artifact_id = making->state_id,
        .runtime = making->runtime,
        .resources = resources_of_message(build->start->resources),
        .drop_memory = true,
        .egress = EGRESS_POLICY_OF(build->start->egress),
    };
    if (making->instance)
        return 0;
    making->instance = instance_start(build->config->host, &spec, build->patience.cancel_fd, err);
    if (!making->instance)
        return error_wrap(err, "start the build's sandbox");
    bool is_first_boot = !making->base->is_saved && making->state_id == making->base->id;
    return guest_prepare(making->instance, is_first_boot, build->patience.cancel_fd, err);
}

static struct artifact *save(struct making *making, const char *id, bool with_memory,
                             struct error *err)
{
    int cancel_fd = making->build->patience.cancel_fd;
    const struct instance_save order = { id, with_memory };
    if (boot(making, err) < 0 || (instance_runtime(making->instance)->virtual_machine &&
                                  guest_sync(making->instance, SYNC_TIMEOUT_MS, cancel_fd, err)))
        return NULL;
    auto_artifact struct artifact *saved = instance_save(making->instance, &order, cancel_fd, err);
    if (!saved || guest_set_clock(making->instance, cancel_fd, err) < 0)
        return NULL;
    return TAKE(saved);
}

/* ---- Steps ---- */

struct feeding {
    struct console *console;
    struct console_job *job;
};

static int feed(void *context, struct bytes data, struct error *err)
{
    const struct feeding *feeding = context;
    return data.len ? console_feed(feeding->console, feeding->job, data, err) : 0;
}

static int run_job(struct build *build, struct console *console, struct console_job *job,
                   const Build__File *input, struct error *err)
{
    job->takes_input = input;
    job->transcript = &build->transcript;
    if (console_start(console, job, err) < 0)
        return -1;
    if (input &&
        (build_fetch_file(build, input, feed, &(struct feeding){ console, job }, err) < 0 ||
         console_feed(console, job, (struct bytes){ "", 0 }, err) < 0))
        return -1;
    if (console_finish(console, job, err) < 0)
        return -1;
    *err = job->failure;
    return err->code ? -1 : 0;
}

static int run_command(struct build *build, struct console *console,
                       const struct planned_step *planned, struct error *err)
{
    Build__Context context = planned->context;
    if (*planned->args[1])
        context.user = (char *)planned->args[1];
    struct console_job job = { SHELL_COMMAND(planned->args[0]), &context };
    return run_job(build, console, &job, NULL, err);
}

static int run_step_program(struct build *build, struct console *console,
                            const struct planned_step *planned, struct error *err)
{
    const char *const *args = planned->args;
    const char *user = planned->context.user, *workdir = planned->context.workdir;
    const char *const *const commands[] = {
        [BUILD__KIND__COPY] =
            WORDS(STEP_PROGRAM, "copy", args[0], args[1], args[2], args[3], user, workdir),
        [BUILD__KIND__WORKDIR] = WORDS(STEP_PROGRAM, "workdir", workdir, user),
        [BUILD__KIND__USER] = WORDS(STEP_PROGRAM, "user", user),
    };
    auto_free char *program = xasprintf("%s/paddock-step", build->config->bin_dir);
    struct console_job job = { commands[planned->step->kind] };
    if (console_lend(console, program, STEP_PROGRAM, err) < 0 ||
        run_job(build, console, &job, planned->step->file, err) < 0)
        return -1;
    return console_remove(console, STEP_PROGRAM, err);
}

static int run_step(struct making *making, const struct planned_step *planned, struct error *err)
{
    struct build *build = making->build;
    auto_console struct console console = CONSOLE_CLOSED;
    if (boot(making, err) < 0 || console_open(&console, making->instance, build->patience, err) < 0)
        return -1;
    return planned->step->kind == BUILD__KIND__RUN
               ? run_command(build, &console, planned, err)
               : run_step_program(build, &console, planned, err);
}

static int cache_step(struct making *making, const struct planned_step *planned, struct error *err)
{
    /* What a like build has cached meanwhile stays, since that build may be about to read it. */
    const struct builder_config *config = making->build->config;
    if ((planned->is_forced || !cache_has_step(config, &planned->key)) &&
        artifact_discard(config->artifacts, planned->key.text, err) < 0)
        return -1;
    auto_artifact struct artifact *saved = save(making, planned->key.text, false, err);
    if (!saved && err->code != ERR_EXISTS)
        return error_wrap(err, "save the disk");
    /* If another build was just faster, its disk may differ from this one. */
    making->state_id = saved ? planned->key.text : NULL;
    return 0;
}

/* The number of the last step that need not run. */
static size_t skip_cached(struct making *making)
{
    const Build__Recipe *recipe = making->build->recipe;
    size_t last = 0;
    for (size_t number = 1; number <= recipe->n_steps; number++) {
        const struct planned_step *planned = &making->steps[number];
        if (planned->is_forced)
            break;
        if (planned->changes_disk && cache_has_step(making->build->config, &planned->key)) {
            making->state_id = planned->key.text;
            last = number;
        }
    }
    return last;
}

static int run_steps(struct making *making, struct error *err)
{
    size_t count = making->build->recipe->n_steps, last_cached = skip_cached(making);
    for (size_t number = 1; number <= count; number++) {
        const struct planned_step *planned = &making->steps[number];
        begin_step(making, number);
        transcript_say(&making->build->transcript, "info", "[%zu/%zu] %s%s", number, count,
                       number <= last_cached ? "CACHED " : "", planned->title);
        if (number > last_cached && planned->changes_disk &&
            (run_step(making, planned, err) < 0 || cache_step(making, planned, err) < 0))
            return error_wrap(err, "%s", planned->title);
    }
    return 0;
}

/* ---- Before and after them ---- */

static int find_base(struct making *making, struct error *err)
{
    struct build *build = making->build;
    const struct builder_config *config = build->config;
    const char *id = build->start->artifact_id;
    char damaged_id[ARTIFACT_ID_SIZE] = "";
    if (build->recipe->image)
        making->base = build_import(build, err);
    else if (depot_fetch(config->depot, build->start->home_region, id, build->patience.cancel_fd,
                         damaged_id, err) == 0)
        making->base = artifact_load(config->artifacts, id, err);
    if (!making->base)
        return -1;

    making->state_id = making->base->id;
    making->runtime = *build->start->runtime ? build->start->runtime
                                             : instance_host_runtime(config->host, 0)->name;
    return 0;
}

static int make_plan(struct making *making, struct error *err)
{
    struct build *build = making->build;
    const Build__Recipe *recipe = build->recipe;
    struct planned_step *base = making->steps =
        ARENA_NEW(&build->arena, struct planned_step, recipe->n_steps + 1);
    base->is_forced = recipe->force;
    build__context__init(&base->context);
    if (recipe->image) {
        base->context.user = making->base->user;
        base->context.env = making->base->env;
        base->context.n_env = making->base->env_count;
    } else if (recipe->context) {
        base->context = *recipe->context;
    }

    const char *size =
        arena_printf(&build->arena, "%ju", (uintmax_t)build->start->resources->disk_mib);
    const char *const origin[] = { recipe->cache_scope, making->base->id, making->runtime, size };
    for (size_t i = 0; i < ARRAY_LEN(origin); i++)
        base->key = cache_key_extend(base->key, origin[i]);

    for (size_t i = 0; i < recipe->n_steps; i++) {
        begin_step(making, i + 1);
        if (plan_step(&base[i], recipe->steps[i], &build->arena, &base[i + 1], err) < 0)
            return error_wrap(err, "%s", base[i + 1].title);
    }
    return 0;
}

static struct artifact *keep_disk(struct making *making, struct error *err)
{
    const struct build *build = making->build;
    const char *id = build->recipe->artifact_id;
    bool is_saved = making->state_id && making->state_id != making->base->id;
    return is_saved ? artifact_copy(build->config->artifacts, making->state_id, id, false, err)
                    : save(making, id, false, err);
}

/* Without saved memory, each sandbox starts anew from the disk as the steps left it. */
static struct artifact *keep_running(struct making *making, const Build__Startup *startup,
                                     struct error *err)
{
    struct build *build = making->build;
    if (boot(making, err) < 0)
        return NULL;
    bool saves_memory = instance_runtime(making->instance)->saves_memory;
    auto_artifact struct artifact *disk = saves_memory ? NULL : keep_disk(making, err);
    if (!saves_memory && !disk)
        return NULL;

    if (*startup->command)
        transcript_say(&build->transcript, "info", "Starting: %s", startup->command);
    if (*startup->ready)
        transcript_say(&build->transcript, "info", "Waiting for: %s", startup->ready);
    if (startup_run(making->instance, startup, build->patience, &build->transcript, err) < 0)
        return NULL;
    if (disk)
        transcript_say(&build->transcript, "info",
                       "The %s runtime cannot save memory: each sandbox will run the start command",
                       making->runtime);
    return disk ? TAKE(disk) : save(making, build->recipe->artifact_id, true, err);
}

static void describe(struct build *build, const struct artifact *result, Build__Startup startup,
                     Control__BuildOutcome *out)
{
    struct arena *arena = &build->arena;
    Control__Template template = CONTROL__TEMPLATE__INIT;
    template.artifact = inventory_artifact(result, arena);
    template.user = startup.context->user;
    template.workdir = startup.context->workdir;
    template.env = startup.context->env;
    template.n_env = startup.context->n_env;
    startup.context = NULL;
    template.startup = *startup.command || *startup.ready ? &startup : NULL;

    out->result = message_copy(arena, &template.base);
    out->root_id = arena_strdup(arena, result->template_id);
    out->resources = message_copy(arena, &build->start->resources->base);
    out->resources->disk_mib = result->resources.disk_mib;
}

int build_make(struct build *build, Control__BuildOutcome *out, struct error *err)
{
    __attribute__((cleanup(making_release))) struct making making = { build };
    transcript_begin(&build->transcript, STEP_BASE);
    if (patience_check(build->patience, err) < 0 || find_base(&making, err) < 0 ||
        make_plan(&making, err) < 0 || run_steps(&making, err) < 0)
        return -1;

    transcript_begin(&build->transcript, STEP_FINALIZE);
    Build__Startup startup = BUILD__STARTUP__INIT;
    startup.command = build->recipe->start_command;
    startup.ready = build->recipe->ready_command;
    startup.context = &making.steps[build->recipe->n_steps].context;
    auto_artifact struct artifact *result = *startup.command || *startup.ready
                                                ? keep_running(&making, &startup, err)
                                                : keep_disk(&making, err);
    if (!result)
        return -1;
    describe(build, result, startup, out);
    return 0;
}
