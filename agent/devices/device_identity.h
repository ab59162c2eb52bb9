/* The marks by which a view is known again: through another API, or after a reboot or upgrade. */
#pragma once

#include "common/util/json.h"

/* For a card, from the surest down. */
enum mark {
    MARK_UUID,
    MARK_PCI,      /* the address and the model */
    MARK_NAME,     /* the platform, the name without versions, and the place among its twins */
    MARK_IDENTITY, /* with versions and all; only where there is no UUID or address */
    MARK_PLACE,    /* among its platform's devices of its type; only for what is no card */
    MARK_COUNT,
};

/* Each is NULL if the view has none, or if some driver gives it to two devices. */
struct marks {
    char *of[MARK_COUNT];
};

/* One for each view, in order. */
struct marks *marks_find(const json_t *views);
void marks_free(struct marks *marks, size_t count);
