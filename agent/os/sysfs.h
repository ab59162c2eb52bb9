/* Reads the kernel's small files. What cannot be read is unknown. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define SYSFS_PCI_DEVICES "/sys/bus/pci/devices"

/* For the caller to free; NULL if the file is empty or cannot be read. */
char *sysfs_text(const char *folder, const char *name);
/* A file that holds one decimal number. */
bool sysfs_number(const char *folder, const char *name, int64_t *number);
/* The number in text, which may be NULL, on the line "KEY DECIMAL". Zero if there is none. */
uint64_t sysfs_property(const char *text, const char *key);
