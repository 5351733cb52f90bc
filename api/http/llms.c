#include "http/llms.h"

/* Links are relative, so that the page is right under each of the API's names. */
static const char page[] =
    "# Paddock\n"
    "\n"
    "> A self-hosted sandbox cloud for AI agents. It gives you an isolated Linux machine in which\n"
    "> to run commands, move files and serve ports, and which you can pause, snapshot and fork.\n"
    "\n"
    "Send an API key as X-API-Key or Authorization: Bearer. MCP clients may sign in by OAuth.\n"
    "\n"
    "- Every sandbox has a deadline. One made over MCP pauses then, and the next call wakes it;\n"
    "  one made over REST is killed, unless it asked to pause.\n"
    "- Set the metadata keys owner_lane and task_id when you create one. Cleanup goes by them, "
    "and\n"
    "  leaves alone what nobody owns.\n"
    "- Kill a sandbox when its task is done. If it holds work that is pushed nowhere, set the\n"
    "  metadata keys kept_reason and kept_until instead.\n"
    "- The E2B SDKs work unchanged: point E2B_API_URL and E2B_SANDBOX_URL at this server.\n"
    "\n"
    "## MCP\n"
    "\n"
    "Streamable HTTP without sessions: POST JSON-RPC, beginning with tools/list.\n"
    "\n"
    "- [Fleet](/mcp): any number of sandboxes, by id. Begin with `sandbox_create` or\n"
    "  `sandbox_workspace`, then `sandbox_exec`.\n"
    "- [Bound](/mcp/sandbox): the one sandbox that the header X-Sandbox-Name names. Begin with\n"
    "  `create_sandbox`, then `exec`.\n"
    "- [Code](/mcp/code): `execute_code` runs a program in a fresh sandbox without a network.\n"
    "- [Named](/mcp/named): sandboxes by name. Begin with `create_sandbox`, then `exec_command`.\n"
    "\n"
    "## REST\n"
    "\n"
    "- [OpenAPI](/openapi.json): every route, with its arguments and the scope that it needs\n"
    "- [Templates](/templates): what a sandbox can start from\n"
    "- [Languages](/v1/languages): what POST /v1/execute runs\n";

static int handle_page(struct request *req, UNUSED void *args, UNUSED struct error *err)
{
    return reply_bytes(req, 200, "text/plain; charset=utf-8",
                       (struct bytes){ page, sizeof page - 1 });
}

static const struct action llms_action = { "llms", "Describe this server to a model.",
                                           SCOPE_PUBLIC };

const struct route llms_routes[] = {
    { "GET", "/llms.txt", &llms_action, handle_page, 200 },
    { 0 },
};
