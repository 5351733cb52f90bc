/* Field tables and JSON, for the fronts. */
#pragma once

#include "core/field.h"
#include "core/json.h"

/*
 * Fills `args` from an object, which must outlive it. Null is absent. FOR_REST is strict about
 * types and logs unknown names, as newer SDKs send them. FOR_MCP refuses unknown names and forgives
 * what models send: numbers and booleans as strings, maps as KEY=value arrays.
 */
int fields_decode(const struct field *fields, json_t *object, enum audience audience,
                  struct arena *arena, void *args, struct error *err);

/* JSON Schema, in the subset that every MCP client takes. New references. */
json_t *field_schema(const struct field *field, enum audience audience);
json_t *fields_schema(const struct field *fields, enum audience audience);
