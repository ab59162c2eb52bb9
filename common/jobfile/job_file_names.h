/*
 * The two default names of a job file. A directory or commit that contains both is rejected,
 * because changes to the file that was not read would never be tested.
 */
#pragma once

#define DEFAULT_JOB_FILE "farm.yml"
#define ALTERNATE_JOB_FILE "farm.yaml"
