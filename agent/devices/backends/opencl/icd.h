/*
 * Finds the installed OpenCL drivers (ICDs, or installable client drivers), and creates directories
 * that show the OpenCL loader only one of them.
 */
#pragma once

#include "common/util/error.h"
#include "common/util/vec.h"

/* The only file in a directory from icd_make_dir(). */
#define OPENCL_ICD_FILE "driver.icd"

/* Apple's OpenCL is not an ICD. Programs call it directly, so it has no loader and no layers. */
#define OPENCL_APPLE_FRAMEWORK "/System/Library/Frameworks/OpenCL.framework/OpenCL"

/*
 * Returns the driver that this process's OCL_ICD_VENDORS selects, or NULL if that is not a
 * directory from icd_make_dir(). The caller frees the result.
 */
char *icd_chosen_driver(void);

/* Appends each driver's library once, as the loader would find them in this environment. */
void icd_list_drivers(struct strings *libraries);

/*
 * Creates a directory under base for OCL_ICD_VENDORS. It names only this library, or no library if
 * that is NULL. The caller frees the path.
 */
char *icd_make_dir(const char *base, const char *library, struct error *error);
/* Lets other users read such a directory. */
bool icd_share_dir(const char *dir, struct error *error);
