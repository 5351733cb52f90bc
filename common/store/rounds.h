/* Keeping out of the way of schedulers' rounds. Only this folder includes it. */
#pragma once

/*
 * A round locks rows in the order in which news arrive. Any other transaction that would lock two
 * of those must therefore begin with this statement, which waits for the round under way in each
 * of the regions and holds off the next. `regions` is a query.
 */
#define BETWEEN_ROUNDS(regions)                                                                    \
    "SELECT FROM scheduler_leases WHERE region IN (" regions ") ORDER BY region FOR NO KEY UPDATE"
