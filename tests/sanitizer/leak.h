#pragma once

/* Loses an allocation, on purpose. */
void leak_plant(void);
