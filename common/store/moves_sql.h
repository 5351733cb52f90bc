/* SQL about a sandbox `s`, its node `n`, and its leaving that. Only this folder includes it. */
#pragma once

/*
 * Another node could take over. Once an order may have consumed the image, none may, or the sandbox
 * would silently go back in time.
 */
#define IS_PORTABLE                                                                                \
    "(s.killed_by IS NULL AND NOT s.may_be_awake AND EXISTS (SELECT FROM whole_artifacts w"        \
    " WHERE (w.id, w.region, w.storage) = (s.image_id, s.region, n.storage)))"
/* Any order would make it run again where it is, so all wait until it has left. */
#define IS_LEAVING                                                                                 \
    "(s.in_transit AND NOT s.may_be_awake AND n.state = 'draining' AND s.cannot_move IS NULL)"
#define IS_FETCHED_ELSEWHERE "(s.moving_to IS NOT NULL AND s.move_after > now() - interval '5 s')"

/* Dooms the copies that `leavers` leave behind. It has node_id, region, id and generation. */
#define DOOM(leavers)                                                                              \
    "INSERT INTO strays (node_id, region, sandbox_id, generation, is_doomed)"                      \
    " SELECT node_id, region, id, generation, true FROM " leavers                                  \
    " ON CONFLICT (node_id, sandbox_id)"                                                           \
    " DO UPDATE SET generation = excluded.generation, is_doomed = true, tried_at = NULL"
