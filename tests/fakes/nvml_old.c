/* A variant of the fake NVML that has only the oldest version of each function. */
#define nvmlInit_v2 nvmlInit
#define nvmlDeviceGetCount_v2 nvmlDeviceGetCount
#define nvmlDeviceGetHandleByIndex_v2 nvmlDeviceGetHandleByIndex
#define nvmlDeviceGetComputeRunningProcesses_v2 nvmlDeviceGetComputeRunningProcesses
#define nvmlEventSetWait_v2 nvmlEventSetWait
#include "tests/fakes/nvml.c" /* NOLINT(bugprone-suspicious-include) */
