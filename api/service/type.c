#include "service/type.h"

#include <inttypes.h>

#include "base/text.h"
#include "service/name.h"

#define DEFAULT_MAX_PROCESSES 512
#define AT(member) offsetof(struct type_args, member)

static const struct field put_fields[] = {
    { "name", FIELD_TEXT, AT(name), "The type's name.", .required = true },
    { "cpu_count", FIELD_INT, AT(cpu_count), "CPUs.", "cpuCount", 1, 1024, .required = true },
    { "memory_mb", FIELD_INT, AT(memory_mib), "Memory in MiB.", "memoryMB", MIN_MEMORY_MIB,
      16 * MIB, .required = true },
    { "disk_size_mb", FIELD_INT, AT(disk_mib), "Writable disk in MiB.", "diskSizeMB", 64, 16 * MIB,
      .required = true },
    { "max_processes", FIELD_INT, AT(max_processes), "Processes and threads; 512 by default.",
      "maxProcesses", 16, 1000000 },
    { 0 },
};

static const struct field delete_fields[] = {
    { "name", FIELD_TEXT, AT(name), "The type's name.", .required = true },
    { 0 },
};

const struct action type_list_action = {
    "type.list",
    "List the sizes that a sandbox can have.",
    SCOPE_SANDBOX_READ,
};
const struct action type_put_action = {
    "type.put", "Define or change a size.", SCOPE_FLEET, put_fields, sizeof(struct type_args),
};
const struct action type_delete_action = {
    "type.delete", "Stop offering a size.", SCOPE_FLEET, delete_fields, sizeof(struct type_args),
};

int type_list(struct call *call, struct type_list *out, struct error *err)
{
    auto_store struct store *db = store_acquire(call->app->pool, err);
    return db ? store_types_list(db, call->arena, &out->items, &out->count, err) : -1;
}

const struct sandbox_type *type_pick(const struct type_list *types, const char *name,
                                     struct error *err)
{
    auto_buffer struct buffer offered = { 0 };
    for (size_t i = 0; i < types->count; i++) {
        if (text_equal(types->items[i].name, name))
            return &types->items[i];
        buffer_printf(&offered, "%s%s", i ? ", " : "", types->items[i].name);
    }
    error_format(err, ERR_INVALID, "type must be one of %s, not '%s'", buffer_text(&offered), name);
    return NULL;
}

int type_check_offered(const struct type_list *types, int64_t cpu_count, int64_t memory_mib,
                       struct error *err)
{
    int64_t most_cpus = 0, most_memory_mib = 0;
    for (size_t i = 0; i < types->count; i++) {
        most_cpus = MAX(most_cpus, types->items[i].resources.cpu_count);
        most_memory_mib = MAX(most_memory_mib, (int64_t)types->items[i].resources.memory_mib);
    }
    if (cpu_count > most_cpus)
        return error_set(err, ERR_INVALID, "cpuCount can be at most %" PRId64, most_cpus);
    if (memory_mib > most_memory_mib)
        return error_set(err, ERR_INVALID, "memoryMB can be at most %" PRId64, most_memory_mib);
    return 0;
}

int type_put(struct call *call, const struct type_args *args, struct error *err)
{
    if (name_check_label("a type's name", args->name, err) < 0)
        return -1;
    struct sandbox_type type = { args->name, CONTROL__RESOURCES__INIT };
    type.resources.cpu_count = args->cpu_count.value;
    type.resources.memory_mib = args->memory_mib.value;
    type.resources.disk_mib = args->disk_mib.value;
    type.resources.max_processes = VALUE_OR(args->max_processes, DEFAULT_MAX_PROCESSES);

    auto_store struct store *db = store_acquire(call->app->pool, err);
    if (!db || call_audit(call, db, NULL, args->name, err) < 0)
        return -1;
    return store_type_put(db, &type, err);
}

int type_delete(struct call *call, const struct type_args *args, struct error *err)
{
    if (text_equal(args->name, DEFAULT_TYPE))
        return error_set(err, ERR_INVALID, "the type 'default' can be changed but not deleted");
    auto_store struct store *db = store_acquire(call->app->pool, err);
    if (!db || call_audit(call, db, NULL, args->name, err) < 0)
        return -1;
    return store_type_delete(db, args->name, err);
}
