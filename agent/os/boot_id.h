/* Identifies the current boot of this host. Linux and macOS each have an implementation. */
#pragma once

/* Returns NULL if the system provides no id. The caller frees the result. */
char *boot_id(void);
