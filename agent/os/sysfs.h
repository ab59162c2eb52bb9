/* Reads small files in /sys and /proc. A value that cannot be read is unknown, not an error. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define SYSFS_PCI_DEVICES "/sys/bus/pci/devices"

/* Returns NULL if the file is empty or unreadable. The caller frees the result. */
char *sysfs_text(const char *dir, const char *name);
/* Reads a file that contains one decimal number. */
bool sysfs_number(const char *dir, const char *name, int64_t *number);
/* Returns the number from the line "KEY NUMBER", or 0 if text is NULL or has no such line. */
uint64_t sysfs_property(const char *text, const char *key);
