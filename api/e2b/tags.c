/* The routes for the tags of templates. */
#include "e2b/routes.h"
#include "service/tag.h"

static int handle_tag(struct request *req, void *untyped, struct error *err)
{
    const struct tag_args *args = untyped;
    const char *build_id;
    if (tag_assign(&req->call, args, &build_id, err) < 0)
        return -1;
    json_t *tags = json_of_list(tags_join(&req->arena, NULL, &args->tags, err));
    return reply_json(req, 201, json_pack("{ss so}", "buildID", build_id, "tags", tags));
}

static int handle_untag(struct request *req, void *args, struct error *err)
{
    return tag_remove(&req->call, args, err) < 0 ? -1 : reply_empty(req, 204);
}

static int handle_tags(struct request *req, void *args, struct error *err)
{
    struct tag_list list;
    if (tag_list(&req->call, args, &list, err) < 0)
        return -1;
    json_t *items = json_array();
    for (const struct tag *tag = list.items; tag < list.items + list.count; tag++)
        json_array_append_new(items,
                              json_pack("{ss ss so}", "tag", tag->name, "buildID", tag->build_id,
                                        "createdAt", json_of_time(tag->created_ms)));
    return reply_json(req, 200, items);
}

const struct route tag_routes[] = {
    { "POST", "/templates/tags", &tag_assign_action, handle_tag, 201 },
    { "DELETE", "/templates/tags", &tag_remove_action, handle_untag, 204 },
    { "GET", "/templates/{templateID}/tags", &tag_list_action, handle_tags, 200 },
    { 0 },
};
