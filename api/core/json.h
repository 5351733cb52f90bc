/* Between JSON and our own types, for the fronts. */
#pragma once

#include <jansson.h>

#include "base/error.h"
#include "base/pairs.h"

/* The value lives as long as the arena. NULL, with ERR_INVALID, for bad JSON. */
json_t *json_parse(struct arena *arena, struct bytes text, struct error *err);
/* Compact, in the arena. Takes the reference. */
struct bytes json_render(struct arena *arena, json_t *value);

/* New references that cannot fail: bytes that are not UTF-8 become U+FFFD. NULL text gives NULL. */
json_t *json_of_bytes(const void *data, size_t len);
json_t *json_of_text(const char *text);
json_t *json_unless_empty(const char *text);
json_t *json_of_list(const char *joined); /* by commas */
json_t *json_of_pairs(const struct pairs *pairs);
json_t *json_of_time(int64_t unix_ms);
json_t *json_of_scopes(uint32_t scopes);

struct member {
    const char *name;
    json_t *value; /* taken; NULL leaves the member out */
};

json_t *json_of_members(const struct member *members, size_t count);
/* What the value takes up when rendered. */
size_t json_rendered_len(const json_t *value);
