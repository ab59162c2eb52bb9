/* The OpenCL drivers that are installed, and folders that show the loader just one of them. */
#pragma once

#include "common/util/error.h"
#include "common/util/vec.h"

/* The one file in a folder from icd_folder(). */
#define OPENCL_ICD_FILE "driver.icd"

/* Apple's OpenCL is no ICD: programs call it directly, with no loader and so no layers. */
#define OPENCL_APPLE_FRAMEWORK "/System/Library/Frameworks/OpenCL.framework/OpenCL"

/* The library that our OCL_ICD_VENDORS names, if that is from icd_folder(). The caller frees it. */
char *icd_chosen_driver(void);

/* Adds each driver's library once, as the loader would find them under our environment. */
void icd_list_drivers(struct strings *libraries);

/* A folder for OCL_ICD_VENDORS under base that names this library alone, or none for NULL. */
char *icd_folder(const char *base, const char *library, struct error *error);
/* Lets other users read such a folder. */
bool icd_share_folder(const char *folder, struct error *error);
