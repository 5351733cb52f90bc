#include "verbs/common.h"

static int run_list(struct call *call, struct error *err)
{
    static const struct column columns[] = {
        { "ID", "appID" },
        { "NAME", "name" },
        { "RETURNS TO", "redirectsTo" },
        { "KEY", "keyID" },
        { "CONNECTED", "connectedAt", table_relative_time },
        { "REFRESHED", "refreshedAt", table_relative_time },
        { 0 },
    };
    return print_list(call, "/apps", columns, "no apps", err);
}

static int run_disconnect(struct call *call, UNUSED struct error *err)
{
    delete_each(call, "/apps/", "appID");
    return 0;
}

const struct verb verb_app_list = {
    .name = "app list",
    .alias = "apps",
    .summary = "List the apps that signed in through OAuth",
    .run = run_list,
};

const struct verb verb_app_disconnect = {
    .name = "app disconnect",
    .operands = "APP...",
    .min_operands = 1,
    .max_operands = ANY_NUMBER,
    .summary = "End apps' access, and their open connections",
    .run = run_disconnect,
};
