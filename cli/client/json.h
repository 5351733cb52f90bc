/* Small additions to jansson. */
#pragma once

#include <jansson.h>

#include "base/settings.h"

#define auto_json __attribute__((cleanup(json_release)))

static inline void json_release(json_t **value)
{
    json_decref(*value);
}

/* The member's text, borrowed; "" if it is missing or something else. */
const char *json_text_at(const json_t *object, const char *name);
/* The member's number; 0 if it is missing or something else. */
double json_number_at(const json_t *object, const char *name);

/* A new string, with U+FFFD for bytes that are not UTF-8. */
json_t *json_repaired(const char *text);
/* Sets the member, unless `text` is NULL. `what` names the text if it is not UTF-8. */
int json_put_text(json_t *object, const char *name, const char *text, const char *what,
                  struct error *err);
/* Sets the member to an object of the KEY=VALUE pairs that were given with `flag`, if any. */
int json_put_pairs(json_t *object, const char *name, const struct setting_list *pairs,
                   const char *flag, struct error *err);
/* Sets the member to whole seconds, rounded up. */
void json_put_seconds(json_t *object, const char *name, int64_t duration_ms);

/* Prints it on stdout in ASCII, so that it cannot steer a terminal. */
void json_print(const json_t *value);
