/*
 * The two names under which a job file is found when none is named. A directory or commit that has
 * both is refused, since changes to the one that was not read would never be tested.
 */
#pragma once

#define DEFAULT_JOB_FILE "farm.yml"
#define ALTERNATE_JOB_FILE "farm.yaml"
