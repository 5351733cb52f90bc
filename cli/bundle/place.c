#include "bundle/place.h"

/* manifest.sh, and the survey.sh by which a node finds a sandbox's work. */
extern const char manifest_script[], survey_script[];

static int run_script(const struct place *place, const char *mode, struct program program,
                      struct error *err)
{
    const char *survey = *place->root ? NULL : survey_script;
    const char *const argv[] = {
        "sh", "-c", manifest_script, "sh", mode, place->root, survey, NULL
    };
    program.argv = argv;
    program.sandbox = place->sandbox;
    program.is_isolated = place->is_isolated;
    return program_run(&program, err);
}

int place_describe(const struct place *place, struct arena *arena, struct manifest *out,
                   struct error *err)
{
    auto_buffer struct buffer text = { 0 };
    const char *mode = *place->root ? "project" : "machine";
    if (run_script(place, mode, (struct program){ .output = &text }, err) < 0)
        return -1;
    return manifest_parse(arena, &text, out, err);
}

int place_verify(const struct place *place, const struct manifest *manifest, struct error *err)
{
    auto_arena struct arena arena = { 0 };
    auto_buffer struct buffer wanted = { 0 };
    auto_buffer struct buffer text = { 0 };
    struct manifest found;
    manifest_print(manifest, &wanted);
    if (run_script(place, "again", (struct program){ .input = &wanted, .output = &text }, err) <
            0 ||
        manifest_parse(&arena, &text, &found, err) < 0)
        return -1;
    return manifest_compare(manifest, &found, err);
}

int place_pack(const struct place *place, const struct folder *folder, FILE *out, int64_t max_len,
               struct error *err)
{
    auto_buffer struct buffer wanted = { 0 };
    manifest_print_folder(folder, &wanted);
    const struct program program = { .input = &wanted, .output_file = out, .max_output = max_len };
    if (run_script(place, "pack", program, err) < 0)
        return error_wrap(err, "pack %s/%s (which must not change meanwhile)", place->root,
                          folder->path);
    return 0;
}
