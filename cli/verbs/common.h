/* What several verbs do alike. */
#pragma once

#include "table.h"
#include "verbs/verbs.h"

/* The row of a verb whose one operand is a sandbox. */
#define ONE_SANDBOX .operands = "SANDBOX", .min_operands = 1, .max_operands = 1
/* The row of a settings table with which an operator acts for another tenant. */
#define TENANT_FLAG(options_type)                                                                  \
    {                                                                                              \
        "tenant", SETTING_TEXT, offsetof(options_type, tenant),                                    \
            .flag_only = true, .value_name = "NAME", .help = "Another tenant, for an operator"     \
    }

/* Calls a route of the sandbox that the first operand names. `body` and `reply` may be NULL. */
int call_sandbox(const struct call *call, const char *method, const char *suffix,
                 const json_t *body, json_t **reply, struct error *err);
/* POSTs a change to that sandbox. With --json, prints the sandbox as it then is. */
int change_sandbox(const struct call *call, const char *suffix, const json_t *body,
                   struct error *err);
/* Prints every page of a list. */
int print_list(const struct call *call, const char *path, const struct column *columns,
               const char *if_empty, struct error *err);
/* Prints something new: whole with --json, else only the member that names it. */
void print_made(const struct call *call, const json_t *made, const char *member);
/* DELETEs `prefix` plus each operand, going on after a failure. `member` names one in --json. */
void delete_each(struct call *call, const char *prefix, const char *member);

/* Sets the member to the seconds of a written duration, unless `text` is NULL. */
int put_duration(json_t *body, const char *member, const char *text, const char *what,
                 struct error *err);
/* Sets the member to a flag's values, if it has any. Each may be several, with commas between. */
int put_list(json_t *body, const char *member, const struct setting_list *values, const char *flag,
             struct error *err);
int parse_port(const char *text, int *port, struct error *err);
/* Sets the member to a written number, or to `none` for that word, unless `text` is NULL. */
int put_limit(json_t *body, const char *member, const char *text, int64_t none, const char *what,
              struct error *err);
