#include "service/create.h"

#include "base/id.h"
#include "base/text.h"
#include "service/blueprint.h"
#include "service/create_fields.h"
#include "service/name.h"
#include "service/quota.h"
#include "service/region.h"
#include "service/template.h"
#include "service/type.h"
#include "wire/guest.h"

#define GPU_RUNTIME "container"
#define UNWATCHED_TIMEOUT_S (24 * 3600)
#define NAMED_IDLE_TIMEOUT_S 900

static int choose_expiry(const struct create_args *args, Control__Expiry *out, struct error *err)
{
    bool pauses = VALUE_OR(args->auto_pause, args->name || args->lasting);
    bool keeps_memory = VALUE_OR(args->auto_pause_memory, true);
    if (!pauses && !keeps_memory)
        return error_set(err, ERR_INVALID, "autoPauseMemory: false needs autoPause");

    Control__Expiry implied = !pauses        ? CONTROL__EXPIRY__KILL
                              : keeps_memory ? CONTROL__EXPIRY__PAUSE
                                             : CONTROL__EXPIRY__PAUSE_DISK;
    *out = VALUE_OR(args->timers.on_timeout, implied);
    if ((args->auto_pause.set || args->auto_pause_memory.set) && *out != implied)
        return error_set(err, ERR_INVALID, "on_timeout and autoPause disagree");
    return 0;
}

static int choose_timers(const struct caller *caller, const struct create_args *args,
                         struct blueprint *plan, struct error *err)
{
    const struct timer_args *timers = &args->timers;
    Control__Policy *policy = &plan->policy;
    control__policy__init(policy);
    if (choose_expiry(args, &policy->on_deadline, err) < 0 ||
        quota_check_timeout(caller, timers->timeout_s, err) < 0)
        return -1;

    policy->idle_timeout_s =
        VALUE_OR(timers->idle_timeout_s, args->name ? NAMED_IDLE_TIMEOUT_S : 0);
    policy->on_idle = VALUE_OR(timers->on_idle, CONTROL__EXPIRY__PAUSE);
    policy->idle_waits_for_commands = timers->idle_waits.value;
    policy->max_lifetime_s = timers->max_lifetime_s.value;
    policy->paused_retention_s =
        VALUE_OR(timers->paused_retention_s, args->name ? 0 : DEFAULT_RETENTION_S);

    bool usually_wakes = (args->name || args->lasting) && !policy_drops_memory(policy);
    policy->auto_resume = VALUE_OR(timers->auto_resume, usually_wakes);
    if (policy_check_waking(policy, err) < 0)
        return -1;

    int64_t usual_s = args->lasting ? LASTING_TIMEOUT_S : DEFAULT_TIMEOUT_S;
    if (policy->idle_timeout_s)
        usual_s = policy->idle_waits_for_commands ? UNWATCHED_TIMEOUT_S : 0;
    plan->timeout_s = quota_timeout(caller, timers->timeout_s, usual_s);
    if (!plan->timeout_s && policy->idle_waits_for_commands)
        return error_set(err, ERR_INVALID,
                         "idle_waits_for_commands needs a timeout, as a command may never end");
    if (!plan->timeout_s && !policy->idle_timeout_s)
        return error_set(err, ERR_INVALID,
                         "a timeout of 0 needs idle_timeout_seconds: "
                         "every sandbox runs under one or the other");
    return 0;
}

/* Cards are sold by the decimal gigabyte: one of "80 GB" has less than 80 GiB to give. */
static int choose_gpus(const struct create_args *args, const struct template_record *source,
                       Control__Resources *size, struct error *err)
{
    uint32_t usual = MAX(source->resources->gpu_count, source->image->gpu_count);
    size->gpu_count = VALUE_OR(args->gpu_count, usual ?: args->vram_gb.set);
    size->gpu_memory_mib = args->vram_gb.set ? (uint64_t)args->vram_gb.value * 1000000000 / MIB
                                             : source->resources->gpu_memory_mib;
    if (args->vram_gb.set && !size->gpu_count)
        return error_set(err, ERR_INVALID, "vram_gb needs a gpu_count of at least 1");
    return 0;
}

static int choose_size(struct call *call, const struct create_args *args,
                       const struct template_record *source, struct blueprint *plan,
                       struct error *err)
{
    const Control__Resources *usual = source->resources;
    plan->sandbox.type = args->type ?: source->type ?: args->usual_type ?: template_type(source);
    struct type_list types;
    if (type_list(call, &types, err) < 0 ||
        type_check_offered(&types, args->cpu_count.value, args->memory_mib.value, err) < 0)
        return -1;
    if (!text_equal(plan->sandbox.type, source->type)) {
        const struct sandbox_type *type = type_pick(&types, plan->sandbox.type, err);
        usual = type ? &type->resources : args->own_size;
        if (!usual)
            return -1;
    }

    Control__Resources *size = arena_memdup(call->arena, usual, sizeof *usual);
    size->cpu_count = VALUE_OR(args->cpu_count, size->cpu_count);
    size->memory_mib = VALUE_OR(args->memory_mib, (int64_t)size->memory_mib);
    plan->sandbox.resources = size;
    if (choose_gpus(args, source, size, err) < 0)
        return -1;

    const Control__Resources *saved = source->resources;
    bool resized = size->cpu_count != saved->cpu_count || size->memory_mib != saved->memory_mib;
    if (source->type &&
        (size->disk_mib != saved->disk_mib || (resized && source->artifact->has_memory)))
        return error_set(err, ERR_INVALID, "%s '%s' starts only at its own size, type %s",
                         source->build_id ? "template" : "snapshot", args->template_ref,
                         source->type);
    return 0;
}

static int choose_runtime(const struct create_args *args, const struct template_record *source,
                          struct blueprint *plan, struct error *err)
{
    const char *pinned = source->artifact->runtime;
    plan->runtime = args->runtime.set ? runtime_names[args->runtime.value] : pinned;
    if (*pinned && !text_equal(plan->runtime, pinned))
        return error_set(err, ERR_INVALID, "template '%s' needs the runtime %s, not %s",
                         args->template_ref, pinned, plan->runtime);
    if (!plan->sandbox.resources->gpu_count)
        return 0;
    if (*plan->runtime && !text_equal(plan->runtime, GPU_RUNTIME))
        return error_set(err, ERR_INVALID, "GPUs need the runtime " GPU_RUNTIME ", not %s",
                         plan->runtime);
    plan->runtime = GPU_RUNTIME;
    return 0;
}

static int choose_environment(struct call *call, const struct create_args *args,
                              const struct template_record *source, Stored__Config *config,
                              struct error *err)
{
    Stored__Config inherited;
    if (name_check_variables(&args->env, err) < 0 ||
        template_config(call, source, &inherited, err) < 0)
        return -1;

    config->user = inherited.user;
    config->workdir = inherited.workdir;
    config->env = ARENA_NEW(call->arena, char *, inherited.n_env + args->env.count);
    for (size_t i = 0; i < inherited.n_env; i++)
        config->env[config->n_env++] = inherited.env[i];
    for (size_t i = 0; i < args->env.count; i++) {
        struct pair variable = args->env.items[i];
        config->env[config->n_env++] =
            arena_printf(call->arena, "%s=%s", variable.key, variable.value);
    }
    return 0;
}

static int choose_network(struct arena *arena, const struct network_args *args,
                          struct blueprint *plan, struct error *err)
{
    static const char host_characters[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789.-_:[]${}";
    const char *mask = args->mask_request_host ? args->mask_request_host : "";
    if (mask[strspn(mask, host_characters)])
        return error_set(err, ERR_INVALID, "network.maskRequestHost is not a host name");
    if (!VALUE_OR(args->expose_localhost_ports, true))
        return error_set(err, ERR_UNSUPPORTED,
                         "network.exposeLocalhostPorts: false is not supported by Paddock");

    Stored__Config *config = &plan->config;
    plan->has_traffic_token = !VALUE_OR(args->allow_public_traffic, true);
    config->mask_request_host = (char *)mask;
    config->https_ports = ARENA_NEW(arena, uint32_t, args->https_ports.count);
    for (size_t i = 0; i < args->https_ports.count; i++) {
        const char *text = args->https_ports.items[i];
        uint16_t port;
        if (!text_to_port(text, &port) || port == GUEST_PORT)
            return error_set(err, ERR_INVALID, "network.httpsPorts cannot hold %s", text);
        config->https_ports[config->n_https_ports++] = port;
    }
    return 0;
}

static int find_source(struct call *call, const struct create_args *args, const char **region,
                       struct template_record *out, struct error *err)
{
    struct call there = *call;
    if (args->region && region_enter(&there, args->region, err) < 0)
        return -1;
    if (args->source)
        *out = *args->source;
    else if (template_find(&there, args->template_ref, out, err) < 0)
        return -1;
    *region = call_region(&there);
    return template_check_region(call, out, *region, err);
}

/* Commands run as the template has them, whatever this sandbox's own variables. */
static const Build__Startup *startup_of(const Control__Template *image, struct arena *arena)
{
    if (!image->startup)
        return NULL;
    Build__Startup *startup = arena_memdup(arena, image->startup, sizeof *startup);
    startup->context = MESSAGE_NEW(arena, build__context);
    startup->context->user = image->user;
    startup->context->workdir = image->workdir;
    startup->context->env = image->env;
    startup->context->n_env = image->n_env;
    return startup;
}

static int draw_up(struct call *call, struct create_args *args, struct blueprint *plan,
                   struct error *err)
{
    if (create_args_apply_metadata(args, call->arena, err) < 0 ||
        (args->name && name_check_label("name", args->name, err) < 0))
        return -1;
    if (text_is_empty(args->template_ref))
        args->template_ref = DEFAULT_TEMPLATE;

    struct template_record source;
    const char *region;
    if (find_source(call, args, &region, &source, err) < 0)
        return -1;
    plan->sandbox = (struct sandbox){
        .region = region,
        .name = args->name,
        .template_id = source.public_id,
        .template_name = source.name,
        .artifact_id = source.artifact_id,
        .metadata = args->metadata,
    };
    plan->home_region = source.region;
    plan->startup = startup_of(source.image, call->arena);
    plan->has_access_token = VALUE_OR(args->secure, true);
    stored__config__init(&plan->config);

    if (choose_timers(&call->caller, args, plan, err) < 0 ||
        choose_size(call, args, &source, plan, err) < 0 ||
        choose_runtime(args, &source, plan, err) < 0 ||
        choose_environment(call, args, &source, &plan->config, err) < 0 ||
        egress_choose(call, &args->network.egress, &plan->sandbox.egress, err) < 0)
        return -1;
    if (args->egress)
        plan->sandbox.egress = args->egress;
    return choose_network(call->arena, &args->network, plan, err);
}

/* Returns 1 and the launch of an earlier request under the same key, 0 if there was none, or -1. */
static int find_earlier(struct call *call, const struct blueprint *plan, struct launch *out,
                        struct error *err)
{
    if (!plan->idempotency_key)
        return 0;
    struct error lookup;
    struct keyed_operation earlier;
    auto_store struct store *db = store_acquire(call->app->pool, &lookup);
    if (!db || store_operation_by_key(db, call->caller.tenant_id, plan->idempotency_key,
                                      call->arena, &earlier, &lookup) < 0)
        return lookup.code == ERR_NOT_FOUND ? 0 : error_set(err, lookup.code, "%s", lookup.message);

    if (!secret_equal(earlier.request_hash.data, earlier.request_hash.len, plan->request_hash.data,
                      plan->request_hash.len))
        return error_set(err, ERR_KEY_MISMATCH,
                         "that Idempotency-Key was used for another request");
    *out = (struct launch){ earlier.sandbox_id,
                            operation_adopt(earlier.id, CONTROL__OPERATION__KIND_START) };
    return 1;
}

static int launch_once(struct call *call, struct create_args *args, struct launch *out,
                       struct error *err)
{
    struct blueprint plan = { .idempotency_key = args->idempotency_key };
    if (args->idempotency_key)
        plan.request_hash = keyring_fingerprint(&call->app->keyring, args->request, call->arena);

    /* Before anything else, since a repeat is answered even if its template has gone since. */
    int earlier = find_earlier(call, &plan, out, err);
    if (earlier != 0)
        return earlier < 0 ? -1 : 0;
    if (draw_up(call, args, &plan, err) < 0)
        return -1;
    if (blueprint_launch(call, &plan, out, err) == 0)
        return 0;
    /* A concurrent repeat may have won. */
    return err->code == ERR_EXISTS && find_earlier(call, &plan, out, err) > 0 ? 0 : -1;
}

int sandbox_create(struct call *call, struct create_args *args, struct sandbox *out,
                   struct error *err)
{
    struct launch launch;
    if (launch_once(call, args, &launch, err) < 0)
        return -1;
    return launch_await(call, &launch, out, err);
}
