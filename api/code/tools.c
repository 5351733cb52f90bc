#include "code/tools.h"

#include "code/views.h"
#include "service/batch.h"

#define OUTPUT_BUDGET (24 * KIB)

static const struct shape execution_shape[] = {
    { "id", SHAPE_TEXT, OPTIONAL },
    { "status", SHAPE_TEXT },
    { "message", SHAPE_TEXT, OPTIONAL },
    { "language", SHAPE_TEXT },
    { "stdout", SHAPE_TEXT },
    { "stderr", SHAPE_TEXT },
    { "truncated", SHAPE_BOOL },
    { "exit_code", SHAPE_INT },
    { "execution_time_ms", SHAPE_INT },
    { "compile_time_ms", SHAPE_INT },
    { "memory_used_kb", SHAPE_INT },
    { 0 },
};

static const struct shape batch_shape[] = {
    { "results", SHAPE_OBJECT, REPEATED, execution_shape },
    { "total", SHAPE_INT },
    { "completed", SHAPE_INT },
    { "failed", SHAPE_INT },
    { 0 },
};

static json_t *failure(struct call *call, const struct error *err)
{
    if (err->code == ERR_NOT_FOUND)
        tool_advise(call, "Ask the user to run that command.");
    return NULL;
}

static json_t *run_execute(struct call *call, void *args, struct error *err)
{
    struct language_table table;
    struct execution execution;
    if (execution_prepare(call, &table, err) < 0 ||
        execution_run(call, &table, args, &execution, err) < 0)
        return failure(call, err);
    return view_execution(&execution, OUTPUT_BUDGET);
}

static json_t *run_batch(struct call *call, void *untyped, struct error *err)
{
    const struct batch_args *args = untyped;
    struct execution *executions;
    if (batch_run(call, args, &executions, err) < 0)
        return failure(call, err);
    return view_batch(executions, args->executions.count, OUTPUT_BUDGET);
}

static json_t *run_languages(struct call *call, UNUSED void *args, struct error *err)
{
    struct language_table table;
    return language_list(call, &table, err) < 0 ? failure(call, err) : view_languages(&table);
}

const struct tool execute_code_tool = {
    .name = "execute_code",
    .title = "Execute code",
    .description =
        "Compile and run one whole program in a fresh sandbox that is destroyed afterwards. It has "
        "no network and only the language's standard library, can write only to /tmp, and keeps "
        "nothing for the next call: print what you need. status is completed, compile_error, "
        "runtime_error, timeout, out_of_memory, output_limit or process_limit, and always comes "
        "with the output so far. Long output is shown by its two ends.",
    .action = &execution_action,
    .result = execution_shape,
    .run = run_execute,
};

static const struct tool execute_batch_tool = {
    .name = "execute_batch",
    .title = "Execute several programs",
    .description =
        "Run several programs as execute_code does, in parallel, each in a sandbox of its own. "
        "Results keep their order. One that cannot be run gets the status error and a message, and "
        "the others go on.",
    .action = &batch_action,
    .result = batch_shape,
    .run = run_batch,
};

static const struct tool list_languages_tool = {
    .name = "list_languages",
    .title = "List languages",
    .description = "List the languages of execute_code, with versions, aliases and an example.",
    .hints = READ_ONLY | IDEMPOTENT,
    .action = &language_list_action,
    .run = run_languages,
};

const struct toolset code_toolset = {
    .path = "/mcp/code",
    .instructions =
        "Paddock runs programs for you, each in a fresh sandbox without a network. Nothing lasts "
        "from one to the next, so send whole programs that print their results.",
    .tools = (const struct tool *const[]){ &list_languages_tool, &execute_code_tool,
                                           &execute_batch_tool, NULL },
};
