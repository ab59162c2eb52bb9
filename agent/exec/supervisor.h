/* One attempt from its plan to its outcome, in a process of its own that needs no agent. */
#pragma once

#include "agent/exec/launch_request.h"

enum shift_end {
    SHIFT_FAILED, /* no outcome is written */
    SHIFT_LAST,   /* it is, but this process has held secrets, or something of the job may remain */
    SHIFT_CLEAN,  /* this process may take another attempt */
};

/* Call first, in a fresh child of the launcher. Returns the children_fd of what follows. */
int supervisor_begin(void);
/* Closes the charge, unless it fails. */
enum shift_end supervise(struct charge *charge, int children_fd);
