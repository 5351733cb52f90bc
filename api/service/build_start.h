/* Starting a build: checks its recipe, and commits the order that a node will carry out. */
#pragma once

#include "service/build.h"

#define MAX_BUILD_STEPS 500

struct step_args {
    struct maybe_int kind; /* a Build__Kind */
    const char *files_hash;
    struct maybe_bool force, force_upload;
    struct texts args;
};

struct recipe_args {
    const char *from_image, *from_template;
    const char *image_hash;
    const char *registry_type, *username, *password;
    const char *start_command, *ready_command;
    struct maybe_bool force;
    struct step_args *steps;
    size_t step_count;
};

struct build_start_args {
    const char *template_ref;
    const char *build_id;
    struct recipe_args recipe;
};

/* The front decodes the body with these two, as a step's `args` may hold what no list of ours can.
 */
extern const struct field recipe_fields[], step_fields[];
extern const struct action build_start_action;

/* Does not wait for a node. */
int build_start(struct call *call, const struct build_start_args *args, struct error *err);
