/* What several verbs do alike. */
#pragma once

#include "table.h"
#include "verbs/verbs.h"

/* The row of a verb whose one operand is a sandbox. */
#define ONE_SANDBOX .operands = "SANDBOX", .min_operands = 1, .max_operands = 1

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
int parse_port(const char *text, int *port, struct error *err);
