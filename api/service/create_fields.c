/* The arguments of a create. */
#include "service/create_fields.h"

#include "base/text.h"
#include "policy/cleanup.h"
#include "service/type.h"

#define AT(member) offsetof(struct create_args, member)

const char *const runtime_names[] = { "microvm", "gvisor", "container", NULL };

static const struct field network_fields[] = {
    { "allowPublicTraffic", FIELD_BOOL, AT(network.allow_public_traffic),
      "False makes every port ask for the sandbox's traffic token." },
    { "exposeLocalhostPorts", FIELD_BOOL, AT(network.expose_localhost_ports),
      "Only true is supported: a port is reached whichever address it listens on." },
    { "maskRequestHost", FIELD_TEXT, AT(network.mask_request_host),
      "The Host header that the sandbox's servers see; ${PORT} is expanded.", .max = 255 },
    { "httpsPorts", FIELD_LIST, AT(network.https_ports), "Ports on which the sandbox speaks TLS.",
      .max = 64 },
    EGRESS_FIELDS(AT(network.egress)),
    { 0 },
};

static const struct field auto_resume_fields[] = {
    { "enabled", FIELD_BOOL, AT(timers.auto_resume), "Whether traffic wakes it when paused." },
    { 0 },
};

static const struct field create_fields[] = {
    { "template", FIELD_TEXT, AT(template_ref), "A template or snapshot; base by default.",
      .rest_name = "templateID" },
    { "name", FIELD_TEXT, AT(name),
      "A name to use in place of the id. A named sandbox pauses when idle, wakes on use and is "
      "kept until it is killed." },
    { "type", FIELD_TEXT, AT(type), "Its size, such as small, default or large." },
    { "runtime", FIELD_CHOICE, AT(runtime), "What isolates it; by default the node's choice.",
      .choices = runtime_names },
    { "region", FIELD_TEXT, AT(region), "Where it runs; by default this host's region." },
    { "gpu_count", FIELD_INT, AT(gpu_count),
      "GPUs of its own, which make it a container. The template gpu has one by default.",
      .rest_name = "gpuCount", .max = 8 },
    { "vram_gb", FIELD_INT, AT(vram_gb), "The least memory that each GPU must have.",
      .rest_name = "vramGB", .min = 1, .max = 100000 },
    { "metadata", FIELD_MAP, AT(metadata), "Labels to find it by, such as its owner and task.",
      .max = MAX_METADATA_BYTES },
    { "env", FIELD_MAP, AT(env), "Environment variables for every command.", .rest_name = "envVars",
      .max = 256 * KIB },
    TIMER_FIELDS(AT(timers)),
    { "allow_internet_access", FIELD_BOOL, AT(network.egress.allow_internet),
      "False closes all outbound traffic." },
    { "auto_resume", FIELD_BOOL, AT(timers.auto_resume), "Whether a call wakes it when paused.",
      .audience = FOR_MCP },
    { "autoResume", FIELD_OBJECT, .members = auto_resume_fields, .audience = FOR_REST },
    { "autoPause", FIELD_BOOL, AT(auto_pause), "Whether the deadline pauses it.",
      .audience = FOR_REST },
    { "autoPauseMemory", FIELD_BOOL, AT(auto_pause_memory), "False keeps only the disk then.",
      .audience = FOR_REST },
    { "cpuCount", FIELD_INT, AT(cpu_count), "In place of the type's CPUs.", .min = 1, .max = 1024,
      .audience = FOR_REST },
    { "memoryMB", FIELD_INT, AT(memory_mib), "In place of the type's memory.",
      .min = MIN_MEMORY_MIB, .max = 16 * MIB, .audience = FOR_REST },
    { "secure", FIELD_BOOL, AT(secure), "False lets anybody who knows its id run commands.",
      .audience = FOR_REST },
    { "network", FIELD_OBJECT, .members = network_fields, .audience = FOR_REST },
    { "volumeMounts", FIELD_UNBUILT, .audience = FOR_REST },
    { "mcp", FIELD_OBJECT, .audience = FOR_REST,
      .help = "Carried out by the SDK itself, which runs the template's mcp-gateway." },
    { "iam", FIELD_UNBUILT, .audience = FOR_REST },
    { 0 },
};

const struct action sandbox_create_action = {
    "sandbox.create", "Start a sandbox.",         SCOPE_SANDBOX_CREATE,
    create_fields,    sizeof(struct create_args),
};

int create_args_apply_metadata(struct create_args *args, struct arena *arena, struct error *err)
{
    for (size_t i = 0; i < args->metadata.count; i++) {
        struct pair entry = args->metadata.items[i];
        const char *name = text_after(entry.key, OPTION_PREFIX);
        if (!name)
            continue;
        const struct field *field = field_find(create_fields, name, FOR_MCP);
        if (!field || field->type == FIELD_MAP)
            return error_set(err, ERR_INVALID, "metadata %s names no option of Paddock's",
                             entry.key);
        if (field_assign_text(field, entry.value, arena, args, err) < 0)
            return error_set(err, err->code, "metadata %s %s", entry.key, err->message);
    }
    return 0;
}
