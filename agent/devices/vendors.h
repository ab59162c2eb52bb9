/*
 * What each vendor's views need before they are merged: those outside the agent's own masks are
 * taken out, and what one API knows of a card is given to another. See driver_view.h.
 */
#pragma once

#include "common/util/json.h"

/*
 * Takes out the views of "nvml", which is no compute API. A card that CUDA lists gets its driver
 * version and sensor from them. A card that is "sliced" by MIG gives way to its slices, each of
 * which names its "card" and has a "path", its older name in a mask. The view that is
 * "unlisted" stands for any card that NVML did not list.
 *
 * mask is the agent's CUDA_VISIBLE_DEVICES, or NULL. Adds a line to problems for each card that
 * should be a device and cannot be.
 */
void nvidia_settle_views(json_t *views, const char *mask, bool cuda_works,
                         struct strings *problems);

/*
 * The views of "hip" are all that ROCr can open, in its order, each with the "location" that OpenCL
 * would give as its address. Takes out those that the masks in env hide, and their OpenCL views
 * too, and pairs the others with theirs.
 */
void amd_settle_views(json_t *views, const json_t *env);

/* Pairs each view of "metal" with Apple's OpenCL view of that name, if no other has the name. */
void apple_settle_views(json_t *views, const char *opencl_driver);
